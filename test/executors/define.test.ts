import { createHost } from 'allot';
import { defineExecutor, loadConfig } from 'allot/node';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { connect } from '../../src/executors/connect.ts';
import { loadExecutor } from '../../src/load/executors.ts';
import { holding } from '../support/cli.ts';
import { mostAtOnce, nodes, plugin } from '../support/hosts.ts';
import { crash, eventually, projectWith } from '../support/runs.ts';

const executorWith = (members = {}, name = 'mine') =>
  defineExecutor({
    name,
    taskOptions: z.object({ image: z.string().default('debian') }),
    setup: () => ({ start: async () => ({}), adopt: async () => undefined, ...members }),
  })();

const run = (tasks, options, more = {}) =>
  projectWith({ 'j.yaml': { tasks, ...more } }).resume({ cluster: {}, ...options });

test.each([
  [
    { inputs: 'a' },
    /^task "a": its inputs cannot be used, .* "mine" do not see this machine's files/,
  ],
  [{ outputs: 'a' }, /^task "a": its outputs cannot be used/],
  [{ cwd: '/app' }, /^task "a": its cwd would be ignored/],
  [{ executorOptions: { mine: { imag: 1 } } }, /^task "a": executorOptions.mine.imag: unknown key/],
  [{ labels: 'odd' }, /^task "a": no odd tasks$/],
])('%j is refused before anything starts, and the executor is closed', async (fields, error) => {
  const calls = [];
  const executor = executorWith({
    validate({ labels }) {
      if (labels) throw new Error('no odd tasks');
    },
    start: () => calls.push('start'),
    close: () => void calls.push('close'),
  });
  const tasks = [{ command: 'x' }, { name: 'a', command: 'x', ...fields }];
  await expect(run(tasks, { executor })).rejects.toThrow(error);
  expect(calls).toEqual(['close']);
});

test('a job with no shared files gets no path of this machine, and a local task keeps its outputs', async () => {
  let context;
  const executor = executorWith({ start: async (_, __, given) => ((context = given), {}) });
  const patch = {
    env: { b: '2' },
    executorOptions: { mine: { image: 'alpine' }, other: { x: 1 } },
  };
  const { status } = await run(
    [
      { name: 'here', local: true, command: 'touch made', outputs: 'made' },
      { command: 'x', env: { a: '1' } },
    ],
    { executor, plugins: [plugin('p', { beforeSubmit: () => patch })] },
  );
  expect([status, context.options, context.command.at(-1)]).toEqual([
    'completed',
    { image: 'alpine' },
    'x',
  ]);
  expect(context.env).toMatchObject({ a: '1', b: '2', ALLOT_CPUS: '1' });
  expect(Object.values(context.env).filter((value) => value.includes('/'))).toEqual([]);
});

test("a slip in an executor's name is refused, and another executor's options are not", async () => {
  const runWith = (executorOptions) =>
    run([{ command: 'x', executorOptions }], { executor: executorWith() });
  await expect(runWith({ mien: { image: 'alpine' } })).rejects.toThrow(
    'executorOptions.mien would not be used. Did you mean "mine"?',
  );
  for (const meant of [{ slurm: { qos: 'high' } }, { mien: { image: 'alpine' }, mine: {} }])
    expect((await runWith(meant)).status).toBe('completed');
});

test('options that a plugin got wrong refuse the attempt', async () => {
  const plugins = [
    plugin('p', { beforeSubmit: () => ({ executorOptions: { mine: { image: 1 } } }) }),
  ];
  const { tasks } = await run([{ command: 'x' }], { executor: executorWith(), plugins });
  expect(tasks[0].error).toMatchObject({
    code: 'rejected',
    message: expect.stringContaining('executorOptions.mine.image: must be text'),
  });
});

test('plugins hear that a job is queued, and that it runs only once it has started', async () => {
  const heard = [];
  const onProgress = ({ state, queued, nodes }) =>
    void heard.push([state, queued?.reason ?? nodes]);
  const executor = executorWith({
    async start({ task }, _, { onQueued, onStarted }) {
      if (task.name === 'unseen') return {};
      ['Quota', 'Quota', 'Capacity'].forEach((reason) => onQueued(reason));
      for (let polls = 0; polls < 2; polls++) onStarted(['far']);
      return {};
    },
  });
  const tasks = [
    { name: 'a', command: 'x' },
    { name: 'unseen', command: 'x', depends_on: 'a' },
  ];
  await run(tasks, { executor, plugins: [plugin('p', { onProgress })] });
  expect(heard.map((event) => event.join(' ').trim()).join(', ')).toBe(
    'waiting, waiting Quota, waiting Capacity, running far, ended, waiting, running, ended',
  );
});

