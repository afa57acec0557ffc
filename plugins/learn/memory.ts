// The memory that an attempt asks for.
import { type Attempt, capped, type Failure, formatSize, MB } from 'allot';
import { GROWTH, nextRequest, type Stakes } from './ladder.ts';
import type { Peaks } from './peaks.ts';

/** An amount for a patch, and why. */
export interface Choice {
  readonly amount: number;
  readonly reason: string;
}

/** Undefined while nothing is known of the process. */
export function memoryFor(
  { task, taskId, failures }: Attempt,
  peaks: Peaks,
  stakes: Stakes,
  { min, max }: { readonly min: number; readonly max: number },
): Choice | undefined {
  const { declared } = stakes;
  let failed = peaks.tooLittleFor(taskId);
  for (const failure of failures) failed = Math.max(failed, ranOutAt(failure));
  const evidence = peaks.evidenceFor(taskId, peaks.hasInputs ? task.inputSize : undefined);
  if (!evidence && !failed) return undefined;

  let learned = GROWTH * failed;
  if (evidence && failed) learned = nextRequest(evidence.forecast, stakes, failed);
  else if (evidence) learned = peaks.firstRequest(evidence, stakes);
  // A tool that is short of memory may just exit with an error, so that retry gets no less.
  const isDoubted = failures.some(({ cause }) => cause === 'error');
  const least = isDoubted && declared ? declared : Math.min(min, declared ?? min);
  const wanted = Math.max(learned === declared ? learned : roundedUp(learned), least);
  const amount = capped(wanted, max, declared);
  if (!failed && amount === wanted) return { amount, reason: evidence!.reason };
  const reasons = [
    failed && `out-of-memory at ${formatSize(failed)}`,
    evidence?.reason,
    amount < wanted && `the cap is ${formatSize(amount)}`,
  ];
  return { amount, reason: reasons.filter(Boolean).join('; ') };
}

/** To whole MB, and large amounts by under 0.2%: the host fits each distinct request afresh. */
function roundedUp(bytes: number): number {
  const step = Math.max(MB, 2 ** (Math.floor(Math.log2(bytes)) - 9));
  return Math.ceil(bytes / step) * step;
}

/** How much memory proved too little; 0 for any other failure. */
export function ranOutAt({ cause, resources, usage }: Failure): number {
  return cause === 'out-of-memory' ? (resources.memory ?? usage?.peakRss ?? 0) : 0;
}
