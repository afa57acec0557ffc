import { z } from 'zod';
import { invalid, messageOf } from './errors.ts';
import { type Cause, CAUSES, type ParsedOutcome } from './outcome.ts';
import { listOf, reading, word } from './schema.ts';

function patternOf(given: string | RegExp): RegExp {
  try {
    return new RegExp(given);
  } catch (error) {
    throw invalid(`${messageOf(error)}.`);
  }
}

/** For each cause, regular expressions that tell it from a failure's `message`. */
export const causesSchema = z.partialRecord(
  z.enum(CAUSES),
  listOf(z.union([word, z.instanceof(RegExp)]).transform(reading(patternOf))),
);

export type CausePatterns = z.output<typeof causesSchema>;

const DEFAULTS: CausePatterns = {
  'out-of-gpu-memory': [
    /CUDA out of memory|CUDA error: out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation/,
  ],
  'out-of-memory': [/java\.lang\.OutOfMemoryError: (Java heap space|GC overhead limit exceeded)/],
  'out-of-disk': [/No space left on device|Disk quota exceeded/i],
};

/** Slurm's warning signal, SIGUSR2, and the kernel's SIGKILL, as a shell reports them. */
const EXIT_TIMEOUT = 140;
const EXIT_KILLED = 137;

/** Why an outcome is a failure; undefined if it is not one. */
export function causeOf(
  outcome: ParsedOutcome,
  ranOutOfTime: boolean,
  patterns: CausePatterns,
): Cause | undefined {
  const { cause, exitCode, signal, message = '' } = outcome;
  if (cause || !(exitCode || signal)) return cause;
  if (ranOutOfTime || exitCode === EXIT_TIMEOUT) return 'timeout';
  if (exitCode === EXIT_KILLED || signal === 'SIGKILL') return 'out-of-memory';
  const found = [patterns, DEFAULTS]
    .flatMap((table) => Object.entries(table))
    .find(([, list]) => list.some((pattern) => message.search(pattern) >= 0));
  return (found?.[0] as Cause | undefined) ?? 'error';
}
