import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { spawnSync } from 'node:child_process';

import { loadJobspec, runWorkflow } from 'allot/node';
import traceFile from 'allot/plugins/trace-file';
import { describe, expect, test } from 'vitest';
import { digest } from '../../src/lib/digest.ts';
import { dryRun } from '../../src/workflow/dry-run.ts';
import { CLI } from '../support/cli.ts';
import { nodes, plugin } from '../support/hosts.ts';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const logging = (name, more = {}) => ({ name, command: `echo ${name} >> log`, ...more });

/** a → b → c, and d apart, run once. */
async function finished() {
  const tasks = [
    logging('a'),
    logging('b', { depends_on: 'a', inputs: 'in.txt' }),
    logging('c', { depends_on: 'b' }),
    logging('d'),
  ];
  const project = projectWith({ 'j.yaml': { tasks }, 'in.txt': 'abc' });
  await project.resume();
  rmSync(project.path('log'));
  const edit = (changes) =>
    writeFileSync(
      project.path('j.yaml'),
      JSON.stringify({ tasks: tasks.with(1, { ...tasks[1], ...changes }) }),
    );
  return { ...project, edit };
}

test.each([
  ['its command changed', ({ edit }) => edit({ command: 'echo  b >> log' })],
  ['its environment changed', ({ edit }) => edit({ env: { X: '1' } })],
  ['its dependencies changed', ({ edit }) => edit({ depends_on: ['a', 'd'] })],
  ['its inputs changed', ({ path }) => utimesSync(path('in.txt'), 1, 1)],
  ['its inputs changed', ({ path }) => appendFileSync(path('in.txt'), 'd')],
])('a task and its dependents run again because %s', async (why, change) => {
  const project = await finished();
  change(project);
  const planned = await dryRun(loadJobspec(project.path('j.yaml')), {
    dir: project.path('run'),
    resume: true,
  });
  expect(planned.map((task) => task.why ?? task.action)).toEqual([
    'keep',
    why,
    'it depends on b, which will run',
    'keep',
  ]);
  await project.resume();
  await project.resume();
  expect(project.lines('log')).toEqual(['b', 'c']);
});

test('other resources, labels or policy, or a move of the whole project, run nothing again', async () => {
  const project = await finished();
  project.edit({ resources: { cpus: 2 }, labels: ['big'], priority: 3 });
  const moved = projectWith({});
  cpSync(project.dir, moved.dir, { recursive: true, preserveTimestamps: true });
  const { tasks } = await moved.resume({
    plugins: [plugin('more', { beforeSubmit: () => ({ env: { X: '1' } }) })],
  });
  expect(moved.lines('log')).toEqual([]);
  expect(tasks).toMatchObject(
    Array(4).fill({ status: 'completed', cached: true, attempts: [{ status: 'COMPLETED' }] }),
  );
});

test('a task whose input was cleaned up stays completed, with a warning', async () => {
  const project = await finished();
  rmSync(project.path('in.txt'));
  const warnings = [];
  expect((await project.resume({ warn: (warning) => warnings.push(warning) })).status).toBe(
    'completed',
  );
  expect([project.lines('log'), warnings]).toEqual([
    [],
    [expect.stringMatching(/^b stays completed, though its input .*in.txt does not exist/)],
  ]);
});

test('a dependent still runs again if the run stopped between the two', async () => {
  const project = await finished();
  project.edit({ env: { X: '1' } });
  const stop = new AbortController();
  await project.resume({
    signal: stop.signal,
    onTaskEnd: ({ name }) => name === 'b' && stop.abort(),
  });
  await project.resume();
  expect(project.lines('log')).toEqual(['b', 'c']);
});

test.each(['finish', 'ignore'])(
  'after %s, the task and what was skipped start afresh',
  async (last) => {
    const tasks = [
      { name: 'a', command: 'echo $ALLOT_ATTEMPT >> log; test -e fixed' },
      logging('b', { depends_on: 'a' }),
    ];
    const project = projectWith({ 'j.yaml': { tasks } });
    const plugins = [
      plugin('twice', {
        onFailure: ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : last }),
      }),
    ];
    await project.resume({ plugins });
    writeFileSync(project.path('fixed'), '');
    expect((await project.resume({ plugins })).tasks[0].attempts).toHaveLength(1);
    expect(project.lines('log')).toEqual(['1', '2', '1', 'b']);
  },
);

