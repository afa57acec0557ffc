import { createCluster } from 'allot';
import { expect, test } from 'vitest';
import { nodes } from '../support/hosts.ts';

const core = (count) => ({ type: 'core', count });
const node = (...inside) => ({ type: 'node', with: inside });

test('rejections are counted by reason, with the nearest miss', () => {
  const memory = { type: 'memory', size: '64 GB' };
  const cluster = createCluster({
    resources: [
      { type: 'node', count: 60, with: memory },
      {
        type: 'node',
        count: 4,
        with: [memory, { type: 'gpu', count: 2, attributes: { 'gpu.vendor': 'nvidia' } }],
      },
    ],
  });
  const gpu = { type: 'gpu', requires: [{ field: 'gpu.vendor', match: 'nvidia' }] };
  for (const size of ['50 GB', '44 GB', '60 GB', '64 GB'])
    cluster.allocate(node(gpu, { type: 'memory', size }));

  expect(cluster.explain(node(gpu, { type: 'memory', size: '32 GB' }))).toEqual({
    verdict: 'busy',
    reasons: ['Of 64 nodes: 60 lack gpu.vendor = nvidia; 4 have under 32 GB free (most: 20 GB)'],
  });
  expect(cluster.explain(node(gpu))).toEqual({ verdict: 'fits', reasons: [] });
});

test.each([
  [node(core(5)), 'impossible', ['Of 3 nodes: 3 have under 5 cores free (most: 4)']],
  [
    { type: 'node', count: 2 },
    'busy',
    ['Of 3 nodes: 1 is in use; 1 is drained; 1 fits, but 2 are needed'],
  ],
  [
    { ...node(core(2)), replicas: 7 },
    'impossible',
    ['Of 3 nodes: 3 fit, with room for 6, but 7 are needed'],
  ],
  [
    { type: 'cluster', with: node(core(9)) },
    'impossible',
    ['Of 3 nodes: 3 have under 9 cores free (most: 4)'],
  ],
  [core(8), 'busy', ['The cluster has under 8 cores free (most: 7)']],
  [
    { with: [core(7), core(7)] },
    'impossible',
    ['Each part of the request fits alone, but not all together'],
  ],
  [node({ type: 'cor' }), 'impossible', ['The cluster has no type "cor". Did you mean "core"?']],
  [
    { type: 'node', requires: [{ field: 'cpu.targt', match: 'amd64' }] },
    'impossible',
    [
      'Of 3 nodes: 3 lack cpu.targt = amd64',
      'Nothing has the attribute "cpu.targt". Did you mean "cpu.target"?',
    ],
  ],
  [
    { type: 'node', requires: [{ field: 'cpu.target', match: 'amd64' }] },
    'impossible',
    ['Of 3 nodes: 3 lack cpu.target = amd64', 'This cluster has cpu.target = arm64'],
  ],
])('%j is %s', (shape, verdict, reasons) => {
  const cluster = createCluster({
    resources: { ...nodes(3, 4).resources[0], attributes: { 'cpu.target': 'arm64' } },
  });
  cluster.claim(['node0/core0']);
  cluster.drain('node1');
  const before = cluster.usage();
  expect(cluster.explain(shape)).toEqual({ verdict, reasons });
  expect(cluster.usage()).toEqual(before);
});

test('a GPU and cores that are free only in different sockets are told apart from a shortage', () => {
  const cluster = createCluster({
    resources: node({ type: 'socket', count: 2, with: [core(4), { type: 'gpu' }] }),
  });
  cluster.claim(['node0/socket0/gpu0', 'node0/socket1/core4']);
  expect(
    cluster.explain(node({ type: 'socket', with: [core(4), { type: 'gpu' }] })).reasons,
  ).toEqual(['Of 1 node: 1 has no room for 1 socket with 4 cores, 1 gpu']);
});
