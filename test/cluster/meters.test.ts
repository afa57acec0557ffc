import { createCluster } from 'allot';
import { expect, test } from 'vitest';
import { nodes } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';

function roomy(meters = []) {
  const cluster = createCluster({ ...nodes(1, 1001), meters });
  const request = cluster.compile({ type: 'core' });
  return { cluster, request, take: (...consumes) => cluster.allocate(request, { consumes }) };
}

const link = (level, id = 'a') => ({ type: 'link', id, level });

test('for every N up to 1,000, exactly N at level 100 / N fit', () => {
  const { cluster, take } = roomy();
  for (let limit = 1; limit <= 1000; limit++) {
    const held = [];
    for (let next = take(link(100 / limit)); next; next = take(link(100 / limit))) held.push(next);
    expect(held).toHaveLength(limit);
    for (const allocation of held) cluster.release(allocation);
  }
});

test.each([
  [[2, 3, 6], true],
  [[2, 3, 7, 42], true],
  [[2, 3, 7, 41], false],
  [[2, 3, 7, 43, 1806], true],
  [[2, 3, 7, 43, 1805], false],
])('the fractions one over each of %j fit together: %s', (limits, fits) => {
  const { take } = roomy();
  expect(limits.map((limit) => take(link(100 / limit))).every(Boolean)).toBe(fits);
});

test('after any sequence of releases a meter is at exactly zero', () => {
  const { cluster, take } = roomy([{ type: 'link', id: 'a', capacity: 7 }]);
  const random = createRandom(4);
  const held = [];
  for (let i = 0; i < 5000; i++) {
    const allocation = take(link(100 / random.between(3, 999)));
    if (allocation) held.push(allocation);
    if (random.chance(0.45) && held.length > 0)
      cluster.release(held.splice(random.between(0, held.length - 1), 1)[0]);
  }
  for (const allocation of held) cluster.release(allocation);
  expect(cluster.core.meterUse(0)).toBe(0);
  expect(cluster.usage().meters).toEqual([
    { type: 'link', id: 'a', capacity: 7, used: 0, free: 7 },
  ]);
});

test('a million ids used in turn leave nothing behind', () => {
  const { cluster, take } = roomy();
  cluster.release(take(link(1)));
  const before = cluster.core.memory.buffer.byteLength;
  for (let id = 0; id < 1_000_000; id++) cluster.release(take(link(50, `${id}`)));
  expect(cluster.core.memory.buffer.byteLength).toBe(before);
  expect(cluster.usage().meters).toEqual([]);
});

test('meters and the tree are taken together or not at all, and explain names the full meter', () => {
  const { cluster, request, take } = roomy([{ type: 'license', id: 'matlab', capacity: 2 }]);
  const matlab = (amount) => ({ type: 'license', id: 'matlab', amount });
  take(matlab(1), link(25), link(25));
  const before = cluster.usage();
  expect(before.meters.map(({ used, free }) => [used, free])).toEqual([
    [1, 1],
    [50, 50],
  ]);

  expect(take(link(10), matlab(2))).toBeUndefined();
  expect(cluster.allocate({ type: 'node' }, { consumes: [link(10)] })).toBeUndefined();
  expect(cluster.usage()).toEqual(before);
  expect(cluster.explain(request, { consumes: [matlab(2), link(10)] })).toEqual({
    verdict: 'busy',
    reasons: ['The meter (license, matlab) is full: 1 of 2 is in use, and this needs 2'],
  });
  expect(cluster.explain(request, { consumes: [matlab(3)] }).verdict).toBe('impossible');
  expect(() => take({ type: 'license', id: 'other', amount: 1 })).toThrow(
    /meter \(license, other\) has no capacity/,
  );
});
