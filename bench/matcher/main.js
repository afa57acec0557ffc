import {
  atLeast,
  atMost,
  figure,
  inFreshProcess,
  median,
  medians,
  printTable,
} from '../measure.js';
import { compiled, reference, textToText } from './engines.js';
import { fluxion, jgfFile, load } from './fluxion.js';
import {
  alternatingChurn,
  fill,
  mixedChurn,
  referenceCluster,
  refuseFull,
  refuseSplit,
} from './workloads.js';

const FILLS = [
  ['a: 1 core and 2 GB', 'a', 500],
  ['b: 4 cores, a GPU and 16 GB in one socket', 'b', 500],
  ['c: 16 exclusive nodes', 'c', 400],
  ['d: b on a rare node', 'd', 500],
];

const HARD_CASES = [
  ['b refused, with GPU and cores free in different sockets', refuseSplit],
  ['Churn of 512 shapes, cpu-rich and memory-rich nodes alternating', alternatingChurn, 150],
];

const ROUNDS = 5;
const HAS_FLUXION = Boolean(process.env.FLUXION);
const [NODES, HARD_NODES] = HAS_FLUXION ? [10_000, 1024] : [256, 256];

const micros = ({ time }) => `${figure(time)} µs`;

const PARTS = {
  scaling,
  strategies,
  ...Object.fromEntries(
    FILLS.map(([title, job, target]) => [
      job,
      () =>
        againstPeer(
          fill(job, NODES),
          [title, target],
          ...(job === 'b' ? [['b from JSON text to allocation text', 20, textToText]] : []),
        ),
    ]),
  ),
  yaml: () =>
    againstPeer(fill('b in YAML', NODES), [
      'b from YAML text to allocation text',
      undefined,
      textToText,
    ]),
  full: () => againstPeer(refuseFull(NODES), ['b refused on a full cluster', 10_000]),
  async hard() {
    for (const [title, scenarioOf, target] of HARD_CASES)
      await againstPeer(scenarioOf(HARD_NODES), [title, target]);
  },
  ...(HAS_FLUXION && { loading }),
};

/** MATCHER_PARTS names the parts to run, with commas, where the whole would take too long. */
export default async function benchMatcher() {
  if (!HAS_FLUXION) {
    console.log(
      "\nFLUXION is not set to Fluxion's resource-query, so the peer is the tests' reference matcher.",
    );
  }
  const names = Object.keys(PARTS);
  const chosen = process.env.MATCHER_PARTS?.split(',') ?? names;
  const unknown = chosen.find((name) => !names.includes(name));
  if (unknown) throw new Error(`There is no part "${unknown}". Choose from ${names.join(', ')}.`);
  for (const name of chosen) await PARTS[name]();
  await loaded?.peer.close();
}

let loaded;

/** Fluxion takes longer to load a cluster than to run most scenarios, so those on one cluster share it. */
async function peerOn(cluster) {
  if (!HAS_FLUXION) return { round: reference };
  const key = JSON.stringify(cluster);
  if (loaded?.key !== key) {
    await loaded?.peer.close();
    loaded = { key, peer: fluxion(cluster) };
  }
  return loaded.peer;
}

function scaling() {
  const row = (title, scenarioOf, target) => {
    const results = [1024, 10_000, 100_000].map((nodes) => compiled(scenarioOf(nodes)));
    const growth = results[2].time / results[1].time;
    return [title, ...results.map(micros), ...(target ? atMost(growth, target) : atLeast(growth))];
  };
  printTable(
    'A compiled request, by the number of nodes',
    ['Job', '1,024', '10,000', '100,000', 'Growth from 10,000', 'Target'],
    [
      ...FILLS.map(([title, job]) => row(title, (nodes) => fill(job, nodes), 4)),
      ...HARD_CASES.map(([title, scenarioOf]) => row(title, scenarioOf)),
    ],
  );
}

function strategies() {
  const names = ['first', 'pack', 'spread', 'tight'];
  const results = names.map((strategy) => compiled(mixedChurn(10_000), strategy));
  printTable(
    'A release and a match in mixed churn, on 10,000 nodes',
    ['Strategy', 'Time', 'Refused', 'Against first', 'Target'],
    results.map((result, i) => {
      const ratio = result.time / results[0].time;
      return [
        names[i],
        micros(result),
        `${figure(100 * result.refused)}%`,
        ...(names[i] === 'pack' ? atMost(ratio, 10) : atLeast(ratio)),
      ];
    }),
  );
}

/** A shared machine's speed drifts, so each round times allot on both sides of its peer. */
async function againstPeer(scenario, ...measures) {
  const peer = await peerOn(scenario.cluster);
  const ours = () => measures.map(([, , engine = compiled]) => engine(scenario).time);
  const rounds = [];
  for (let before = ours(); rounds.length < ROUNDS;) {
    const [theirs, after] = [(await peer.round(scenario)).time, ours()];
    rounds.push({ theirs, times: before.map((time, i) => (time + after[i]) / 2) });
    before = after;
  }

  // Fluxion slows down as it remembers more jobs, so its best round is the most cautious to compare with.
  const peerTimes = rounds.map(({ theirs }) => theirs);
  const nodes = scenario.cluster.resources
    .flatMap((rack) => rack.with)
    .reduce((sum, { count }) => sum + count, 0);
  printTable(
    `On ${nodes.toLocaleString('en')} nodes, in ${ROUNDS} paired rounds. The peer's were ${peerTimes.map(figure).join('; ')} µs`,
    [
      'Job',
      'allot',
      HAS_FLUXION ? 'Fluxion' : 'Reference',
      "Against the peer's best",
      'Range',
      'Median ratio',
      'Target',
    ],
    measures.map(([title, target], i) => {
      const ratios = rounds.map(({ theirs, times }) => theirs / times[i]);
      const time = median(rounds.map(({ times }) => times[i]));
      return [
        title,
        micros({ time }),
        micros({ time: median(peerTimes) }),
        `${figure(Math.min(...peerTimes) / time)}×`,
        `${figure(Math.min(...ratios))}× to ${figure(Math.max(...ratios))}×`,
        ...atLeast(median(ratios), HAS_FLUXION && target),
      ];
    }),
  );
}

function loading() {
  const script = new URL('load.js', import.meta.url);
  const cluster = referenceCluster(NODES);
  const [theirs, jgf, own] = medians(
    3,
    () => load(cluster),
    () => inFreshProcess(script, jgfFile(cluster)),
    () => inFreshProcess(script, NODES),
  );
  const added = theirs.peak - load(referenceCluster(1)).peak;
  const [ms, mb] = [({ time }) => `${figure(time)} ms`, (bytes) => `${figure(bytes / 2 ** 20)} MB`];
  printTable(
    `Loading ${figure(NODES)} nodes in a fresh process`,
    ['Measure', 'allot', 'Fluxion', 'Ratio', 'Target'],
    [
      ['From JGF', ms(jgf), ms(theirs), ...atLeast(theirs.time / jgf.time, 2)],
      ["From allot's description", ms(own), ms(theirs), ...atLeast(theirs.time / own.time, 100)],
      [
        "Peak memory added, from allot's description",
        mb(own.added),
        mb(added),
        ...atLeast(added / own.added, 70),
      ],
    ],
  );
}
