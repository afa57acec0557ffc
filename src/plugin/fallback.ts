// Which of a plugin's changes are reductions, and how they are undone once a task has fallen back.
import { defined, frozen } from '../lib/plain.ts';
import type { Attempt, Reason } from '../model/attempt.ts';
import { isOfResource, lowers } from '../model/reductions.ts';

/** What a plugin's amounts are to a task's declaration. `Plugin.amounts` describes them. */
export type Amounts = 'stated' | 'guessed';

/** As far as its `beforeSubmit` goes, a plugin. */
export interface Sizer {
  readonly enforce?: 'pre' | 'post';
  readonly amounts?: Amounts;
}

/** A task never falls back from a cap, or from what stands for its own declaration. */
export function isBinding({ enforce, amounts }: Sizer): boolean {
  return enforce === 'post' || amounts === 'stated';
}

/** Where a task has no amount, the first that a plugin gives is its request, unless that is a guess. */
export function reduces(reason: Reason, sizer: Sizer): boolean {
  const hadAmount = reason.from !== undefined || sizer.amounts === 'guessed';
  return hadAmount && !isBinding(sizer) && lowers(reason);
}

/** `after` is `before` with one plugin's patch. What the task has fallen back from is taken out again. */
export function withoutReductions(before: Attempt, after: Attempt, sizer: Sizer): Attempt {
  const failure = before.failures.findLast(({ fellBack }) => fellBack);
  if (!failure || isBinding(sizer)) return after;
  const wasRefused = failure.cause === 'submit-error';
  const undone = after.reasons
    .slice(before.reasons.length)
    .filter((one) => reduces(one, sizer) || (wasRefused && isOfResource(one) && one.from));
  if (undone.length === 0) return after;
  const restored = Object.fromEntries(undone.map(({ field, from }) => [field, from]));
  return Object.freeze({
    ...after,
    resources: frozen(defined({ ...after.resources, ...restored })),
    reasons: Object.freeze(after.reasons.filter((one) => !undone.includes(one))),
  });
}