test("its fleet lowers sizes, and maxJobs holds beside the user's meters", async () => {
  const start = () => new Promise((resolve) => setTimeout(resolve, 30, {}));
  const executor = executorWith({ start, fleet: nodes(1, 8, '4 GB'), maxJobs: 3 });
  const consumes = [{ type: 'license', id: 'x', amount: 1 }];
  const { tasks } = await run(
    [
      { name: 'a', command: 'x', replicas: 3, consumes },
      { command: 'x', replicas: 6 },
    ],
    {
      executor,
      cluster: { meters: [{ type: 'license', id: 'x', capacity: 1 }] },
      plugins: [plugin('p', { beforeSubmit: () => ({ resources: { cpus: 99 } }) })],
    },
  );
  const records = tasks.flatMap(({ attempts }) => attempts);
  expect([records[0].cpus, mostAtOnce(records.slice(0, 3)), mostAtOnce(records)]).toEqual([
    8, 1, 3,
  ]);
});

test('with a cluster of its own, allot places its attempts', async () => {
  const start = async (_, { allocation }) => ({ hostname: allocation.nodes[0] });
  const { tasks } = await run([{ command: 'x', replicas: 2 }], {
    executor: executorWith({ start, cluster: nodes(2, 1, '1 GB') }),
  });
  expect(tasks.map(({ attempts }) => attempts[0].hostname)).toEqual(['node0', 'node1']);
});

test.each([
  [executorWith({ adopt: undefined }), 'must return a method adopt'],
  [executorWith({}, 'local'), "the name of allot's own executor"],
  [
    defineExecutor({ name: 'x', setup: () => Promise.reject(new Error('no key')) })(),
    '"x" could not be set up: no key',
  ],
  [defineExecutor({ name: 'x', setup: () => ({}) }), 'Call a factory first'],
  ['slrum', 'Did you mean "slurm"?'],
  ['./none.ts', 'there is no executor file'],
])('a mistake in an executor is named: %#', async (executor, error) => {
  await expect(run([{ command: 'x' }], { executor })).rejects.toThrow(error);
});

const HANGING = `import { defineExecutor } from 'allot/node';
import { z } from 'zod';
export default defineExecutor({
  name: 'hang',
  options: z.object({ code: z.number(), token: z.string().optional() }),
  setup: ({ code }) => ({
    start: (attempt, lease, { onSubmitted }) => new Promise(() => setInterval(onSubmitted, 50, 'j')),
    adopt: async (attempt, lease, { nativeId }) => ({ exitCode: code, nativeId }),
  }),
});`;

async function crashedWith(options) {
  const project = projectWith({ 'j.yaml': { tasks: [{ command: 'x' }] }, 'e.ts': HANGING }, [
    '--json',
  ]);
  const driver = project.begin(['--executor', `./e.ts=${JSON.stringify(options)}`]);
  await eventually(() => expect(project.entries('submitted')).not.toEqual([]));
  await crash(driver);
  return project;
}

test('a resume loads the executor that the journal names, and no other while it may have jobs', async () => {
  const project = await crashedWith({ code: 7 });
  await expect(project.resume({ executor: 'local' })).rejects.toThrow(
    '1 job on the executor "hang"',
  );
  expect((await project.run('--resume')).json.tasks[0].attempts).toMatchObject([
    { exit: 7, nativeId: 'j' },
  ]);
});

test('options with a secret stay out of the journal, and are asked for again', async () => {
  const project = await crashedWith({ code: 7, token: 'hunter2hunter2' });
  expect(project.read('run/journal.jsonl')).not.toContain('hunter2');
  expect((await project.allot('cancel', 'run')).stderr).toContain('Name it again');
  expect((await project.allot('cancel', 'run', '--executor', './e.ts={"code":1}')).code).toBe(0);
});

test("a config's executor is found from the config's folder", async () => {
  const { path } = projectWith({
    'a/c.yaml': 'executor: { name: ./e.ts, options: { code: 1 } }',
    'a/e.ts': HANGING,
  });
  expect((await loadExecutor(await loadConfig(path('a/c.yaml')))).name).toBe('hang');
});

test('an executor runs one attempt with no workflow, and the local one tells its lease of its use', async () => {
  const local = await connect(await loadExecutor({}), { simulated: false, warn() {} });
  const host = await createHost({ cluster: local.cluster });
  const { dir: workdir } = projectWith({});
  let usage;
  const { status } = await host.run({ name: 'a', command: holding(80) }, async (attempt, lease) => {
    const outcome = await local.start(attempt, lease, { workdir });
    usage = lease.usage;
    return outcome;
  });
  expect([status, usage.peakRss > 80 * 2 ** 20, usage.cpuTime > 0]).toEqual([
    'completed',
    true,
    true,
  ]);
});
