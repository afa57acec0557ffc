// A policy never loses a task by the size that it chose: the task first gets an attempt at its own request.
import type { Attempt, Decision } from '../model/attempt.ts';
import type { CausePatterns } from '../model/causes.ts';
import type { Cause, ParsedOutcome } from '../model/outcome.ts';
import { isOfResource, lowers, signIn } from '../model/reductions.ts';
import type { Resources } from '../model/resources.ts';
import { isBinding, reduces } from '../plugin/fallback.ts';
import type { Hooks } from '../plugin/hooks.ts';

/** Stands in a record for the plugin that decided. */
export const FALLBACK = 'fallback';

const NOT_FROM_SIZE: readonly Cause[] = ['cancelled', 'preempted', 'node-failure'];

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
  return isCapped || isReduced(attempt, hooks) ? signIn(outcome, causes)?.cause : undefined;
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
  if (isHidden && isReduced(attempt, hooks))
    return retry('it exited 0, but ran short with less than it declares');
  if (policy.action === 'retry' || NOT_FROM_SIZE.includes(cause)) return undefined;
  if (isReduced(attempt, hooks)) return retry('it had less than it declares');
  const isRefusedRaise =
    cause === 'submit-error' &&
    !attempt.failures.some((one) => one.fellBack && one.cause === cause) &&
    attempt.reasons.some(
      (one) => isOfResource(one) && one.from && !isBinding(hooks.sizerNamed(one.plugin)),
    );
  return isRefusedRaise ? retry('it was refused with more than it declares') : undefined;
}

/** Where a cap has since lowered the amount further, the task would have had no more without the policy. */
function isReduced({ reasons, resources, failures }: Attempt, hooks: Hooks): boolean {
  if (failures.some(({ fellBack }) => fellBack)) return false;
  return reasons.some(
    (reason, at) =>
      reduces(reason, hooks.sizerNamed(reason.plugin)) &&
      lowers(reason, resources[reason.field as keyof Resources]) &&
      !reasons
        .slice(at + 1)
        .some(
          (later) =>
            later.field === reason.field &&
            lowers(later) &&
            isBinding(hooks.sizerNamed(later.plugin)),
        ),
  );
}
