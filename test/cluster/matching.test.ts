import { createCluster, GB, MB } from 'allot';
import { describe, expect, test } from 'vitest';
import { nodes } from '../support/hosts.ts';

const core = (count = 1) => ({ type: 'core', count });
const node = (...inside) => ({ type: 'node', with: inside });
const memory = (size) => ({ type: 'memory', size });
const paths = (allocation) => allocation?.units.map(({ path }) => path.replace('/cluster0/', ''));
const sockets = (count) =>
  createCluster({
    resources: [{ type: 'node', count, with: { type: 'socket', count: 2, with: core(2) } }],
  });

describe('the matching rules', () => {
  test('count asks for distinct vertices, and replicas may share one', () => {
    const cluster = createCluster(nodes(2, 4));
    expect(cluster.allocate({ ...node(core()), count: 3 })).toBeUndefined();
    expect(cluster.allocate({ ...node(core()), replicas: 3 }).nodes).toEqual(['node0']);
    expect(cluster.allocate({ ...node(core()), count: 2 }).nodes).toEqual(['node0', 'node1']);
  });

  test.each([
    [{ field: 'arch', match: 'arm64' }, ['b']],
    [{ name: 'label', field: 'arch', value: ['amd64', 'arm64'] }, ['a', 'b']],
    [{ field: 'arch', not: 'arm64' }, ['a', 'c']],
    [{ field: 'site', match: 'north' }, ['a', 'b']],
    [{ field: 'features', match: 'ib' }, ['a']],
    [{ field: 'scratch', min: '1 TB' }, ['b']],
    [{ field: 'generation', min: 2, max: 3 }, ['a', 'c']],
    [{ field: 'scratch', exists: false }, ['c']],
    [{ field: 'hostname', match: 'c' }, ['c']],
    [
      {
        or: [
          { field: 'arch', match: 'arm64' },
          { field: 'rank', min: 2 },
        ],
      },
      ['b', 'c'],
    ],
    [
      {
        not: {
          and: [
            { field: 'site', match: 'north' },
            { field: 'arch', match: 'amd64' },
          ],
        },
      },
      ['b', 'c'],
    ],
  ])('the term %j holds on %j', (term, names) => {
    const cluster = createCluster({
      resources: {
        type: 'rack',
        attributes: { site: 'north' },
        with: [
          {
            type: 'node',
            names: 'a',
            attributes: {
              arch: 'amd64',
              features: ['ssd', 'ib'],
              scratch: '500 GB',
              generation: 2,
            },
            with: core(),
          },
          {
            type: 'node',
            names: 'b',
            attributes: { arch: 'arm64', scratch: '2 TB', generation: 10 },
            with: core(),
          },
          {
            type: 'node',
            names: 'c',
            attributes: { site: 'south', generation: '3' },
            with: core(),
          },
        ],
      },
    });
    expect(cluster.allocate({ type: 'node', count: '1+', requires: [term] }).nodes).toEqual(names);
  });

  test('a level may be skipped', () => {
    expect(paths(sockets(1).allocate(node(core(3))))).toEqual([
      'node0/socket0/core0',
      'node0/socket0/core1',
      'node0/socket1/core2',
    ]);
  });

  test.each([
    [{ size: '1.5 GB' }, 1.5 * GB],
    [{ count: 3 }, 3 * GB],
    [{ count: 300, unit: 'MB' }, 300 * MB],
    [{ size: MB + 1 }, 2 * MB],
    [{ count: { min: 2 } }, 8 * GB],
  ])('memory of %j takes %d bytes', (amount, bytes) => {
    const { units } = createCluster(nodes(1, 1, '8 GB')).allocate({ type: 'memory', ...amount });
    expect(units).toEqual([{ path: '/cluster0/node0/memory0', type: 'memory', amount: bytes }]);
  });

  test('an exclusive vertex needs an idle subtree, blocks it, and is one unit', () => {
    const cluster = sockets(2);
    cluster.allocate(node(core()));
    expect(paths(cluster.allocate({ ...node(core()), exclusive: true }))).toEqual(['node1']);
    expect(cluster.allocate({ type: 'node' })).toBeUndefined();
    expect(cluster.allocate(core('1+')).nodes).toEqual(['node0']);
  });

  test("a slot's copy spans sockets but never nodes, and holds inner vertices whole", () => {
    const slot = (count, inside) => ({ type: 'slot', count, with: inside });
    expect(sockets(2).allocate(slot(1, core(5)))).toBeUndefined();
    expect(sockets(2).allocate(slot(2, core(3))).nodes).toEqual(['node0', 'node1']);
    expect(paths(sockets(1).allocate(slot(1, { type: 'socket', with: core() })))).toEqual([
      'node0/socket0',
    ]);
  });

  test.each([
    [{ min: 2 }, 20],
    [{ min: 2, max: 5 }, 5],
    [{ min: 3, operator: '+', operand: 5 }, 18],
    ['3+:2:*', 12],
    [{ min: 2, max: 300, operator: '^', operand: 2 }, 16],
    ['4,9,25', 9],
    ['21+', undefined],
  ])('the count %j takes %s of 20 cores', (count, taken) => {
    expect(createCluster(nodes(1, 20)).allocate(node(core(count)))?.units.length).toBe(taken);
  });

  test('a range leaves room for later copies', () => {
    const allocation = createCluster(nodes(1, 7)).allocate({ ...node(core('1+')), replicas: 2 });
    expect(allocation.units).toHaveLength(7);
  });

  test('a match that fails takes nothing, and the deepest sibling goes first', () => {
    const cluster = sockets(1);
    expect(
      cluster.allocate({ with: [core(3), { type: 'socket', with: core(2) }] }),
    ).toBeUndefined();
    expect(cluster.allocate(node(core(1), core(1), { type: 'socket' })).units).toHaveLength(3);
  });

  test('a type may lie within itself', () => {
    const cluster = createCluster({
      resources: { type: 'zone', with: { type: 'zone', count: 2, with: core() } },
    });
    expect(cluster.allocate({ type: 'zone', count: 2 })).toBeUndefined();
    expect(paths(cluster.allocate({ type: 'zone', with: { type: 'zone' } }))).toEqual([
      'zone0/zone1',
    ]);
  });

  test('of alternatives, the first that fits is taken', () => {
    const cluster = createCluster(nodes(1, 4));
    expect(
      cluster.allocate([node({ type: 'gpu' }), node(core(8)), node(core(2)), node(core(1))]).units,
    ).toHaveLength(2);
  });
});

