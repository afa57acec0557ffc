import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'allot';
import { describe, expect, test } from 'vitest';
import { folderWith, holding, isRunning, ROOT, rowsOf } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';

const RUN = ['run', 'j.yaml', '--dir', 'run'];
const HOG = { tasks: [{ name: 'hog', command: holding(230), resources: { memory: '100 MB' } }] };
const sizesAndExits = ({ tasks }) =>
  tasks[0].attempts.map(({ memory, exit }) => [memory / MB, exit]);
const GROWTH = [
  [100, 137],
  [200, 137],
  [400, 0],
];

test('the example outgrows its memory, is retried, and gets the right answer', async () => {
  const { allot, read } = folderWith();
  const { code, stdout } = await allot(
    'run',
    join(ROOT, 'examples/primes/jobspec.yaml'),
    '--plugin',
    'retry',
    '--plugin',
    'scale',
    '--dir',
    'run',
  );
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/Retried:\n {2}sieve \(4e8\)\n.*100 MB: out-of-memory/),
  ]);
  expect(read('run/primes-4e8.txt')).toBe('There are 21336326 primes below 400000000.\n');
});

test('under tower, a task that declares 100 MB and holds 230 MB runs at 100, 200 and 400', async () => {
  const { code, json } = await folderWith({ 'j.yaml': HOG }).allot(
    ...RUN,
    '--plugin',
    'tower',
    '--json',
  );
  expect([code, json.status, sizesAndExits(json)]).toEqual([0, 'completed', GROWTH]);
});

test('three one-GPU tasks on two GPUs never hold one device at once', async () => {
  const command = 'mkdir held-$CUDA_VISIBLE_DEVICES; sleep 0.3; rmdir held-$CUDA_VISIBLE_DEVICES';
  const { allot, read } = folderWith({
    'j.yaml': {
      tasks: [
        {
          name: 'train',
          replicas: 3,
          command,
          resources: { accelerator: { count: 1, type: 'a100' } },
        },
      ],
    },
    'c.yaml': nodes(1, 8, '', { type: 'gpu', count: 2, attributes: { model: 'a100' } }),
  });
  const { code, json } = await allot(...RUN, '--cluster', 'c.yaml', '--json');
  const records = json.tasks.flatMap(({ attempts }) => attempts);
  expect([code, new Set(records.flatMap(({ acceleratorIds }) => acceleratorIds))]).toEqual([
    0,
    new Set(['0', '1']),
  ]);
  expect(records).toMatchObject(Array(3).fill({ accelerator: 1, acceleratorType: 'a100' }));
  expect(rowsOf(read('run/trace.tsv'))).toMatchObject(
    Array(3).fill({ accelerator: '1', accelerator_type: 'a100' }),
  );
});

test('the summary says what failed and why, and what was skipped; ignoring exits 0 unless told', async () => {
  const jobspec = {
    tasks: [
      { name: 'a', command: 'echo "no such \x1b[31msample" >&2; exit 3' },
      { name: 'b', command: 'true', depends_on: 'a' },
    ],
  };
  const { allot } = folderWith({ 'j.yaml': jobspec, 'c.yaml': nodes(1, 1, '1 GB') });
  const flags = ['--cluster', 'c.yaml', '--plugin', 'tower={"table":{"default":{"retries":1}}}'];
  const { code, stdout, stderr } = await allot(...RUN, ...flags);
  expect([code, stderr]).toEqual([
    3,
    expect.stringContaining('running   a, attempt 2: 1 cpu, 1 GB on node0\n'),
  ]);
  expect(stdout).toBe(`
Ignored:
  a
    attempt 1, 1 cpu, 1 GB: error (exit 3)
    attempt 2, 1 cpu, 1 GB: error (exit 3) → ignore: no retry is left of 1
    | no such \\u001b[31msample
    output: run/attempts/0002-a

Skipped:
  because a failed and was ignored: b

Run incomplete: 2 tasks, 1 ignored, 1 skipped.
Trace and output: run
To go on from here, add --resume and that --dir to the same command.
`);
  expect((await allot('run', 'j.yaml', ...flags, '--fail-on-ignore')).code).toBe(3);
  expect((await allot('run', 'j.yaml', ...flags, '--no-fail-on-ignore')).code).toBe(0);
  expect(await allot(...RUN)).toMatchObject({
    code: 2,
    stderr:
      'error: run: this folder already holds a run. Go on with it by --resume, or name another.\n',
  });
});

