import { createCluster, GB } from 'allot';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fitsByBruteForce } from '../support/brute-force.js';
import { createRandom } from '../support/random.js';
import { beneath, meets, ReferenceCluster, WHOLE } from '../support/reference-matcher.js';

const upTo = (max, min = 1) => fc.integer({ min, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 4 }, arbitrary);
const present = (...arbitraries) => fc.tuple(...arbitraries).map((parts) => parts.filter(Boolean));
const vertex = (type, fields) =>
  fc.record({ type: fc.constant(type), ...fields }, { noNullPrototype: true });
const colour = fc.constantFrom('red', 'blue');
const attributes = maybe(colour.map((value) => ({ colour: value })));

const parts = present(
  vertex('core', { count: upTo(8) }),
  maybe(vertex('memory', { count: upTo(2), size: upTo(8).map((size) => `${size} GB`) })),
  maybe(vertex('gpu', { count: upTo(2), attributes })),
);
const clusters = (nodes) => {
  const contents = fc.oneof(parts, present(vertex('socket', { count: upTo(2), with: parts })));
  const node = vertex('node', { count: nodes, attributes, with: contents });
  const rack = vertex('rack', {
    count: upTo(2),
    attributes,
    with: fc.array(node, { minLength: 1, maxLength: 2 }),
  });
  return present(rack, maybe(node)).map((resources) => ({ resources }));
};

const range = fc.tuple(upTo(3), maybe(upTo(6, 0)), upTo(2)).map(([min, more, operand]) => ({
  min,
  max: more === undefined ? undefined : min + more,
  operator: '+',
  operand,
}));
const count = (most) => fc.oneof({ arbitrary: upTo(most), weight: 8 }, range);
const share = fc.constantFrom(0.001, 0.1, 0.25, 0.3, 0.5, 0.7, 0.999, 1.5, 2.25);
const countOrShare = (most) => fc.oneof({ arbitrary: count(most), weight: 2 }, share);
const requires = rarely(colour.map((match) => [{ field: 'colour', match }]));
const leaves = present(
  vertex('core', { count: countOrShare(4) }),
  maybe(vertex('memory', { count: count(6) })),
  rarely(vertex('gpu', { count: countOrShare(2), requires })),
);
const inner = (type, contents) =>
  fc.oneof(
    {
      arbitrary: vertex(type, {
        count: count(2),
        requires,
        exclusive: rarely(fc.boolean()),
        with: contents,
      }),
      weight: 4,
    },
    vertex(type, { replicas: count(4), requires, with: contents }),
    vertex(type, { count: count(2), requires }),
  );
const slot = (contents) => vertex('slot', { count: count(3), with: contents });
const inNode = fc.oneof(
  leaves,
  present(inner('socket', leaves), rarely(vertex('core', { count: upTo(2) }))),
  present(slot(leaves)),
  present(slot(present(inner('socket', leaves)))),
);
const onNodes = fc.oneof(
  { arbitrary: inner('node', inNode), weight: 4 },
  slot(leaves),
  slot(present(inner('node', leaves))),
  inner('socket', leaves),
);
const shapes = fc.oneof(
  { arbitrary: onNodes, weight: 6 },
  inner('rack', present(onNodes)),
  vertex('core', { count: countOrShare(6) }),
  fc.record({ requires, with: fc.array(onNodes, { minLength: 1, maxLength: 2 }) }),
);

/** A few shapes, asked for again and again, so that what the core remembers of each is put to use. */
const scenarios = (nodes, steps) =>
  fc.record({
    description: clusters(nodes),
    shapes: fc.array(shapes, { minLength: 1, maxLength: 4 }),
    moves: fc.array(
      fc.tuple(
        fc.constantFrom(...Array(6).fill('allocate'), 'release', 'release', 'drain', 'undrain'),
        fc.nat(),
        upTo(2, 0),
      ),
      {
        minLength: steps,
        maxLength: steps,
      },
    ),
  });

/** An allocation in the reference's terms. */
function grantsOf({ units }, reference) {
  return units.map(({ path, amount }) => {
    const vertex = reference.vertices.get(path);
    return [vertex, Math.round(WHOLE * (vertex.sized ? amount / GB : amount))];
  });
}

function unitsOf(grants) {
  const units = {};
  for (const [vertex, amount] of grants) units[vertex.path] = (units[vertex.path] ?? 0) + amount;
  return units;
}

/** The least that a shape's leaves of each type add up to, each with the terms on it. */
function demands({ type, count = 1, replicas = count, requires = [], with: inside }, times = 1) {
  const least = times * (replicas.min ?? replicas);
  return inside ? inside.flatMap((child) => demands(child, least)) : [{ type, least, requires }];
}

