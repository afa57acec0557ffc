// Compares the sage and tower plugins with the Nextflow configs that they came from.
// Usage: node scripts/nextflow/profiles.js CONFIGS ARTIST, where those are checkouts of
// nf-core/configs and of Sage-Bionetworks-Workflows/nf-artist at commit c587867.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import nextflow from 'allot/plugins/nextflow';
import sage from 'allot/plugins/sage';
import tower from 'allot/plugins/tower';
import { simulate } from 'allot/testing';
import { createRandom } from '../../test/support/random.js';

const EXITS = [1, 104, 134, 137, 139, 143, 247];
const SEQUENCES = 200;

async function attemptsOf(plugin, tasks) {
  return (await simulate(tasks, { plugins: [plugin] })).map(({ attempts }) =>
    attempts.map(({ cpus, memory, time, errorAction }) => [cpus, memory, time, errorAction]),
  );
}

async function compare(title, config, plugin) {
  const { pick } = createRandom(1);
  const tasks = [[], ...plugin.labels.map((label) => [label])].flatMap((labels) =>
    Array.from({ length: SEQUENCES }, () => ({
      name: 'task',
      labels,
      outcomes: Array.from({ length: 6 }, () => pick(EXITS)),
    })),
  );
  const [theirs, ours] = [await attemptsOf(config, tasks), await attemptsOf(plugin, tasks)];
  const differing = tasks.filter((_, i) => !isDeepStrictEqual(theirs[i], ours[i]));
  const labels = [...new Set(differing.map(({ labels }) => labels[0] ?? 'no label'))];
  console.log(`${title}: ${differing.length} of ${tasks.length} sequences differ.`, ...labels);
  return differing.length;
}

const [configs, artist] = process.argv.slice(2);
const sageConfig = nextflow({ config: join(configs, 'conf/sage.config') });
const towerConfig = nextflow({ config: join(artist, 'nextflow.config'), profiles: 'tower' });
const beforeReview = tower({
  table: { default: { maxCpus: 1e6 }, process_medium: { retries: 3 } },
});

await compare('tower', towerConfig, tower());
const differences =
  (await compare("tower without its review's two changes", towerConfig, beforeReview)) +
  (await compare('sage', sageConfig, sage()));
process.exitCode = differences > 0 ? 1 : 0;
