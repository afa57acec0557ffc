// The kinds of config that advice is written as.
import { allotConfig, nextflowConfig } from './configs.ts';
import { replayedAdvice } from './replayed.ts';
import { slurmAdvice, slurmLines } from './slurm.ts';
import { snakemakeProfile } from './snakemake.ts';

const REPLACES =
  'It replaces your error strategy, so that a lowered task that fails is retried with more.';

/** `onRetries` tells the user what follows a failure under it. */
export const FORMATS = {
  nextflow: { advise: replayedAdvice, write: nextflowConfig, onRetries: REPLACES },
  allot: { advise: replayedAdvice, write: allotConfig, onRetries: REPLACES },
  slurm: {
    advise: slurmAdvice,
    write: slurmLines,
    onRetries: 'Slurm does not retry with more, so a job that outgrows these amounts fails.',
  },
  snakemake: {
    advise: replayedAdvice,
    write: snakemakeProfile,
    onRetries: 'It sets retries, so that a lowered job that fails is run again with more.',
  },
};

export type Format = keyof typeof FORMATS;
