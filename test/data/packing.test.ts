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
