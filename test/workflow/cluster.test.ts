// Runs on a cluster that changes or is shared, under plugins that order and watch their tasks.
import { createCluster, MB } from 'allot';
import { defineExecutor } from 'allot/node';
import retry from 'allot/plugins/retry';
import { expect, test } from 'vitest';
import { holding } from '../support/cli.ts';
import { mostAtOnce, nodes, plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

const run = (tasks, options) => projectWith({ 'j.yaml': { tasks } }).resume(options);
const recordsIn = (...results) =>
  results.flatMap(({ tasks }) => tasks.flatMap(({ attempts }) => attempts));
const worker = (names, count = 1) => ({ type: 'node', names, with: { type: 'core', count } });

const SEAT = { type: 'license', id: 'x' };
const LICENSED = { command: 'sleep 0.1', replicas: 3, consumes: [{ ...SEAT, amount: 1 }] };
const ONE_SEAT = [{ ...SEAT, capacity: 1 }];

const executorWith = (members) =>
  defineExecutor({
    name: 'mine',
    setup: (_, { cluster }) => ({
      start: () => new Promise((resolve) => setTimeout(resolve, 30, {})),
      adopt: async () => undefined,
      ...members(cluster),
    }),
  })();

/** Calls back once, a while after a task has begun to wait. */
function whenWaiting(callback) {
  let timer;
  function onProgress({ state }) {
    if (state === 'waiting') timer ??= setTimeout(() => callback(), 50);
  }
  return plugin('later', { onProgress });
}

test.each([
  ['local', undefined],
  ['an executor with maxJobs', executorWith((cluster) => ({ cluster, maxJobs: 2 }))],
])('%s waits for the first node of an elastic cluster', async (_, executor) => {
  const cluster = createCluster({ elastic: true });
  const warnings = [];
  const result = await run([{ command: 'true' }], {
    cluster,
    executor,
    plugins: [whenWaiting(() => cluster.add(worker('late')))],
    warn: (warning) => warnings.push(warning),
  });
  expect(recordsIn(result)).toMatchObject([{ status: 'COMPLETED', nodes: ['late'] }]);
  expect(warnings.filter((warning) => warning.includes('cluster'))).toEqual([]);
});

test("an executor's own nodes come and go, under the user's meters", async () => {
  const pool = createCluster({ elastic: true });
  async function start(_, { allocation, signal }) {
    if (allocation.nodes[0] === 'second') return new Promise((end) => setTimeout(end, 30, {}));
    pool.remove('first');
    pool.add(worker('second', 4));
    return { exitCode: signal.aborted ? 143 : 0 };
  }
  const result = await run([LICENSED], {
    cluster: { meters: ONE_SEAT },
    executor: executorWith(() => ({ cluster: pool, start })),
    plugins: [retry({ delay: 0 }), whenWaiting(() => pool.add(worker('first', 4)))],
  });
  const records = recordsIn(result);
  expect(records.filter(({ cause }) => cause)).toMatchObject([
    { cause: 'node-failure', nodes: ['first'] },
  ]);
  expect([result.status, mostAtOnce(records)]).toEqual(['completed', 1]);
});

test.each([
  ['local', undefined],
  ['an executor with maxJobs', executorWith(() => ({ maxJobs: 9 }))],
])('two runs of %s on one cluster of meters share a licence of one seat', async (_, executor) => {
  const cluster = createCluster({ meters: ONE_SEAT });
  const records = recordsIn(
    ...(await Promise.all([1, 2].map(() => run([LICENSED], { cluster, executor })))),
  );
  expect(records.map(({ status }) => status)).toEqual(Array(6).fill('COMPLETED'));
  expect([mostAtOnce(records), cluster.usage().meters[0].used]).toEqual([1, 0]);
});

test('allot run fails with the reason and a summary if only a node that is down could take a task', async () => {
  const vertex = (type, containment, status?) => ({
    metadata: { type, status, paths: { containment } },
  });
  const graph = {
    nodes: [
      vertex('cluster', '/c0'),
      vertex('node', '/c0/node0'),
      vertex('core', '/c0/node0/core0'),
      vertex('node', '/c0/node1', 1),
      ...[0, 1].map((id) => vertex('core', `/c0/node1/core${id}`)),
    ],
  };
  const tasks = [
    { name: 'small', command: 'true' },
    { name: 'wide', command: 'true', resources: { cpus: 2 } },
  ];
  const { code, stdout } = await projectWith({
    'j.yaml': { tasks },
    'cluster.json': { graph },
  }).run();
  expect(code).toBe(1);
  expect(stdout).toMatch(/"wide" cannot start, and nothing is running .* drained/);
  expect(stdout).toContain('Run failed: 2 tasks, 1 completed, 1 failed.');
});

test('so it does on an elastic cluster that nothing can add a node to', async () => {
  const files = { 'j.yaml': { tasks: [{ command: 'true' }] }, 'cluster.json': { elastic: true } };
  expect(await projectWith(files).run()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/The cluster has no nodes[^]*Run failed: 1 task/),
  });
});

test('a run waits for a plugin to undrain what it drained', async () => {
  const pause = {
    name: 'pause',
    setup({ cluster }) {
      cluster.drain('node0');
      return whenWaiting(() => cluster.undrain('node0')).setup();
    },
  };
  expect((await run([{ command: 'true' }], { plugins: [pause] })).status).toBe('completed');
});

test('the priorities that a plugin gives order the tasks that become ready together', async () => {
  const tasks = [
    { name: 'first', command: 'true' },
    { each: [1, 9, 5], priority: 3, depends_on: 'first', command: 'echo $item >> log' },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  const beforeSubmit = async ({ task }) => ({ priority: Number(task.tag ?? 0) });
  await project.resume({ cluster: nodes(1, 1), plugins: [plugin('p', { beforeSubmit })] });
  expect(project.lines('log')).toEqual(['9', '5', '1']);
});

test("a plugin sees a local command's memory and cpu time as it runs, and can stop it", async () => {
  function onRunning({ usage, stop, signal }) {
    const timer = setInterval(() => {
      const { peakRss, cpuTime } = usage() ?? {};
      if (peakRss > 80 * MB && cpuTime > 0) stop({ message: 'seen' });
    }, 20);
    signal.addEventListener('abort', () => clearInterval(timer));
  }
  const result = await run([{ command: holding(80, 50_000) }], {
    plugins: [plugin('watch', { onRunning })],
  });
  expect(recordsIn(result)).toMatchObject([{ status: 'FAILED', message: 'seen', exit: 143 }]);
});

test('a dry run and a match do not wait out a deferral', async () => {
  const project = projectWith({
    'j.yaml': { tasks: [{ name: 'a', command: 'true' }] },
    'gate.mjs': "export default { name: 'gate', beforeAcquire: () => ({ defer: '1d' }) };",
  });
  const flags = ['--plugin', './gate.mjs'];
  expect((await project.run('--dry-run', ...flags)).stdout).toContain('1 to run');
  const { stdout } = await project.start([
    'match',
    'j.yaml',
    '--cluster',
    'cluster.json',
    '--json',
    ...flags,
  ]).ended;
  expect(JSON.parse(stdout).tasks[0].nodes).toHaveLength(1);
});
