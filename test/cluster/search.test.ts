import { createCluster } from 'allot';
import { expect, test } from 'vitest';

const of = (type, count, ...inside) => ({
  type,
  count,
  ...(inside.length > 0 && { with: inside }),
});
const whole = (count, ...inside) => ({ ...of('node', count, ...inside), exclusive: true });

test.each([1, 500])(
  '%d large nodes and as many with a GPU fit, though those are listed first',
  (count) => {
    const cluster = createCluster({
      resources: [
        of('node', count, of('core', 32), of('gpu', 1)),
        of('node', count, of('core', 32)),
      ],
    });
    const shape = {
      with: [of('node', count, of('core', 32)), of('node', count, of('core', 1), of('gpu', 1))],
    };
    expect(cluster.explain(shape).verdict).toBe('fits');
    const allocation = cluster.allocate(shape);
    expect(allocation.nodes).toHaveLength(2 * count);
    expect(cluster.explain(shape).verdict).toBe('busy');
    cluster.release(allocation);
    expect(cluster.allocate(shape, { strategy: 'pack' })).toBeDefined();
  },
);

test('copies that each need two nodes are interleaved', () => {
  const cluster = createCluster({ resources: of('node', 3, of('core', 2)) });
  const pair = { ...of('node', 2, of('core', 1)), exclusive: false };
  expect(cluster.allocate(of('slot', 3, pair)).units).toHaveLength(6);
});

test('shares that the fullest device first cannot hold are rearranged', () => {
  const cluster = createCluster({ resources: of('node', 1, of('gpu', 2)) });
  const shares = [0.5, 0.4, 0.4, 0.3, 0.2, 0.2].map((share) => of('gpu', share));
  expect(cluster.allocate(of('node', 1, ...shares)).units.map(({ amount }) => amount)).toEqual([
    1, 1,
  ]);
});

test.each([
  [4, false],
  [64, true],
  [5000, true],
])('on %d nodes, explain says whether the bound ended the search: %s', (nodes, isCut) => {
  const cluster = createCluster({ resources: of('node', nodes, of('core', 4)) });
  const before = cluster.usage();
  const { verdict, reasons } = cluster.explain({
    with: [whole(nodes / 2, of('core', 2)), whole(nodes / 2 + 1, of('core', 1))],
  });
  expect(verdict).toBe('impossible');
  expect(reasons[0]).toBe('Each part of the request fits alone, but not all together');
  expect(reasons.some((reason) => reason.startsWith('The search stopped'))).toBe(isCut);
  expect(cluster.usage()).toEqual(before);
});
