// The cpus and the time limit that an attempt asks for.
import { type Attempt, formatDuration } from 'allot';
import type { Choice } from './memory.ts';
import type { Runs } from './runs.ts';

/** A task that has timed out so often is more likely stuck than slow, and gets no more. */
const MOST_TIMEOUTS = 3;

export function cpusFor(attempt: Attempt, runs: Runs): Choice | undefined {
  if (isInDoubt(attempt)) return undefined;
  const amount = runs.cpusFor(attempt.resources.cpus ?? 1);
  return amount === undefined ? undefined : { amount, reason: `from ${countOf(runs)}` };
}

export function timeFor(attempt: Attempt, cpus: number, runs: Runs): Choice | undefined {
  const declared = attempt.resources.time;
  const limits = attempt.failures.flatMap(({ cause, resources }) =>
    cause === 'timeout' ? (resources.time ?? []) : [],
  );
  const last = limits.at(-1);
  if (last) {
    const grown = limits.length > MOST_TIMEOUTS ? last : (declared ? 2 : 4) * last;
    const amount = declared && last < declared ? declared : grown;
    return { amount, reason: `timeout at ${formatDuration(last)}` };
  }
  if (runs.count === 0 || isInDoubt(attempt)) return undefined;
  const longest = runs.longestOn(cpus);
  // The declared limit is passed only where a task would not have ended within it.
  const most = declared && longest <= declared ? declared : Math.ceil(1.5 * longest);
  const amount = Math.min(runs.limitOn(cpus), declared ? most : Infinity);
  return { amount, reason: `from ${countOf(runs)}, longest ${formatDuration(longest)}` };
}

/** A timeout or a plain error may be the doing of a lowered request. */
function isInDoubt({ failures }: Attempt): boolean {
  return failures.some(({ cause }) => cause === 'timeout' || cause === 'error');
}

function countOf({ count }: Runs): string {
  return count === 1 ? '1 task' : `${count} tasks`;
}