test('the trace-file plugin goes on with its file', async () => {
  const project = projectWith({ 'j.yaml': { tasks: [{ command: 'test -e fixed' }] } });
  const plugins = [traceFile({ file: project.path('t.txt'), fields: 'task_id,status' })];
  await project.resume({ plugins });
  writeFileSync(project.path('fixed'), '');
  await project.resume({ plugins });
  expect(project.lines('t.txt')).toEqual(['task_id\tstatus', '1\tFAILED', '2\tCOMPLETED']);
});

test('digests are those that stored journals hold', () => {
  expect([digest(['true', '']), digest([])]).toEqual(['e75f529ec0179c92', 'e1fb693ba48ab8ea']);
});

describe('the journal', () => {
  test('may have a torn last line, and the trace is made again from it', async () => {
    const project = await finished();
    const trace = project.read('run/trace.tsv');
    appendFileSync(project.path('run/journal.jsonl'), '{"type":"record","rec');
    writeFileSync(project.path('run/trace.tsv'), trace.slice(0, -20));
    await project.resume();
    expect([
      project.lines('log'),
      project.entries('end').length,
      project.read('run/trace.tsv'),
    ]).toEqual([[], 2, trace]);
  });

  test.each([
    [
      (lines) => lines.with(2, lines[2].slice(0, 30)),
      3,
      /this line is damaged. Nothing was changed/,
    ],
    [(lines) => lines.with(1, '{"type":"start"}'), 2, /this line is damaged/],
    [(lines) => lines.with(1, lines[1].replace('"attempts/', '"../')), 2, /this line is damaged/],
    [
      (lines) => lines.with(0, '{"type":"run","version":2}'),
      1,
      /version 2, and this allot reads up to 1. Upgrade allot/,
    ],
  ])(
    'with other damage, or of a newer format, is refused and left as it is: %#',
    async (damage, line, message) => {
      const project = await finished();
      writeFileSync(
        project.path('run/journal.jsonl'),
        `${damage(project.lines('run/journal.jsonl')).join('\n')}\n{"torn`,
      );
      const stored = () => [project.read('run/journal.jsonl'), project.read('run/trace.tsv')];
      const before = stored();
      await expect(project.resume()).rejects.toMatchObject({
        code: 'run-folder',
        line,
        message: expect.stringMatching(message),
      });
      expect(stored()).toEqual(before);
    },
  );

  test('that runs out of room stops the run, and a resume loses and repeats nothing', async () => {
    const project = projectWith({
      'j.yaml': { tasks: [{ replicas: 20, command: 'echo $ALLOT_REPLICA >> log' }] },
    });
    const allot = [process.execPath, CLI, 'run', 'j.yaml', '--dir', 'run'];
    const { status, stdout } = spawnSync('sh', ['-c', 'ulimit -f 16; exec "$@"', 'sh', ...allot], {
      cwd: project.dir,
      encoding: 'utf8',
    });
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/cannot be written: EFBIG.*Make room, and go on with --resume/),
    ]);
    expect(project.lines('log').length).toBeLessThan(20);
    expect((await project.resume()).status).toBe('completed');
    expect(
      project
        .lines('log')
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual([...Array(20).keys()]);
  });
});