test('a task that can never fit exits 1 with the explanation', async () => {
  const { allot } = folderWith({
    'j.yaml': { tasks: [{ command: 'true', resources: { memory: '64 GB' } }] },
    'c.yaml': nodes(1, 2, '8 GB'),
  });
  expect(await allot(...RUN, '--cluster', 'c.yaml')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('1 has under 64 GB free (most: 8 GB)'),
  });
});

test('Ctrl-C ends every child and leaves a complete trace', async () => {
  const command =
    'sleep 60 & echo $! > a$ALLOT_REPLICA; setsid sleep 60 & echo $! > b$ALLOT_REPLICA; wait';
  const { dir, start, read } = folderWith({
    'j.yaml': { tasks: [{ command, replicas: 3 }] },
    'c.yaml': nodes(1, 2),
  });
  const { child, ended } = start([
    ...RUN,
    '--cluster',
    'c.yaml',
    '--plugin',
    'tower={"table":{"default":{"cpus":1}}}',
    '--json',
  ]);
  await expect
    .poll(() => ['b0', 'b1'].every((file) => existsSync(join(dir, file)) && read(file)), {
      timeout: 20_000,
    })
    .toBeTruthy();
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 1, json: { status: 'cancelled' } });
  expect(['a0', 'a1', 'b0', 'b1'].filter((file) => isRunning(read(file)))).toEqual([]);
  expect(rowsOf(read('run/trace.tsv'))).toMatchObject(
    Array(3).fill({ status: 'ABORTED', cause: 'cancelled' }),
  );
});

describe("a user's plugin", () => {
  const ONE = { tasks: [{ command: 'true' }] };
  const source = (hook) =>
    `import { definePlugin } from 'allot';\nexport default definePlugin({ name: 'mine', setup: () => ({ ${hook} }) });`;

  test('works from a TypeScript file in a folder with nothing installed', async () => {
    const { allot } = folderWith({
      'j.yaml': HOG,
      'p.ts': readFileSync(join(ROOT, 'examples/plugins/double-on-oom.ts'), 'utf8'),
    });
    expect(sizesAndExits((await allot(...RUN, '--plugin', './p.ts', '--json')).json)).toEqual(
      GROWTH,
    );
  });

  test('that forgets an await stops the run in order, and orphans nothing', async () => {
    const tasks = [
      { command: 'echo $$ > pid; sleep 60' },
      { command: 'until test -s pid; do sleep 0.05; done' },
    ];
    const { allot, read } = folderWith({
      'j.yaml': { tasks },
      'c.yaml': nodes(1, 2),
      'p.ts': source('onTrace() { Promise.reject(new Error("boom")); }'),
    });
    expect(await allot(...RUN, '--cluster', 'c.yaml', '--plugin', './p.ts')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('may lack an await.\nError: boom'),
    });
    expect([isRunning(read('pid')), rowsOf(read('run/trace.tsv')).length]).toEqual([false, 2]);
  });

  test.each([
    [
      'beforeSubmit(attempt: any) { console.log("noise"); attempt.resources.cpus = 9; }',
      /read-only/,
    ],
    ['beforeSubmit() { setInterval(() => {}, 1000); return new Promise(() => {}); }', /timed out/],
  ])('is named with its hook when it misbehaves: %s', async (hook, message) => {
    const { allot } = folderWith({
      'j.yaml': ONE,
      'p.ts': source(hook),
      'allot.config.yaml': 'hookTimeout: 2s\nplugins: [./p.ts]',
    });
    expect(await allot(...RUN, '--json')).toMatchObject({
      code: 1,
      json: {
        tasks: [
          {
            error: {
              plugin: 'mine',
              hook: 'beforeSubmit',
              message: expect.stringMatching(message),
            },
          },
        ],
      },
    });
  });
});

