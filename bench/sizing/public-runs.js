// The public runs of nf-core pipelines that the table of tools is made from. All are under the MIT licence.
import { join, resolve } from 'node:path';
import { loadTraces } from '../../dist/src/history/traces.js';

export const SHARED = resolve(
  process.env.ALLOT_TEST_DATA ?? join(import.meta.dirname, '../../../shared/data'),
);

/** The runs in one list share their samples. */
export const SAMPLE_SETS = [
  ['histories/seqera_rnaseq.json', 'histories/seqera_rnaseq_again.json'],
  ['traces/large/ichnos_rnaseq_run1.csv', 'traces/large/ichnos_rnaseq_run2.csv'],
  ['runs/sarek_genome_a.tsv', 'runs/sarek_genome_b.tsv', 'runs/sarek_genome_c.tsv'],
  ['runs/sarek_exome.tsv'],
  ['histories/seqera_sarek.json'],
  ['histories/seqera_methylseq.json'],
  ['traces/large/ichnos_chipseq.csv'],
  ['runs/nanoseq.tsv'],
];
const TRIALS = ['runs/rnaseq_trial.tsv', 'runs/sarek_trial.tsv'];

const isNamed = (file, name) => file.includes(`/${name}.`);
const loaded = new Map();

function load(file) {
  if (!loaded.has(file))
    loaded.set(
      file,
      loadTraces([join(SHARED, file)], () => {}),
    );
  return loaded.get(file);
}

export const runNamed = (name) =>
  load([...SAMPLE_SETS.flat(), ...TRIALS].find((file) => isNamed(file, name)));

/** The records of each set of samples, but for the set of the run that is named. */
export function recordsBySet(without) {
  const sets = SAMPLE_SETS.filter((files) => !files.some((file) => isNamed(file, without)));
  return Promise.all(
    sets.map(async (files) => (await Promise.all(files.map(load))).flatMap((run) => run.records)),
  );
}