describe('a run folder', () => {
  test('that has a journal is refused without resume, and resume needs a folder', async () => {
    const project = await finished();
    await expect(project.resume({ resume: false })).rejects.toThrow(
      /already holds a run. Go on with it by --resume/,
    );
    await expect(
      runWorkflow(loadJobspec(project.path('j.yaml')), { resume: true }),
    ).rejects.toThrow(/Name its folder with --dir/);
  });

  test('has one driver, whom status shows, and is free at once when that is killed', async () => {
    const tasks = [
      logging('a'),
      { name: 'b', depends_on: 'a', command: `echo b >> log; ${until('go')}` },
      logging('c', { depends_on: 'b' }),
    ];
    const project = projectWith({ 'j.yaml': { name: 'trio', tasks } });
    const driver = project.begin();
    await eventually(() => expect(project.lines('log')).toHaveLength(2));
    await expect(project.resume()).rejects.toThrow(
      `is being driven by process ${driver.child.pid}.`,
    );
    expect((await project.allot('status', 'run')).stdout.replace(/\d+s\b/g, 'Ns'))
      .toBe(`Run trio has been running for Ns.

task  completed  running  waiting
a     1          0        0
b     0          1        0
c     0          0        1

Running:
  b  attempt 1  started  1 cpu  sent Ns ago
`);
    await crash(driver);
    expect((await project.allot('status', 'run', '--json')).json.status).toBe('interrupted');
    writeFileSync(project.path('go'), '');
    const rivals = await Promise.allSettled([project.resume(), project.resume()]);
    expect(rivals.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
    expect(project.lines('log')).toEqual(['a', 'b', 'c']);
  });

  test('is refused while a driver on another host beats, and taken once that has been silent', async () => {
    const project = await finished();
    const file = project.path('run/drivers/2');
    writeFileSync(file, JSON.stringify({ hostname: 'elsewhere', pid: 7, birth: 'x', left: false }));
    await expect(project.resume()).rejects.toThrow(
      /by process 7 on elsewhere \(if that is dead, this passes in 1m/,
    );
    utimesSync(file, Date.now() / 1000 - 91, Date.now() / 1000 - 91);
    expect((await project.resume()).status).toBe('completed');
  });

  test('that another host has taken over is written no more', async () => {
    const tasks = [
      { name: 'a', command: 'touch run/drivers/2; sleep 5.1' },
      logging('b', { depends_on: 'a' }),
    ];
    const project = projectWith({ 'j.yaml': { tasks } });
    expect((await project.resume()).error.message).toMatch(
      /another driver has taken this run over/,
    );
    expect([project.entries('record'), project.lines('log')]).toEqual([[], []]);
  });
});

test('--keep-going runs all that does not depend on a failure, exits 1, and status says what failed', async () => {
  const tasks = [
    { name: 'bad', command: 'echo oops >&2; exit 3' },
    logging('after', { depends_on: 'bad' }),
    logging('other'),
  ];
  const project = projectWith({ 'j.yaml': { tasks }, 'cluster.json': nodes(1, 1) });
  const { code } = await project.run(
    '--keep-going',
    '--plugin',
    'retry={"retries":0,"otherwise":"terminate"}',
  );
  expect([code, project.lines('log')]).toEqual([1, ['other']]);
  expect((await project.allot('status', 'run')).stdout).toMatch(
    /ended as failed.*Failed:\n {2}bad\n.*\(exit 3\).*\| oops.*because bad failed: after\n$/s,
  );
});

test('--dry-run prints first attempts and refusals, and writes nothing', async () => {
  const tasks = [
    logging('a', { labels: 'process_low' }),
    logging('b', { resources: { cpus: 9 } }),
    logging('c', { depends_on: 'b' }),
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  const { code, stdout } = await project.run('--dry-run', '--plugin', 'tower');
  expect([code, readdirSync(project.dir)]).toEqual([1, ['cluster.json', 'j.yaml']]);
  expect(stdout.split('\n')).toEqual([
    expect.stringMatching(/^run {4}a: 1 cpu, 2 GB/),
    expect.stringMatching(/^refuse b: .*can never fit/),
    'skip   c: b failed',
    'Dry run: 3 tasks, 1 to run, 1 refused, 1 skipped.',
    '',
  ]);
  expect(existsSync(project.path('log'))).toBe(false);
});

test('a resume without a plugin that the run had says so', async () => {
  const project = projectWith({ 'j.yaml': { tasks: [logging('a')] } });
  await project.run('--plugin', 'retry');
  expect((await project.run('--resume')).stderr).toBe(
    'warning: the run goes on without plugins that it had before: retry.\n',
  );
});
