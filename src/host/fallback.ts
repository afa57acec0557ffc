// A policy never loses a task by the size that it chose: the task first gets an attempt at its own request.
import type { Attempt, Decision } from '../model/attempt.ts';
import type { CausePatterns } from '../model/causes.ts';
import type { Cause, ParsedOutcome } from '../model/outcome.ts';
import { isOfResource, isReduced, lowers, shortfalls, signIn } from '../model/reductions.ts';
import { isBinding, ownRequestOf } from '../plugin/fallback.ts';
import type { Hooks } from '../plugin/hooks.ts';

/** Stands in a record for the plugin that decided. */
export const FALLBACK = 'fallback';

const NOT_FROM_SIZE: readonly Cause[] = ['cancelled', 'preempted', 'node-failure', 'invalid'];

/** What a reduced or capped attempt ran out of, if it shows a sign of that although it exited 0. */
export function hiddenShortage(
  attempt: Attempt,
  outcome: ParsedOutcome,
  { hooks, causes }: { readonly hooks: Hooks; readonly causes: CausePatterns },
): Cause | undefined {
  if (!outcome.message) return undefined;
  const isCapped = attempt.reasons.some(
    (one) =>
      one.field === 'memory' &&
      one.from &&
      lowers(one) &&
      hooks.sizerNamed(one.plugin).enforce === 'post',
  );
  const own = ownRequestOf(attempt, (name) => hooks.sizerNamed(name));
  return isCapped || isReduced(attempt.resources, own) ? signIn(outcome, causes)?.cause : undefined;
}

/** The retry at the task's own request that is due after this failure, if one is. */
export function fallbackAfter(
  attempt: Attempt,
  { cause, isHidden }: { readonly cause: Cause; readonly isHidden: boolean },
  policy: Decision,
  hooks: Hooks,
): Decision | undefined {
  const retry = (why: string): Decision => ({
    action: 'retry',
    reason: policy.reason && !isHidden ? `${policy.reason}; ${why}` : why,
  });
  const { resources, failures } = attempt;
  const own = ownRequestOf(attempt, (name) => hooks.sizerNamed(name));
  const isDue = isReduced(resources, own) && !failures.some(({ fellBack }) => fellBack);
  if (isHidden && isDue) return retry('it exited 0, but ran short with less than it declares');
  if (policy.action === 'retry' || NOT_FROM_SIZE.includes(cause)) return undefined;
  if (isDue && shortfalls(resources, own).length > 0) return retry('it had less than it declares');
  const isRefusedRaise =
    cause === 'submit-error' &&
    !failures.some((one) => one.fellBack && one.cause === cause) &&
    attempt.reasons.some(
      (one) => isOfResource(one) && one.from && !isBinding(hooks.sizerNamed(one.plugin)),
    );
  if (isRefusedRaise) return retry('it was refused with more than it declares');
  // A policy that adds cpus after each failure has tried the task's own request already.
  const hasHadOwn = failures.some(
    (one) => !NOT_FROM_SIZE.includes(one.cause) && !isReduced(one.resources, own),
  );
  return isDue && !hasHadOwn
    ? retry('it had less memory for each cpu than it declares')
    : undefined;
}
