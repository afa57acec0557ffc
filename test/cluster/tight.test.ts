import { createCluster } from 'allot';
import { expect, test } from 'vitest';
import { createRandom } from '../support/random.js';

const tight = { strategy: 'tight' };
const node = (leaves, count = 1) => ({
  type: 'node',
  count,
  with: Object.entries(leaves).map(([type, amount]) => ({ type, count: amount })),
});

test.each(['gpu', 'fpga'])(
  'once it has seen a task with a %s, it leaves cores beside those',
  (device) => {
    const cluster = createCluster({
      resources: [node({ core: 8, [device]: 2 }), node({ core: 8 })],
    });
    cluster.allocate(node({ core: 4, [device]: 1 }), tight);
    expect(cluster.allocate(node({ core: 4 }), tight).nodes).toEqual(['node1']);
  },
);

test('it leaves a rare model to the tasks that require it', () => {
  const withModel = (model, count) => ({
    type: 'node',
    count,
    with: { type: 'gpu', count: 2, attributes: { model } },
  });
  const cluster = createCluster({ resources: [withModel('h100', 1), withModel('t4', 4)] });
  cluster.allocate(
    { type: 'node', with: { type: 'gpu', requires: [{ field: 'model', match: 'h100' }] } },
    tight,
  );
  expect(cluster.allocate(node({ gpu: 1 }), tight).nodes).toEqual(['node1']);
});

test('it keeps nodes whole for tasks that take them whole', () => {
  const cluster = createCluster({ resources: node({ core: 8 }, 3) });
  cluster.claim(['node2/core0']);
  cluster.release(cluster.allocate({ type: 'node' }, tight));
  expect(cluster.allocate(node({ core: 1 }), tight).nodes).toEqual(['node2']);
});

const SITE = {
  resources: [node({ core: 32, memory: 64, gpu: 4 }, 40), node({ core: 16, memory: 256 }, 40)],
};

/** Allocates endless distinct sizes, each for a while, and gives the nodes that they went to. */
function churn(cluster, seed, steps, between = () => {}) {
  const random = createRandom(seed);
  const held = [];
  const nodes = Array.from({ length: steps }, () => {
    const gpu = random.chance(0.5) && { gpu: random.between(1, 1000) / 1000 };
    const shape = node({ core: random.between(1, 8), memory: random.between(1, 32), ...gpu });
    between(shape);
    held.push(cluster.allocate(shape, tight));
    if (held.length > 200) cluster.release(held.shift());
    return held.at(-1)?.nodes[0];
  });
  for (const allocation of held) cluster.release(allocation);
  return nodes;
}

test('questions teach it nothing', () => {
  const asked = createCluster(SITE);
  const question = (shape) => [shape, node({ core: 16 })].map((one) => asked.explain(one, tight));
  expect(churn(asked, 1, 400, question)).toEqual(churn(createCluster(SITE), 1, 400));
});

test('what it has learnt outlasts a change of nodes', () => {
  const [taught, changed] = [createCluster(SITE), createCluster(SITE)];
  for (const cluster of [taught, changed]) churn(cluster, 1, 9000);
  changed.remove(changed.add({ type: 'node', with: { type: 'core' } })[0]);
  const nodes = churn(taught, 2, 400);
  expect(churn(changed, 2, 400)).toEqual(nodes);
  expect(churn(createCluster(SITE), 2, 400)).not.toEqual(nodes);
});
