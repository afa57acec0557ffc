import { join } from 'node:path';
import learn from 'allot/plugins/learn';
import { replay } from '../../dist/src/analysis/replay/replay.js';
import { loadTraces } from '../../dist/src/history/traces.js';
import { DATA } from './workloads.js';

const PRICES = { cpu: 0.04, memory: 0.005 };
const runOf = (name) => loadTraces([join(DATA, `../../histories/${name}.json`)], console.error);

/** The second run of rnaseq under `learn`, with the first as its history or with none. */
export async function rnaseqUnder(options, hasHistory = true) {
  const [first, second] = [await runOf('seqera_rnaseq'), await runOf('seqera_rnaseq_again')];
  const history = hasHistory ? first.records.toSorted((a, b) => a.complete - b.complete) : [];
  const policies = [{ name: 'learn', plugins: [learn(options)], history }];
  const result = await replay(second, { policies, prices: PRICES });
  const { cost, failedAttempts, tasks, lostTasks } = result.policies[0].total;
  return {
    cost: cost.reserved / result.baseline.total.cost.reserved,
    failures: (100 * failedAttempts) / tasks,
    lostTasks,
  };
}
