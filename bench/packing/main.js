// How full each strategy gets Alibaba's GPU cluster, and what shares and `tight` cost in time.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster } from 'allot';
import { FGD, readAlibaba, WORKLOADS } from '../../test/support/alibaba.js';
import { atMost, figure, median, microsOf, printTable } from '../measure.js';

const DATA = join(process.env.ALLOT_TEST_DATA ?? '../shared/data', 'placement');
const SEEDS = [1, 2, 3];
const ROUNDS = 9;

export default function benchPacking() {
  if (!existsSync(DATA)) return console.log(`\nPacking is left out, since there is no ${DATA}.`);
  const alibaba = readAlibaba((file) => readFileSync(join(DATA, file), 'utf8'));
  fullness(alibaba);
  speed(alibaba);
}

const meanOf = (pairs) =>
  [0, 1].map((at) => pairs.reduce((sum, pair) => sum + pair[at], 0) / pairs.length);

function fullness({ cluster: description, arrivals, fill }) {
  const under = (strategy) => (workload) =>
    meanOf(
      SEEDS.map((seed) => {
        const cluster = createCluster(description);
        return fill(arrivals(workload, seed), (shape) => cluster.allocate(shape, { strategy }));
      }),
    );
  const row = (title, figuresOf) => {
    const pairs = WORKLOADS.map(figuresOf);
    return [
      title,
      ...[...pairs, meanOf(pairs)].map((pair) => pair.map((one) => one.toFixed(1)).join(' / ')),
    ];
  };
  printTable(
    'The percentage of GPUs in use, once 100% / 130% have been asked for',
    ['Strategy', ...WORKLOADS, 'Mean'],
    [
      ...['first', 'pack', 'tight'].map((strategy) => row(strategy, under(strategy))),
      row('FGD, as published', (workload) => FGD[workload]),
    ],
  );
}

function speed({ cluster: description, arrivals }) {
  const time = (shapes, strategy, mayRefuse) => () => {
    const cluster = createCluster(description);
    const requests = shapes.map((shape) => cluster.compile(shape));
    const options = { strategy };
    let refused = 0;
    const micros = microsOf(() => {
      for (const request of requests) if (!cluster.allocate(request, options)) refused++;
    });
    if (refused > 0 && !mayRefuse) throw new Error(`${refused} requests were refused.`);
    return micros / requests.length;
  };
  const row = (title, ours, base, target) => {
    const rounds = Array.from({ length: ROUNDS }, () => [ours(), base()]);
    const ratios = rounds.map(([a, b]) => a / b);
    return [
      title,
      ...[0, 1].map((at) => `${figure(median(rounds.map((round) => round[at])))} µs`),
      `${figure(Math.min(...ratios))}× to ${figure(Math.max(...ratios))}×`,
      ...atMost(median(ratios), target),
    ];
  };
  const withGpu = (count) => {
    const leaves = [{ type: 'core' }, { type: 'memory', size: '1 GB' }, { type: 'gpu', count }];
    return time(Array(6000).fill({ type: 'node', with: leaves }), 'first');
  };
  printTable(
    `A compiled request on that cluster, in ${ROUNDS} paired rounds`,
    ['Measure', 'Time', 'Against', 'Range', 'Median ratio', 'Target'],
    [
      row('0.3 of a GPU, against a whole one', withGpu(0.3), withGpu(1), 2),
      ...WORKLOADS.map((workload) => {
        const shapes = arrivals(workload, 1).map(({ shape }) => shape);
        return row(
          `tight on ${workload}, against first`,
          time(shapes, 'tight', true),
          time(shapes, 'first', true),
          30,
        );
      }),
    ],
  );
}
