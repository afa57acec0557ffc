import { createCluster, GB, writeR } from 'allot';
import { expect, test } from 'vitest';

const capacities = (cluster) =>
  Object.fromEntries(cluster.usage().resources.map(({ type, free }) => [type, free]));

test('a description names nodes through the cluster, and their parts per node', () => {
  const cluster = createCluster(`
resources:
  - type: rack
    count: 2
    with: { type: node, with: { type: socket, count: 2, with: [{ type: core }, { type: memory, count: 4 }] } }
  - { type: node, names: 'gpu[09-10]', with: [{ type: gpu }, { type: bandwidth, size: 640 }] }
`);
  expect(capacities(cluster)).toEqual({ core: 4, memory: 16 * GB, gpu: 2, bandwidth: 1280 });
  expect(
    cluster.claim(['/cluster0/rack1/node1/socket1/core1', '/cluster0/gpu10/gpu0']).nodes,
  ).toEqual(['node1', 'gpu10']);
});

test.each([
  [
    'resources:\n  - type: node\n    cuont: 2',
    'c.yaml:3: resources[0].cuont: unknown key. Did you mean "count"?',
  ],
  [
    'resources:\n  - type: node\n    with:\n      - { type: memory, size: 64 }',
    'c.yaml:4: resources[0].with[0]: 64 would be 64 bytes. Add a unit, as in "64 GB".',
  ],
  ['resources: [{ type: node, names: [a, a] }]', 'c.yaml:1: resources: the name a is used twice.'],
  [
    'resources: [{ type: core, count: 1000000000000 }]',
    'c.yaml:1: resources: this makes 1000000000002 vertices, and the limit is 20000000.',
  ],
  [
    'resources: &a [{ type: node, with: *a }]',
    'c.yaml: this is not valid YAML: *a lies within itself.',
  ],
  [
    `resources: ${'{ type: a, with: '.repeat(101)}[]${'}'.repeat(101)}`,
    /nested more than 100 deep/,
  ],
  [
    'meters:\n  - { type: a, id: 1, capacity: 1 }\n  - { type: a, id: 1, capacity: 2 }',
    'c.yaml:3: meters[1]: meter (a, 1) is declared twice.',
  ],
  ['', 'c.yaml: this is empty.'],
])('%j is refused with its place', (text, message) => {
  expect(() => createCluster(text, { file: 'c.yaml' })).toThrow(message);
});

const vertex = (type, containment, more = {}) => ({
  metadata: { type, paths: { containment }, ...more },
});

test('JGF is read by containment, in any order, with sizes, properties and status', () => {
  const nodes = [
    vertex('core', '/c/n7/core3'),
    vertex('core', '/c/n7/core4', { status: 1 }),
    vertex('ssd', '/c/ssd0', { size: 2, unit: 'TiB' }),
    vertex('node', '/c/n7', { rank: 5, properties: { fast: '' } }),
    vertex('cluster', '/c'),
    { metadata: { type: 'pdu', paths: { power: '/pdu0' } } },
  ];
  const cluster = createCluster({ graph: { nodes, edges: [] } });
  expect(capacities(cluster)).toEqual({ core: 1, ssd: 2048 * GB });
  expect(cluster.allocate({ type: 'ssd', count: 1 }).units[0].amount).toBe(1024 * GB);
  expect(
    JSON.parse(
      writeR(cluster.allocate({ type: 'node', requires: [{ field: 'fast', exists: true }] })),
    ).execution,
  ).toEqual({
    R_lite: [{ rank: '5', children: { core: '3' } }],
    nodelist: ['n7'],
    properties: { fast: '5' },
  });
  expect(() => createCluster({ graph: { nodes: nodes.slice(0, 4) } })).toThrow(
    /nodes\[2\].*no vertex has the path \/c,/,
  );
});

test('a cluster read from R, allocated whole, is written as the same R', () => {
  const R = {
    version: 1,
    execution: {
      R_lite: [
        { rank: '0,2-3', children: { core: '0-3' } },
        { rank: '1', children: { core: '0-1,6', gpu: '0-1' } },
      ],
      nodelist: ['login,gpu1,n[08-09]'],
      properties: { ssd: '1-2' },
    },
  };
  const cluster = createCluster(JSON.stringify(R));
  const whole = cluster.allocate({ type: 'cluster' });
  expect(JSON.parse(writeR(whole))).toEqual(R);
  cluster.release(whole);
  expect(
    JSON.parse(
      writeR(
        cluster.allocate({ type: 'node', with: [{ type: 'gpu' }, { type: 'core', count: 2 }] }),
      ),
    ).execution.R_lite,
  ).toEqual([{ rank: '1', children: { core: '0-1', gpu: '0' } }]);
  expect(() => createCluster({ ...R, execution: { ...R.execution, nodelist: ['a'] } })).toThrow(
    'has 4 ranks, but nodelist has 1 names.',
  );
});
