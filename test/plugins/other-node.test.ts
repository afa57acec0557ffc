import { createCluster, createHost } from 'allot';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { HOUR, nodes } from '../support/hosts.ts';

const on = (node) => ({ field: 'hostname', match: node });
const routeOf = ({ attempts }) => attempts.map(({ nodes: used }) => used).join('>');
const startOf = ({ attempts }) => Math.round((attempts.at(-1).start - attempts[0].start) / HOUR);
const flaky = { name: 'flaky', prefers: on('node0'), outcomes: [1, 0] };
const blocker = { name: 'blocker', requires: on('node1'), needs: { time: '10h' } };

test('one node in four that fails fast loses no task', async () => {
  const outcomes = (_, { allocation }) =>
    allocation.nodes[0] === 'node0'
      ? { exitCode: 1, usage: { realtime: 1000 } }
      : { usage: { realtime: 600_000 } };
  const results = await simulate(Array(100).fill({ name: 't', outcomes }), {
    cluster: nodes(4, 1),
    plugins: [retry()],
  });
  expect(results.filter(({ status }) => status === 'completed')).toHaveLength(100);
});

test.each([
  ['waits for the other node', [], 'node0>node1', 10],
  ['stays if the other is drained', [{ at: 1, drain: 'node1' }], 'node0>node0', 0],
  ['goes back when the other is drained', [{ at: '2h', drain: 'node1' }], 'node0>node0', 2],
  ['goes back when the other leaves', [{ at: '2h', remove: 'node1' }], 'node0>node0', 2],
])('a retry %s', async (_, events, route, hours) => {
  for (const elastic of [false, true]) {
    const cluster = { ...nodes(2, 1), elastic };
    const [, result] = await simulate([blocker, flaky], { cluster, plugins: [retry()], events });
    expect([routeOf(result), startOf(result)]).toEqual([route, hours]);
  }
});

test('a retry stays where no other node could hold it', async () => {
  const resources = [4, 1].map((count, at) => ({
    type: 'node',
    names: `node${at}`,
    with: { type: 'core', count },
  }));
  const result = await simulate(
    { ...flaky, resources: { cpus: 4 } },
    { cluster: { resources }, plugins: [retry()] },
  );
  expect(routeOf(result)).toBe('node0>node0');
});

test('a task that has failed on every node still keeps off the last', async () => {
  const task = { name: 't', outcomes: [...Array(4).fill('node-failure'), 0] };
  expect(routeOf(await simulate(task, { cluster: nodes(2, 1), plugins: [retry()] }))).toBe(
    'node0>node1>node0>node1>node0',
  );
});

test('a retry does not wait for a node outside its group', async () => {
  const host = await createHost({ cluster: nodes(2, 1), plugins: [retry()] });
  const group = await host.acquireGroup({ name: 'g' });
  const result = await host.run({ name: 't' }, ({ number }) => ({ exitCode: 2 - number }), {
    group,
  });
  expect(routeOf(result)).toBe('node0>node0');
});

test('a retry goes back if the other node is held by what never ends', async () => {
  const cluster = createCluster(nodes(2, 1));
  cluster.claim(['node1']);
  expect(routeOf(await simulate(flaky, { cluster, plugins: [retry()] }))).toBe('node0>node0');
});
