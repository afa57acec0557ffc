import { spawn } from 'node:child_process';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { MB } from 'allot';
import { expect, onTestFinished, test } from 'vitest';
import { holding, isRunning } from '../support/cli.ts';
import { mostAtOnce, nodes, plugin } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const DYING = { NODE_OPTIONS: `--import=${new URL('../support/die-at-step.js', import.meta.url)}` };
const completed = (project) =>
  project
    .trace()
    .filter(({ status }) => status === 'COMPLETED')
    .map(({ name }) => name);
const logged = (project, count = 1) =>
  eventually(() => expect(project.lines('log')).toHaveLength(count));
const wrapperOf = (project, at = -1) =>
  Number(project.read('run', project.entries('start').at(at).workdir, 'started'));

test(
  'killed at 50 seeded moments and resumed each time, a run does each task exactly once',
  { timeout: 300_000 },
  async () => {
    const each = Array.from({ length: 80 }, (_, index) => index);
    const step = (name, depends_on) => ({
      name,
      each,
      depends_on,
      command: `sleep 0.0$((item % 10)); echo "${name} ($item)" >> log`,
    });
    const last = { name: 'last', depends_on: 'c', command: `${until('enough')}; echo last >> log` };
    const project = projectWith({
      'j.yaml': { tasks: [step('a'), step('b', 'a'), step('c', 'b'), last] },
    });

    const random = createRandom(6);
    for (let kill = 1; kill <= 50; kill++) {
      const driver = project.begin(['--resume']);
      // Most moments come after it has taken the folder, and some as it loads.
      const taken = project.path(
        `run/drivers/${existsSync(project.path('run/drivers')) ? readdirSync(project.path('run/drivers')).filter(Number).length + 1 : 1}`,
      );
      if (random.chance(0.9)) await eventually(() => expect(existsSync(taken)).toBe(true), 5);
      await sleep(random.between(0, 250));
      expect(await crash(driver)).toBe('SIGKILL');
    }
    writeFileSync(project.path('enough'), '');
    expect((await project.run('--resume')).code).toBe(0);

    const names = [
      ...['a', 'b', 'c'].flatMap((name) => each.map((item) => `${name} (${item})`)),
      'last',
    ].sort();
    expect(project.lines('log').sort()).toEqual(names);
    expect(completed(project).sort()).toEqual(names);
  },
);

test(
  'killed before each write, and around the order to start, a run does its task exactly once',
  { timeout: 300_000 },
  async () => {
    const left = new Set();
    for (let step = 1; ; step++) {
      const project = projectWith({ 'j.yaml': 'tasks: [{ name: a, command: echo a >> log }]' });
      const { code } = await project.begin([], { ...DYING, DIE_AT_STEP: step }).ended;
      if (code === 0) break;
      left.add(JSON.parse(project.lines('run/journal.jsonl').at(-1) ?? '{}').type);
      expect((await project.resume()).status).toBe('completed');
      expect([project.lines('log'), completed(project)]).toEqual([['a'], ['a']]);
    }
    expect([...left]).toEqual([undefined, 'run', 'start', 'record', 'task', 'end']);
  },
);

test('a command whose start was on its way when the driver died does not run after the resume', async () => {
  const project = projectWith({ 'j.yaml': 'tasks: [{ name: a, command: echo a >> log }]' });
  await project.begin([], { ...DYING, HOLD_LAUNCHER: project.path('launcher') }).ended;
  expect((await project.resume()).status).toBe('completed');
  process.kill(Number(project.read('launcher')), 'SIGCONT');
  await eventually(() => expect(project.read('run/attempts/0001-a/stderr')).toMatch(/started/));
  expect(project.lines('log')).toEqual(['a']);
});

test.each([
  ['SIGKILL', 'with the task killed too'],
  ['SIGINT', 'which stops the task'],
])(
  'after %s in a third attempt at 400 MB, %s, the run goes on at 400 MB with its retry unspent',
  async (signal) => {
    const command = `echo $ALLOT_MEMORY_MB >> log; [ $ALLOT_MEMORY_MB -ge 400 ] || exit 137; ${until('go')}`;
    const project = projectWith({
      'j.yaml': { tasks: [{ name: 'a', resources: { memory: '100 MB' }, command }] },
      'allot.config.yaml': { plugins: ['scale', { name: 'retry', options: { retries: 2 } }] },
    });
    const driver = project.begin();
    await logged(project, 3);
    await crash(driver, signal);
    if (signal === 'SIGKILL') process.kill(-wrapperOf(project), 'SIGKILL');

    let history;
    const witness = {
      name: 'witness',
      setup: (context) => (
        (history = context.history),
        { beforeStart: () => writeFileSync(project.path('go'), '') }
      ),
    };
    const { status, tasks } = await project.resume({
      plugins: [scale(), retry({ retries: 2 }), witness],
    });
    expect([status, project.lines('log')]).toEqual(['completed', ['100', '200', '400', '400']]);
    expect(tasks[0].attempts.map((record) => [record.attempt, record.status])).toEqual([
      [1, 'FAILED'],
      [2, 'FAILED'],
      [3, 'ABORTED'],
      [3, 'COMPLETED'],
    ]);
    expect(history.slice(0, 2).map(({ memory }) => memory / MB)).toEqual([100, 200]);
  },
);

