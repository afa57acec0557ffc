import { createCluster } from 'allot';
import { expect, test } from 'vitest';
import { FGD, readAlibaba, WORKLOADS } from '../support/alibaba.js';
import { readData } from './shared.ts';

const meanAt = (pairs, at) => pairs.reduce((sum, pair) => sum + pair[at], 0) / pairs.length;

test("on Alibaba's trace, tight fills at least as much of the GPUs as FGD", () => {
  const {
    cluster: description,
    arrivals,
    fill,
  } = readAlibaba((file) => readData('placement', file));
  const results = WORKLOADS.flatMap((workload) =>
    [1, 2, 3].map((seed) => {
      const cluster = createCluster(description);
      return fill(arrivals(workload, seed), (shape) =>
        cluster.allocate(shape, { strategy: 'tight' }),
      );
    }),
  );
  for (const at of [0, 1])
    expect(meanAt(results, at)).toBeGreaterThanOrEqual(meanAt(Object.values(FGD), at));
}, 300_000);

test('where half of the demand is for several GPUs at once, tight fills as much as first does', () => {
  const {
    cluster: description,
    arrivals,
    fill,
  } = readAlibaba((file) => readData('placement', file));
  const listed = arrivals('multigpu30', 1);
  const large = listed.filter(({ gpus }) => gpus > 1);
  const pods = listed.flatMap((pod, at) =>
    at % 16 === 0 ? [pod, large[(at / 16) % large.length]] : pod,
  );
  const [tight, first] = ['tight', 'first'].map((strategy) => {
    const cluster = createCluster(description);
    return fill(pods, (shape) => cluster.allocate(shape, { strategy }))[0];
  });
  expect(tight).toBeGreaterThanOrEqual(first);
}, 300_000);
