// The kinds of config that advice is written as.
import { withOwnRequests } from '../../history/own-requests.ts';
import { allotConfig, nextflowConfig } from './configs.ts';
import { replayedAdvice } from './replayed.ts';
import { slurmAdvice, slurmLines } from './slurm.ts';
import { snakemakeProfile } from './snakemake.ts';

const REPLACES =
  'It replaces your error strategy, so that a lowered task that fails is retried with more.';

/** Advice takes the place of the pipeline's requests, so it starts from those, and not from a policy's. */
function onOwnRequests(advise: typeof replayedAdvice): typeof replayedAdvice {
  return (trace, options) => advise(withOwnRequests(trace), options);
}

/** `onRetries` tells the user what follows a failure under it. */
export const FORMATS = {
  nextflow: { advise: onOwnRequests(replayedAdvice), write: nextflowConfig, onRetries: REPLACES },
  allot: { advise: onOwnRequests(replayedAdvice), write: allotConfig, onRetries: REPLACES },
  slurm: {
    advise: onOwnRequests(slurmAdvice),
    write: slurmLines,
    onRetries: 'Slurm does not retry with more, so a job that outgrows these amounts fails.',
  },
  snakemake: {
    advise: onOwnRequests(replayedAdvice),
    write: snakemakeProfile,
    onRetries: 'It sets retries, so that a lowered job that fails is run again with more.',
  },
};

export type Format = keyof typeof FORMATS;