test('a resumed task has only the retries that it had left', async () => {
  const command = `echo >> log; [ $ALLOT_ATTEMPT = 1 ] || { ${until('go')}; }; exit 1`;
  const project = projectWith({ 'j.yaml': { tasks: [{ command }] } });
  const driver = project.begin(['--plugin', 'retry={"retries":2}']);
  await logged(project, 2);
  await crash(driver);
  writeFileSync(project.path('go'), '');
  expect((await project.resume({ plugins: [retry({ retries: 2 })] })).status).toBe('failed');
  expect(project.trace().map(({ attempt }) => attempt)).toEqual(['1', '2', '3']);
});

test('after SIGHUP, tasks are adopted with the very capacity that they had, in a group or not', async () => {
  const task = (name, wait) => ({
    name,
    resources: { accelerator: 1 },
    command: `echo ${name} $CUDA_VISIBLE_DEVICES >> log; ${wait}`,
  });
  const group = {
    name: 'g',
    resources: { cpus: 2, accelerator: 1 },
    tasks: [task('inner', until('go')), task('inner-next', 'true')],
  };
  const jobspec = {
    tasks: [task('quick', until('first')), task('outer', until('go')), { group: 'g' }],
    groups: [group],
  };
  const cluster = nodes(1, 8, '4 GB', { type: 'gpu', count: 3 });
  const project = projectWith({ 'j.yaml': jobspec, 'cluster.json': cluster });
  const driver = project.begin();
  await logged(project, 3);
  expect(await crash(driver, 'SIGHUP')).toBe('SIGHUP');
  writeFileSync(project.path('first'), '');

  jobspec.tasks.unshift({ ...task('new', 'sleep 0.1'), replicas: 3 });
  writeFileSync(project.path('j.yaml'), JSON.stringify(jobspec));
  const resumed = project.resume({ cluster });
  await logged(project, 6);
  writeFileSync(project.path('go'), '');
  const { status, tasks } = await resumed;
  expect([status, project.lines('log').sort()]).toEqual([
    'completed',
    ['inner 2', 'inner-next 2', 'new 0', 'new 0', 'new 0', 'outer 1', 'quick 0'],
  ]);
  expect(
    mostAtOnce(
      tasks.filter(({ name }) => name.startsWith('inner')).flatMap(({ attempts }) => attempts),
    ),
  ).toBe(1);
});

test('an adopted task holds its part of a meter', async () => {
  const task = (name, wait) => ({
    name,
    consumes: [{ type: 'license', id: 'x', level: 100 }],
    command: `echo ${name} >> log; ${wait}; echo ${name} >> log`,
  });
  const project = projectWith({ 'j.yaml': { tasks: [task('a', until('go')), task('b', 'true')] } });
  const driver = project.begin();
  await logged(project);
  await crash(driver);
  const onProgress = ({ state }) => state === 'waiting' && writeFileSync(project.path('go'), '');
  await project.resume({ plugins: [plugin('gate', { onProgress })] });
  expect(project.lines('log')).toEqual(['a', 'a', 'b', 'b']);
});

test.each([
  ['out-of-memory', { memory: '120 MB' }, holding(300, 60_000)],
  ['timeout', { time: '3s' }, ['sleep', '60']],
])('an adopted task is still stopped for %s', async (cause, resources, program) => {
  const command = ['sh', '-c', `echo >> log; ${until('go')}; exec "$@"`, 'sh', ...program];
  const project = projectWith({ 'j.yaml': { tasks: [{ resources, command }] } });
  const driver = project.begin();
  await logged(project);
  await crash(driver);
  writeFileSync(project.path('go'), '');
  expect((await project.resume()).tasks).toMatchObject([
    { status: 'failed', attempts: [{ cause }] },
  ]);
});

test('a task that failed while no driver lived is collected with its exit, its stderr and its own time', async () => {
  const project = projectWith({
    'j.yaml': { tasks: [{ command: `echo >> log; ${until('go')}; echo oops >&2; exit 3` }] },
  });
  const driver = project.begin();
  await logged(project);
  await crash(driver);
  writeFileSync(project.path('go'), '');
  await eventually(() => expect(isRunning(wrapperOf(project))).toBe(false));
  const ended = Date.now();
  await sleep(100);
  const [record] = (await project.resume()).tasks[0].attempts;
  expect(record).toMatchObject({ exit: 3, message: 'oops' });
  expect(record.complete).toBeLessThanOrEqual(ended);
});

test("a stranger that has a lost task's process id is neither waited for nor killed", async () => {
  const project = projectWith({
    'j.yaml': { tasks: [{ command: 'echo >> log; [ -e go ] || sleep 60' }] },
  });
  const driver = project.begin();
  await logged(project);
  await crash(driver);
  process.kill(-wrapperOf(project), 'SIGKILL');
  const stranger = spawn('sleep', ['60'], { detached: true });
  onTestFinished(() => void stranger.kill());
  writeFileSync(project.path('run/attempts/0001-task-1/started'), `${stranger.pid}\n`);
  writeFileSync(project.path('go'), '');
  expect([(await project.resume()).status, isRunning(stranger.pid)]).toEqual(['completed', true]);
});

test('what still runs for a task that has changed or gone is stopped before anything starts', async () => {
  const sleeper = (name) => ({ name, command: 'echo $$ >> log; sleep 60' });
  const project = projectWith({ 'j.yaml': { tasks: [sleeper('changed'), sleeper('gone')] } });
  const driver = project.begin();
  await logged(project, 2);
  await crash(driver);
  writeFileSync(project.path('j.yaml'), 'tasks: [{ name: changed, command: "true" }]');
  expect((await project.resume()).status).toBe('completed');
  expect(project.lines('log').map(isRunning)).toEqual([false, false]);
  expect(project.trace().map(({ status }) => status)).toEqual(['ABORTED', 'ABORTED', 'COMPLETED']);
});
