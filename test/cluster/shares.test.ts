import { createCluster } from 'allot';
import { expect, test } from 'vitest';

const clusterOf = (gpus, count = 1) =>
  createCluster({
    resources: {
      type: 'node',
      count,
      with: [
        { type: 'core', count: 4 },
        { type: 'gpu', count: gpus },
      ],
    },
  });
const gpus = (count) => ({ type: 'node', with: { type: 'gpu', count } });
const taken = (allocation) =>
  allocation?.units.map(({ path, amount }) => `${amount} ${path.split('/').at(-1)}`).join(', ');

test('a share is of one device, the fullest with room, and a whole device is never a shared one', () => {
  const cluster = clusterOf(4);
  const placed = [0.5, 0.7, 0.25, 0.3, 2.2, 1, 0.1].map((count) =>
    taken(cluster.allocate(gpus(count))),
  );
  expect(placed).toEqual([
    '0.5 gpu0',
    '0.7 gpu1',
    '0.25 gpu1',
    '0.3 gpu0',
    '0.2 gpu0, 1 gpu2, 1 gpu3',
    undefined,
    undefined,
  ]);
  expect(cluster.usage().resources[1]).toEqual({
    type: 'gpu',
    capacity: 4,
    used: 3.95,
    free: 0.05,
  });
});

test('a thousand thousandths fill a device exactly, and their release makes it whole', () => {
  const cluster = clusterOf(1);
  const held = Array.from({ length: 1001 }, () => cluster.allocate(gpus(0.001))).filter(Boolean);
  expect(held).toHaveLength(1000);
  for (const allocation of held.slice(1)) cluster.release(allocation);
  expect(cluster.claim(['node0/gpu0'])).toBeUndefined();
  expect(cluster.allocate({ type: 'node' })).toBeUndefined();
  cluster.release(held[0]);
  expect(taken(cluster.allocate(gpus(1)))).toBe('1 gpu0');
});

test.each([
  [1 / 3, 0.334],
  [0.1 + 0.2, 0.3],
  [1.001, 1.001],
])('%d is booked as %d', (count, booked) => {
  const cluster = clusterOf(2);
  cluster.allocate(gpus(count));
  expect(cluster.usage().resources[1].used).toBe(booked);
});

test.each([
  [0.5, 'Of 2 nodes: 2 have no gpu with 0.5 free (most: 0.4)'],
  [1, 'Of 2 nodes: 2 have no whole gpu free'],
])('where only pieces are free, explain says so of %d', (count, reason) => {
  const cluster = clusterOf(2, 2);
  for (const share of [0.6, 0.7, 0.7, 0.8]) cluster.allocate(gpus(share));
  expect(cluster.explain(gpus(count))).toEqual({ verdict: 'busy', reasons: [reason] });
});

test('a share beyond the whole devices needs a further one', () => {
  expect(clusterOf(2).explain(gpus(2.5))).toEqual({
    verdict: 'impossible',
    reasons: ['Of 1 node: 1 has no further gpu with 0.5 free (most: 0)'],
  });
});

test('only a leaf has a fraction', () => {
  expect(() => clusterOf(1).allocate({ ...gpus(1), count: 0.5 })).toThrow(
    'only a leaf can have a count of 0.5',
  );
});
