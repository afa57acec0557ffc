import { createCluster, GB } from 'allot';
import { expect, test } from 'vitest';
import { fitsByBruteForce } from '../support/brute-force.js';
import { createRandom } from '../support/random.js';
import { ReferenceCluster, WHOLE } from '../support/reference-matcher.js';

const { between, chance, pick } = createRandom(18);
const some = (least, most, make) => Array.from({ length: between(least, most) }, make);
const colour = () => pick(['red', 'blue']);

const parts = () => [
  { type: 'core', count: between(1, 4) },
  { type: 'memory', size: `${between(1, 4)} GB` },
  ...some(0, 2, () => ({ type: 'gpu', attributes: { colour: colour() } })),
];
const node = () => ({
  type: 'node',
  attributes: { colour: colour() },
  with: chance(0.3) ? some(2, 2, () => ({ type: 'socket', with: parts() })) : parts(),
});

const requires = () => (chance(0.25) ? [{ field: 'colour', match: colour() }] : undefined);
const leaves = () =>
  [
    { type: 'core', count: pick([1, 1, 2, 3, 4, 0.5, 1.5]) },
    chance(0.4) && { type: 'memory', count: between(1, 3) },
    chance(0.4) && { type: 'gpu', count: pick([1, 1, 2, 0.3, 0.5, 0.7]), requires: requires() },
  ].filter(Boolean);
const part = () => ({
  type: pick(['node', 'node', 'node', 'socket']),
  [pick(['count', 'count', 'replicas'])]: pick([1, 1, 1, 2]),
  exclusive: chance(0.3),
  requires: requires(),
  with: leaves(),
});

test('of shapes with two or three parts, all that brute force can place are placed, and no others', () => {
  const tally = { feasible: 0, infeasible: 0, beyondGreedy: 0, refused: 0, wronglyPlaced: 0 };
  for (let run = 0; run < 300 * Number(process.env.PROPERTY_RUNS ?? 1); run++) {
    const description = { resources: some(2, 4, node) };
    const cluster = createCluster(description);
    const reference = new ReferenceCluster(description);
    for (const shape of some(20, 20, () => ({ with: some(2, 3, part) }))) {
      const isFeasible = fitsByBruteForce(shape, reference);
      const greedy = reference.allocate(shape);
      reference.release(greedy ?? []);
      const allocation = cluster.allocate(shape);
      tally[isFeasible ? 'feasible' : 'infeasible']++;
      if (isFeasible && !greedy) tally.beyondGreedy++;
      if (isFeasible && !allocation) tally.refused++;
      if (!allocation) continue;

      const grants = allocation.units.map(({ path, type, amount }) => [
        reference.vertices.get(path),
        Math.round(WHOLE * (type === 'memory' ? amount / GB : amount)),
      ]);
      if (!fitsByBruteForce(shape, reference, grants)) tally.wronglyPlaced++;
      cluster.release(allocation);
    }
  }
  expect(tally).toMatchObject({ refused: 0, wronglyPlaced: 0 });
  expect(Math.min(tally.feasible, tally.infeasible)).toBeGreaterThan(1000);
  expect(tally.beyondGreedy).toBeGreaterThan(100);
});
