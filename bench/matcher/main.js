import { atLeast, atMost, figure, inFreshProcess, medians, printTable } from '../measure.js';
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
  ['a: 1 core and 2 GB', 'a', 300],
  ['b: 4 cores, a GPU and 16 GB in one socket', 'b', 300],
  ['c: 16 exclusive nodes', 'c', 100],
  ['d: b on a rare node', 'd', 300],
];

const HARD_CASES = [
  ['b refused, with GPU and cores free in different sockets', refuseSplit],
  ['Churn of 512 shapes, cpu-rich and memory-rich nodes alternating', alternatingChurn],
];

const micros = ({ time }) => `${figure(time)} µs`;

export default function benchMatcher() {
  scaling();
  strategies();
  if (process.env.FLUXION) {
    againstPeer('Fluxion', fluxion, 10_000, 1024);
    loading(10_000);
  } else {
    console.log(
      "\nFLUXION is not set to Fluxion's resource-query, so the peer is the tests' reference matcher.",
    );
    againstPeer('Reference', reference, 256, 256);
  }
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
  const names = ['first', 'pack', 'spread'];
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

function againstPeer(name, peer, nodes, hardNodes) {
  const row = (title, scenario, target, engine = compiled) => {
    // A shared machine's speed drifts, so allot is timed on both sides of its peer.
    const [before, theirs, after] = [engine, peer, engine].map((run) => run(scenario));
    const ours = { time: (before.time + after.time) / 2 };
    return [
      title,
      micros(ours),
      micros(theirs),
      ...atLeast(theirs.time / ours.time, peer === fluxion && target),
    ];
  };
  const parsing = [
    ['b from JSON text to allocation text', 'b', 10],
    ['b from YAML text to allocation text', 'b in YAML'],
  ];
  printTable(
    `Against the peer, on ${figure(nodes)} nodes`,
    ['Job', 'allot', name, 'Ratio', 'Target'],
    [
      ...FILLS.map(([title, job, target]) => row(title, fill(job, nodes), target)),
      ...(peer === fluxion ? parsing : []).map(([title, job, target]) =>
        row(title, fill(job, nodes), target, textToText),
      ),
      row('b refused on a full cluster', refuseFull(nodes), 1000),
      ...HARD_CASES.map(([title, scenarioOf]) =>
        row(`${title} (${hardNodes} nodes)`, scenarioOf(hardNodes)),
      ),
    ],
  );
}

function loading(nodes) {
  const script = new URL('load.js', import.meta.url);
  const cluster = referenceCluster(nodes);
  const [theirs, jgf, own] = medians(
    3,
    () => load(cluster),
    () => inFreshProcess(script, jgfFile(cluster)),
    () => inFreshProcess(script, nodes),
  );
  const added = theirs.peak - load(referenceCluster(1)).peak;
  const [ms, mb] = [({ time }) => `${figure(time)} ms`, (bytes) => `${figure(bytes / 2 ** 20)} MB`];
  printTable(
    `Loading ${figure(nodes)} nodes in a fresh process`,
    ['Measure', 'allot', 'Fluxion', 'Ratio', 'Target'],
    [
      ['From JGF', ms(jgf), ms(theirs), ...atLeast(theirs.time / jgf.time, 2)],
      ["From allot's description", ms(own), ms(theirs), ...atLeast(theirs.time / own.time, 100)],
      [
        "Peak memory added, from allot's description",
        mb(own.added),
        mb(added),
        ...atLeast(added / own.added, 50),
      ],
    ],
  );
}
