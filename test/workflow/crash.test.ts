import { execFileSync, spawn, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { MB } from 'allot';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, holding, isRunning } from '../support/cli.ts';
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
  'killed, suspended, robbed of its launcher or out of room at 50 seeded moments, a run does each task exactly once',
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
    const pause = () => sleep(random.between(0, 120));
    const troubles = {
      none() {},
      async suspended({ child }) {
        child.kill('SIGSTOP');
        await pause();
        child.kill('SIGCONT');
      },
      async launcher({ child }) {
        const children = `/proc/${child.pid}/task/${child.pid}/children`;
        const launcher = await eventually(() => {
          const pid = parseInt(readFileSync(children, 'utf8'));
          // A run in which only adopted tasks are left starts no launcher.
          expect(pid > 0 || project.lines('log').length >= 3 * each.length).toBe(true);
          return pid;
        }, 5);
        if (launcher > 0) process.kill(launcher, 'SIGKILL');
      },
      // The driver's files can grow no more, as on a full disk. Its next write to the journal is torn.
      room({ child }) {
        const { size = 0 } =
          statSync(project.path('run/journal.jsonl'), { throwIfNoEntry: false }) ?? {};
        execFileSync('prlimit', ['--pid', `${child.pid}`, `--fsize=${size + 2000}`]);
      },
    };

    const random = createRandom(6);
    for (let kill = 1; kill <= 50; kill++) {
      const driver = project.begin(['--resume']);
      // Most moments come after it has taken the folder, and some as it loads.
      const taken = project.path(
        `run/drivers/${existsSync(project.path('run/drivers')) ? readdirSync(project.path('run/drivers')).filter(Number).length + 1 : 1}`,
      );
      const trouble = Object.keys(troubles)[kill % 4];
      if (trouble !== 'none' || random.chance(0.6))
        await eventually(() => expect(existsSync(taken)).toBe(true), 5);
      await sleep(random.between(0, 200));
      await troubles[trouble](driver);
      await pause();
      // With no room, a driver may end by itself.
      expect(['SIGKILL', ...(trouble === 'room' ? [null] : [])]).toContain(await crash(driver));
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

test('when the disk of the run folder fills up, that is said, and no command that ended runs again', () => {
  const wait = `touch began.$ALLOT_REPLICA; ${until('go')}; echo $ALLOT_REPLICA >> log`;
  const tasks = [
    { name: 't', replicas: 4, command: wait },
    { depends_on: 't', command: 'echo next >> log' },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  mkdirSync(project.path('disk'));
  const script = `mount -t tmpfs -o size=256k tmpfs disk
    "$@" > first & ${[0, 1, 2, 3].map((replica) => until(`began.${replica}`)).join('; ')}
    head -c 1M /dev/zero > disk/junk || touch go
    wait; rm disk/junk; "$@"`;
  const allot = [process.execPath, CLI, 'run', 'j.yaml', '--dir', 'disk/run', '--resume'];
  // The small disk is in a mount namespace of this test's own.
  const { status, stderr } = spawnSync(
    'unshare',
    ['-rm', 'sh', '-ec', script, 'sh', ...allot, '--cluster', 'cluster.json'],
    { cwd: project.dir, encoding: 'utf8' },
  );
  expect({ status, stderr }).toMatchObject({ status: 0 });
  expect(project.read('first')).toMatch(/disk or quota is full. Make room/);
  expect(project.lines('log').sort()).toEqual(['0', '1', '2', '3', 'next']);
});

test.each(['lives', 'is dead'])(
  'a project that is renamed while its driver %s repeats nothing, and is not made anew',
  async (state) => {
    const tasks = [
      {
        name: 'a',
        outputs: 'made',
        command: `echo began >> log; ${until('go')}; echo a | tee made >> log`,
      },
      { depends_on: 'a', command: 'echo b >> log' },
    ];
    const { start, allot, path, lines } = projectWith({ 'p/j.yaml': { tasks } });
    const driver = start(['run', 'p/j.yaml', '--dir', 'p/run']);
    await eventually(() => expect(lines('p/log')).toHaveLength(1));
    if (state === 'is dead') await crash(driver, 'SIGHUP');
    renameSync(path('p'), path('q'));
    writeFileSync(path('q/go'), '');
    await driver.ended;
    expect((await allot('run', 'q/j.yaml', '--dir', 'q/run', '--resume')).code).toBe(0);
    expect([lines('q/log'), existsSync(path('p'))]).toEqual([['began', 'a', 'b'], false]);
  },
);

test('a task that ends well while its driver is suspended past the time limit has completed', async () => {
  const command = `echo >> log; ${until('go')}`;
  const project = projectWith({ 'j.yaml': { tasks: [{ resources: { time: '4s' }, command }] } });
  const { child, ended } = project.begin(['--json']);
  await logged(project);
  await sleep(200);
  child.kill('SIGSTOP');
  writeFileSync(project.path('go'), '');
  await sleep(4100);
  child.kill('SIGCONT');
  const [{ status, realtime }] = (await ended).json.tasks[0].attempts;
  expect([status, realtime < 4000]).toEqual(['COMPLETED', true]);
});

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