test.each([
  ['first', 'node0'],
  ['pack', 'node2'],
  ['spread', 'node1'],
])('%s chooses %s', (strategy, name) => {
  const cluster = createCluster(nodes(3, 4));
  cluster.claim(['node0/core0', 'node2/core0', 'node2/core1']);
  expect(cluster.allocate(node(core()), { strategy }).nodes).toEqual([name]);
});

test.each(['first', 'pack', 'spread'])(
  'on thousands of full nodes, %s finds what is released or undrained',
  (strategy) => {
    const cluster = createCluster(nodes(3000, 1));
    const request = cluster.compile(node(core()));
    const held = Array.from({ length: 3000 }, () => cluster.allocate(request, { strategy }));
    for (const index of [2999, 1024, 31, 2047]) {
      expect(cluster.allocate(request, { strategy })).toBeUndefined();
      cluster.drain('/cluster0');
      cluster.release(held[index]);
      expect(cluster.allocate(request, { strategy })).toBeUndefined();
      cluster.undrain('/cluster0');
      expect(cluster.allocate(request, { strategy }).nodes).toEqual([`node${index}`]);
    }
  },
);

describe('the books', () => {
  test('two jobs each take part of one pool, and a second release frees nothing of the other', () => {
    const cluster = createCluster(nodes(1, 1, '8 GB'));
    const first = cluster.allocate(memory('5 GB'));
    cluster.allocate(memory('3 GB'));
    expect(cluster.release(first)).toBe(true);
    cluster.allocate(memory('5 GB'));
    expect(cluster.release(first)).toBe(false);
    expect(cluster.usage().resources[1]).toEqual({
      type: 'memory',
      capacity: 8 * GB,
      used: 8 * GB,
      free: 0,
    });
    expect(first.units[0].amount).toBe(5 * GB);
  });

  test("releasing another cluster's allocation, or a copy, changes nothing", () => {
    const [ours, theirs] = [createCluster(nodes(1, 1)), createCluster(nodes(1, 1))];
    const [allocation] = [ours, theirs].map((cluster) => cluster.allocate(core()));
    expect([
      theirs.release(allocation),
      ours.release(JSON.parse(JSON.stringify(allocation))),
    ]).toEqual([false, false]);
    expect([ours.allocate(core()), theirs.allocate(core())]).toEqual([undefined, undefined]);
  });

  test.each(['node0', 'node0/memory0', '/cluster0', 'node1/core0'])(
    'claiming %s, which is taken in part or from above, changes nothing',
    (path) => {
      const cluster = createCluster(nodes(3, 2, '8 GB'));
      cluster.allocate(memory('1 GB'));
      expect(paths(cluster.claim(['node1/core1', '/cluster0/node1', 'node1']))).toEqual(['node1']);
      const before = cluster.usage();
      expect(cluster.claim(['node2', path])).toBeUndefined();
      expect(cluster.usage()).toEqual(before);
    },
  );

  test('a drain keeps what runs, and is neither used nor free', () => {
    const cluster = createCluster(nodes(2, 4));
    const held = cluster.allocate(core());
    cluster.drain('node0');
    cluster.drain('node0');
    expect(cluster.usage().resources).toEqual([{ type: 'core', capacity: 8, used: 1, free: 4 }]);
    cluster.release(held);
    cluster.undrain('node0');
    expect(cluster.usage().resources[0].free).toBe(8);
  });

  test('a compiled request outlasts thousands of others, and works on another cluster', () => {
    const cluster = createCluster(nodes(2, 4, '8 GB'));
    const request = cluster.compile({
      ...node(core(4)),
      requires: [{ field: 'hostname', match: 'node1' }],
    });
    cluster.release(cluster.allocate(request));
    for (let size = 1; size < 5000; size++)
      cluster.release(cluster.allocate(node(memory(size * MB))));
    expect(cluster.allocate(request).nodes).toEqual(['node1']);
    expect(createCluster(nodes(2, 4)).allocate(request).nodes).toEqual(['node1']);
  });

  test.each([
    [
      (cluster) => cluster.drain('/cluster0/nod1'),
      'there is no "nod1" in the path /cluster0/nod1. Did you mean "node1"?',
    ],
    [
      (cluster) => cluster.allocate({ type: 'node', wiht: [] }),
      'shape.wiht: unknown key. Did you mean "with"?',
    ],
    [
      (cluster) => cluster.allocate(node(memory(4))),
      'shape.with[0]: 4 would be 4 bytes. Add a unit, as in "4 GB".',
    ],
    [(cluster) => cluster.allocate(core(0)), 'shape.count: must be at least 0.001, not 0.'],
    [
      (cluster) => cluster.allocate(core(), { strategy: 'pak' }),
      'unknown strategy "pak". Did you mean "pack"?',
    ],
  ])('bad input is refused: %#', (call, message) => {
    expect(() => call(createCluster(nodes(2, 1)))).toThrow(
      expect.objectContaining({ code: 'invalid-input', message }),
    );
  });
});
