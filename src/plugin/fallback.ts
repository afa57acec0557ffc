// Which of a plugin's changes are reductions, and how they are undone once a task has fallen back.
import { defined, frozen } from '../lib/plain.ts';
import type { Attempt, Reason } from '../model/attempt.ts';
import { isOfResource, lowers } from '../model/reductions.ts';
import type { Resources } from '../model/resources.ts';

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
function isChoice({ from }: Reason, sizer: Sizer): boolean {
  return !isBinding(sizer) && (from !== undefined || sizer.amounts === 'guessed');
}

/** What an attempt would have had if no plugin had made a choice. Caps still hold. */
export function ownRequestOf(
  { reasons, resources }: Attempt,
  sizerNamed: (plugin: string) => Sizer,
): Resources {
  const changes = reasons.filter(isOfResource);
  const own: Record<string, unknown> = { ...resources };
  for (const { field, from } of changes.toReversed()) own[field] = from;
  // A plugin that gives a task its first memory has chosen that for the cpus that the task then has.
  const giver = changes.find(({ field, from }) => field === 'memory' && !from)?.plugin;
  const givenAt = changes.findLastIndex(({ plugin }) => plugin === giver);
  for (const [at, change] of changes.entries()) {
    const sizer = sizerNamed(change.plugin);
    const isCap = sizer.enforce === 'post' && lowers(change);
    const isOwn =
      !isChoice(change, sizer) || (change.field === 'cpus' && at <= givenAt && !lowers(change));
    if (isCap ? lowers({ ...change, from: own[change.field] }) : isOwn)
      own[change.field] = change.to;
  }
  return own;
}

/** `after` is `before` with one plugin's patch. What the task has fallen back from is taken out again. */
export function withoutReductions(before: Attempt, after: Attempt, sizer: Sizer): Attempt {
  const failure = before.failures.findLast(({ fellBack }) => fellBack);
  if (!failure || isBinding(sizer)) return after;
  const wasRefused = failure.cause === 'submit-error';
  const { cpus, memory } = before.resources;
  const hadMoreCpus = memory !== undefined && failure.resources.cpus! > cpus!;
  const undone = after.reasons
    .slice(before.reasons.length)
    .filter((one) => isOfResource(one) && isChoice(one, sizer))
    .filter(
      (one) => lowers(one) || (wasRefused && one.from) || (hadMoreCpus && one.field === 'cpus'),
    );
  if (undone.length === 0) return after;
  const restored = Object.fromEntries(undone.map(({ field, from }) => [field, from]));
  return Object.freeze({
    ...after,
    resources: frozen(defined({ ...after.resources, ...restored })),
    reasons: Object.freeze(after.reasons.filter((one) => !undone.includes(one))),
  });
}
