import { createCluster, createHost } from 'allot';
import { loadConfig } from 'allot/node';
import quarantine from 'allot/plugins/quarantine';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { HOUR, nodes } from '../support/hosts.ts';

const CONFIG = `
plugins: [retry, { name: quarantine, options: { duration: 5h, window: 1d } }]
cluster:
  resources: { type: node, names: "bad,good[1-2]", with: { type: core } }
`;
const configured = () =>
  loadConfig(`${folderWith({ 'allot.config.yaml': CONFIG }).dir}/allot.config.yaml`);
const hourly = (length, outcomes) =>
  Array.from({ length }, (_, at) => ({ name: `t${at}`, at: at * HOUR, outcomes }));
const failingOn =
  (node, cause) =>
  (_, { allocation }) =>
    allocation.nodes.includes(node) ? cause : 'success';
const routes = (results) =>
  results.map(({ attempts }) => attempts.flatMap(({ nodes: on }) => on).join('>'));

test('a node on which three tasks failed and then succeeded elsewhere is drained, and later let back', async () => {
  const results = await simulate(hourly(9, failingOn('bad', 'error')), await configured());
  expect(routes(results)).toEqual([
    ...Array(3).fill('bad>good1'),
    ...Array(5).fill('good1'),
    'bad>good1',
  ]);
  expect(results[0].warnings).toEqual([
    'quarantine: bad failed 3 tasks that succeeded elsewhere. It is drained for 5h.',
  ]);
});

test('a node that failed itself is drained at once, and is let back when the host closes', async () => {
  const config = await configured();
  expect(routes(await simulate(hourly(2, failingOn('bad', 'node-failure')), config))).toEqual([
    'bad>good1',
    'good1',
  ]);
  expect(config.cluster.nodes().filter(({ drained }) => drained)).toEqual([]);
});

test('tasks that fail everywhere, or that only lacked something, count against no node', async () => {
  const plugins = [retry({ onlyIfMore: false }), quarantine({ tasks: 1, window: '1d' })];
  const elsewhere = {
    name: 'move',
    beforeSubmit: ({ number }) => ({ prefers: { field: 'hostname', match: `node${number - 1}` } }),
  };
  const tasks = [...hourly(3, ['error']), ...hourly(3, ['out-of-memory', 'success'])];
  expect(
    (await simulate(tasks, { plugins: [...plugins, elsewhere], cluster: nodes(3, 4) }))[0].warnings,
  ).toEqual([]);
});

test('it never drains the last node, and leaves alone one that someone else drained', async () => {
  const cluster = createCluster(nodes(3, 1));
  const options = {
    cluster,
    plugins: [retry(), quarantine()],
    events: [{ at: 1, drain: 'node0' }],
  };
  const { status, warnings } = await simulate(
    { name: 't', outcomes: [...Array(3).fill('node-failure'), 0] },
    options,
  );
  expect([status, warnings]).toEqual([
    'completed',
    [
      'quarantine: node1 failed. It is drained for 30m.',
      'quarantine: node2 failed, but it is the last node, and stays in use.',
    ],
  ]);
  expect(cluster.nodes().map(({ drained }) => drained)).toEqual([true, false, false]);
});

test('it learns from failures that another process saw', async () => {
  await using first = await createHost({ ...(await configured()), warn() {} });
  await using second = await createHost({ ...(await configured()), warn() {} });
  const attempt = async (host, name, failures?) => {
    const lease = await host.acquire(await host.prepare({ name }, failures));
    const [node] = lease.allocation.nodes;
    const verdict = await host.report(lease.attempt, { exitCode: +(node === 'bad') });
    return { node, failures: JSON.parse(JSON.stringify(verdict.failures)) };
  };
  for (const name of ['a', 'b', 'c']) {
    const { node, failures } = await attempt(first, name);
    expect([node, (await attempt(second, name, failures)).node]).toEqual(['bad', 'good1']);
  }
  expect((await attempt(second, 'd')).node).toBe('good1');
});

test.each([
  [
    'whose quarantine is over',
    { outcomes: [{ cause: 'node-failure', usage: { realtime: 1 } }, 0] },
    [],
  ],
  [
    'that has left and come back',
    {},
    [
      { at: '1m', remove: 'node0' },
      { at: '2m', add: { type: 'node', names: 'node0', with: { type: 'core' } } },
    ],
  ],
])('a retry that ends much later does not drain a node %s', async (_, script, events) => {
  const requires = { field: 'hostname', match: 'node0' };
  for (const minutes of [40, 300]) {
    const at = (minutes + 5) * 60_000;
    const [retried, next] = await simulate(
      [
        { name: 'long', needs: { time: `${minutes}m` }, ...script },
        { name: 'next', requires, at },
      ],
      { plugins: [retry(), quarantine()], cluster: nodes(2, 1), events },
    );
    expect([routes([retried]), next.attempts[0].start]).toEqual([['node0>node1'], at]);
  }
});

test('on a full cluster, no task is lost to a bad node unless retries only prefer another', async () => {
  const outcomes = (_, { allocation }) =>
    allocation.nodes[0] === 'node0' ? { exitCode: 1, usage: { realtime: 1000 } } : 'success';
  const tasks = Array(20).fill({ name: 'a', outcomes });
  const completed = async (otherNode) => {
    const plugins = [retry({ otherNode }), quarantine()];
    const results = await simulate(tasks, { plugins, cluster: nodes(3, 1) });
    return [results.filter(({ status }) => status === 'completed').length, results[0].warnings];
  };
  expect(await completed('prefer')).toEqual([2, []]);
  for (const otherNode of [undefined, 'require'])
    expect(await completed(otherNode)).toEqual([20, [expect.stringContaining('node0 failed 3')]]);
});
