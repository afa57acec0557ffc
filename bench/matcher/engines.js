// Each engine runs a scenario and gives microseconds for a match, and the share that were refused.
import { createCluster, readJobspec } from 'allot';
import { ReferenceCluster } from '../../test/support/reference-matcher.js';
import { median, microsOf } from '../measure.js';

/** A benchmark that matches nothing would be very fast. */
export function checked({ refused = false, mayRefuse }, result) {
  if (mayRefuse || result.refused === Number(refused)) return result;
  throw new Error(`A share of ${result.refused} was refused, where ${Number(refused)} should be.`);
}

/** The mean over all moves, releases and garbage collection included; of several rounds, the median. */
function play(scenario, { prepare, allocate, release }, rounds) {
  const prepared = new Map();
  const convert = (move) =>
    typeof move === 'number'
      ? move
      : (prepared.get(move) ?? prepared.set(move, prepare(move)).get(move));
  const [setup, moves] = [scenario.setup.map(convert), scenario.moves.map(convert)];
  const matches = moves.filter((move) => typeof move !== 'number').length;

  const results = Array.from({ length: rounds }, () => {
    const held = [...setup.map(allocate), ...moves.map(() => undefined)];
    let [at, refusals] = [setup.length, 0];
    const micros = microsOf(() => {
      for (const move of moves) {
        if (typeof move !== 'number') {
          if (!(held[at] = allocate(move))) refusals++;
        } else if (held[move]) {
          release(held[move]);
          held[move] = undefined;
        }
        at++;
      }
    });
    for (const allocation of held) if (allocation) release(allocation);
    return { time: micros / matches, refused: refusals / matches };
  });
  return checked(scenario, {
    time: median(results.map(({ time }) => time)),
    refused: results[0].refused,
  });
}

const shapeOf = (text) => readJobspec(text).tasks[0].shape;

export function compiled(scenario, strategy = 'first') {
  const cluster = createCluster(scenario.cluster);
  const options = { strategy };
  return play(
    scenario,
    {
      prepare: (text) => cluster.compile(shapeOf(text)),
      allocate: (request) => cluster.allocate(request, options),
      release: (allocation) => cluster.release(allocation),
    },
    9,
  );
}

export function textToText(scenario) {
  const cluster = createCluster(scenario.cluster);
  return play(
    scenario,
    {
      prepare: (text) => text,
      allocate(text) {
        const allocation = cluster.allocate(shapeOf(text));
        return JSON.stringify(allocation).length > 0 && allocation;
      },
      release: (allocation) => cluster.release(allocation),
    },
    3,
  );
}

export function reference(scenario) {
  const cluster = new ReferenceCluster(scenario.cluster);
  return play(
    scenario,
    {
      prepare: shapeOf,
      allocate: (shape) => cluster.allocate(shape),
      release: (grants) => cluster.release(grants),
    },
    1,
  );
}
