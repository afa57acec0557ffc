// The kinds of config that advice is written as.
import type { Trace } from '../../history/readers/read.ts';
import type { Advice } from './advise.ts';
import { allotConfig, nextflowConfig } from './configs.ts';
import { slurmLines } from './slurm.ts';
import { snakemakeProfile } from './snakemake.ts';

const REPLACES =
  'It replaces your error strategy, so that a lowered task that fails is retried with more.';

/** `onRetries` tells the user what follows a failure under it. */
export const FORMATS = {
  nextflow: { write: nextflowConfig, onRetries: REPLACES },
  allot: { write: allotConfig, onRetries: REPLACES },
  slurm: {
    write: slurmLines,
    onRetries: 'Slurm does not retry with more, so a job that outgrows these amounts fails.',
  },
  snakemake: {
    write: snakemakeProfile,
    onRetries: 'It sets retries, so that a lowered job that fails is run again with more.',
  },
} satisfies Record<string, { write: (all: readonly Advice[]) => string; onRetries: string }>;

export type Format = keyof typeof FORMATS;

/** That of the program which wrote a history, where its kind tells. */
export function formatOf({ source }: Trace): Format | undefined {
  return source === 'sacct' ? 'slurm' : source === 'snakemake' ? source : undefined;
}