/** What an allocation gives, with each vertex that is held whole standing for all within it. */
function covered(allocation, reference) {
  return grantsOf(allocation, reference).flatMap((grant) => [
    grant,
    ...beneath(grant[0]).map((part) => [part, part.capacity]),
  ]);
}

function play({ description, shapes, moves }, strategies, tally) {
  const cluster = createCluster(description);
  const reference = new ReferenceCluster(description);
  const paths = [...reference.vertices.keys()];
  const start = cluster.usage();
  const held = [];
  const drained = [];
  const booked = new Map();

  const book = (allocation, sign) => {
    for (const [vertex, amount] of covered(allocation, reference)) {
      booked.set(vertex, (booked.get(vertex) ?? 0) + sign * amount);
      if (booked.get(vertex) > vertex.capacity) expect.fail(`${vertex.path} is booked twice`);
    }
  };
  const allocate = (shape, strategy) => {
    const allocation = cluster.allocate(shape, { strategy });
    const grants = allocation && grantsOf(allocation, reference);
    const greedy = reference.allocate(shape, strategy === 'tight' ? 'first' : strategy);
    tally[grants ? 'fits' : 'refusals']++;
    if (greedy) expect(grants).toBeDefined();
    if (greedy && strategy !== 'tight') expect(unitsOf(grants)).toEqual(unitsOf(greedy));
    else if (grants) {
      // The reference neither searches further nor scores, so it checks the placement and adopts it.
      reference.release(greedy ?? []);
      expect(fitsByBruteForce(shape, reference, grants)).toBe(true);
      for (const [vertex, amount] of grants) vertex.taken += amount;
    }
    if (!allocation) {
      expect(cluster.explain(shape, { strategy }).reasons).not.toEqual([]);
      return;
    }
    for (const { type, least, requires } of demands(shape)) {
      const given = covered(allocation, reference).filter(
        ([vertex]) => vertex.type === type && requires.every((term) => meets(vertex, term)),
      );
      expect(given.reduce((sum, [, amount]) => sum + amount, 0)).toBeGreaterThanOrEqual(
        Math.round(WHOLE * least),
      );
    }
    book(allocation, 1);
    held.push({ allocation, grants });
  };
  const release = ({ allocation, grants }) => {
    cluster.release(allocation);
    reference.release(grants);
    book(allocation, -1);
  };
  const setDrained = (path, drain) => {
    cluster[drain ? 'drain' : 'undrain'](path);
    reference.vertices.get(path).drained = drain;
    if (drain) drained.push(path);
  };

  for (const [move, pick, strategy] of moves) {
    if (move === 'allocate')
      allocate(shapes[pick % shapes.length], strategies[strategy % strategies.length]);
    if (move === 'release' && held.length > 0) release(held.splice(pick % held.length, 1)[0]);
    if (move === 'drain') setDrained(paths[pick % paths.length], true);
    if (move === 'undrain' && drained.length > 0) setDrained(drained.pop(), false);
  }

  held.splice(0).forEach(release);
  for (const path of drained) setDrained(path, false);
  expect(cluster.usage()).toEqual(start);
  for (const shape of shapes) allocate(shape, strategies[0]);
}

const runs = Number(process.env.PROPERTY_RUNS ?? 1);

describe.each(
  [['first'], ['pack'], ['spread'], ['first', 'pack', 'spread'], ['tight', 'first']].map((list) => [
    list.join(' and '),
    list,
  ]),
)(
  'under %s, the core places exactly as the reference does, books nothing twice and ends as it began',
  (_, strategies) => {
    test.each([
      ['small clusters', scenarios(upTo(3), 40), 120],
      ['clusters of several blocks', scenarios(upTo(24, 8), 120), 6],
    ])('on %s', (_size, arbitrary, numRuns) => {
      const tally = { fits: 0, refusals: 0 };
      fc.assert(
        fc.property(arbitrary, (scenario) => play(scenario, strategies, tally)),
        { seed: 2026, numRuns: numRuns * runs },
      );
      expect(Math.min(tally.fits, tally.refusals)).toBeGreaterThan(40);
    });
  },
);

test('it does so too on a cluster of several sections, of 1,024 rows each', () => {
  const { between, pick } = createRandom(18);
  const onNodes = (count, cores) => ({
    type: 'node',
    count,
    with: [{ type: 'core', count: cores }],
  });
  const description = { resources: [onNodes(2100, 2)] };
  const shapes = [onNodes(500, 2), onNodes(40, 1), onNodes(1, 2), onNodes(1, 0.5)];
  const moves = Array.from({ length: 150 * runs }, () => [
    pick(['allocate', 'allocate', 'allocate', 'release']),
    between(0, 999),
    0,
  ]);
  const tally = { fits: 0, refusals: 0 };
  play({ description, shapes: [...shapes, { type: 'core', count: 70 }], moves }, ['first'], tally);
  expect(Math.min(tally.fits, tally.refusals)).toBeGreaterThan(10);
});
