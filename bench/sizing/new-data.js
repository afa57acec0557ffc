// What `learn` costs on a first run, and on samples that its history has not seen.
import { GB } from 'allot';
import learn, { toolTableOf } from 'allot/plugins/learn';
import { replay } from '../../dist/src/analysis/replay/replay.js';
import { createRandom } from '../../test/support/random.js';
import { recordsBySet, runNamed } from './public-runs.js';
import { traceOf } from './workloads.js';

/** As in Nextflow, with its default `queueSize`. */
const AS_LIVE = { prices: { cpu: 0.04, memory: 0.005 }, slots: 100, minMemory: GB };

export const FIRST_RUNS = [
  'seqera_rnaseq_again',
  'ichnos_rnaseq_run1',
  'sarek_genome_c',
  'sarek_exome',
  'seqera_sarek',
  'seqera_methylseq',
  'ichnos_chipseq',
  'nanoseq',
];

/** A history, and then a run on other samples. */
export const PAIRS = [
  ['sarek_genome_a', 'sarek_genome_b'],
  ['sarek_genome_b', 'sarek_genome_c'],
  ['ichnos_rnaseq_run1', 'seqera_rnaseq_again'],
  ['seqera_rnaseq_again', 'ichnos_rnaseq_run1'],
  ['sarek_genome_c', 'sarek_exome'],
  ['sarek_exome', 'sarek_genome_c'],
  ['rnaseq_trial', 'seqera_rnaseq_again'],
  ['sarek_trial', 'seqera_sarek'],
];

/** For each of `learn`'s options, its cost and time against the pipeline's own requests, and its failures in 100 tasks. */
export async function figuresOn(trace, past, ...options) {
  const history = past?.records.toSorted((a, b) => a.complete - b.complete);
  const policies = options.map((one) => ({ name: 'learn', plugins: [learn(one)], history }));
  const { baseline, policies: results } = await replay(trace, { policies, ...AS_LIVE });
  return results.map(({ total, finish }) => ({
    cost: total.cost.reserved / baseline.total.cost.reserved,
    memory: total.memory.reserved / baseline.total.memory.reserved,
    failures: (100 * total.failedAttempts) / total.tasks,
    time: finish.time / baseline.finish.time,
    lost: total.lostTasks,
  }));
}

/** The same for a public run, with a table of tools that leaves out every run on its samples. */
export async function figuresOf(name, historyName, ...options) {
  const table = { publicTools: false, tools: toolTableOf(await recordsBySet(name)) };
  const past = historyName && (await runNamed(historyName));
  return figuresOn(await runNamed(name), past, ...options.map((one) => ({ ...table, ...one })));
}

/** Geometric means, and a plain one of failures. */
export function together(all) {
  const mean = (of) => all.reduce((sum, one) => sum + of(one), 0) / all.length;
  const geometric = (key) => Math.exp(mean((one) => Math.log(one[key])));
  return {
    cost: geometric('cost'),
    memory: geometric('memory'),
    failures: mean((one) => one.failures),
    time: geometric('time'),
    lost: all.reduce((sum, { lost }) => sum + lost, 0),
  };
}

/** The GB that a task needs, by the GB of its input. */
const GROWTHS = [(x) => 2 + 3 * x, (x) => 4 + 0.1 * x * x, (x) => 8 * Math.sqrt(x), () => 5];

/** Batches whose inputs are 3 to 10 times any in their history. The pipeline's request is enough for all. */
export async function onLargerInputs() {
  const { between } = createRandom(7);
  const batch = (count, least, most, need) => {
    const rows = Array.from({ length: count }, (_, i) => {
      const input = least + ((most - least) * between(0, 1000)) / 1000;
      const peak = (need(input) * between(970, 1030)) / 1000;
      const amounts = [128 * GB, 0, input * 1.8e6, 700, peak * GB, input * GB].map(Math.round);
      return `P,${least}-${i},COMPLETED,8,${amounts.join(',')}\n`;
    });
    const header = 'process,tag,status,cpus,memory,submit,realtime,%cpu,peak_rss,input_size\n';
    return traceOf(header + rows.join(''));
  };
  const all = [];
  for (const need of GROWTHS)
    for (const seen of [6, 96])
      all.push(
        ...(await figuresOn(await batch(200, 9, 30, need), await batch(seen, 1, 3, need), {})),
      );
  return together(all);
}