test.each([
  [
    'allot.config.yaml',
    'sched: { t: { priority: 3 } }\nplugins: [{ name: sage, options: { edition: classic } }]\ncluster: c.yaml',
  ],
  [
    'allot.config.ts',
    "import sage from 'allot/plugins/sage';\nconst cluster: string = 'c.yaml';\nexport default { plugins: [sage()], cluster, sched: { t: { priority: 3 } } };",
  ],
])('%s is found, with sched first and the flags last', async (file, text) => {
  const { allot } = folderWith({
    [file]: text,
    'j.yaml': { tasks: [{ name: 't', command: 'true' }] },
    'c.yaml': nodes(1, 1, '1 TB'),
  });
  const { reasons } = (await allot(...RUN, '--plugin', 'tower', '--json')).json.tasks[0]
    .attempts[0];
  expect([...new Set(reasons.map(({ plugin }) => plugin))]).toEqual([
    'sched',
    'sage',
    'tower',
    'fit',
  ]);
});

describe('bad input exits 2 before anything runs', () => {
  const GOOD = 'tasks:\n  - { name: a, command: touch ran }\n';
  test.each([
    [
      { 'j.yaml': `${GOOD}  - comand: x` },
      [],
      'j.yaml:3: tasks[1].comand: unknown key. Did you mean "command"?',
    ],
    [
      { 'j.yaml': `${GOOD}  - { command: x, resources: { memory: 4 } }` },
      [],
      'j.yaml:3: tasks[1].resources.memory: 4 would be 4 bytes. Add a unit, as in "4 GB".',
    ],
    [
      { 'j.yaml': `${GOOD}  - { name: b, command: x, depends_on: b }` },
      [],
      'j.yaml:3: tasks[1].depends_on[0]: this makes a cycle: "b" would wait for itself.',
    ],
    [
      {},
      ['--plugin', 'towr'],
      'there is no bundled plugin or installed package "towr". Did you mean "tower"?',
    ],
    [
      {},
      ['--plugin', 'sage={"editon":"classic"}'],
      'plugin "sage": options.editon: unknown key. Did you mean "edition"?',
    ],
    [
      {},
      ['--plugin', 'sage={edition:classic}'],
      `--plugin sage: options must be JSON in single quotes, as in 'sage={"key":1}'.`,
    ],
    [
      { 'allot.config.yaml': 'plugins:\n  - name: sage\n    options:\n      edition: old' },
      [],
      'allot.config.yaml:4: plugin "sage": plugins[0].options.edition: must be one of current, classic, not "old".',
    ],
    [
      { 'allot.config.yaml': 'plugins:\n  - tower\n  - sgae' },
      [],
      'allot.config.yaml:3: plugins[1]: there is no bundled plugin or installed package "sgae". Did you mean "sage"?',
    ],
    [
      { 'p.ts': 'export const x = 1;' },
      ['--plugin', './p.ts'],
      './p.ts: must have a plugin as its default export: export default definePlugin({ … }).',
    ],
    [
      { 'p.ts': '\nexport default {{' },
      ['--plugin', './p.ts'],
      './p.ts:2: ParseError: Unexpected token',
    ],
    [{}, ['--cluster', 'none.yaml'], 'none.yaml: there is no such file.'],
    [{}, ['--jsno'], "unknown option '--jsno'\n(Did you mean --json?)"],
  ])('%j %j', async (files, flags, message) => {
    const { allot, dir } = folderWith({ 'j.yaml': GOOD, ...files });
    expect(await allot(...RUN, ...flags)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: `error: ${message}\n`,
    });
    expect(['ran', 'run'].filter((name) => existsSync(join(dir, name)))).toEqual([]);
  });
});
