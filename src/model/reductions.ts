// Whether an attempt was given less than it would have had without a policy, and whether it ran out.
import type { Reason } from './attempt.ts';
import { type CausePatterns, evidenceIn } from './causes.ts';
import { ALL_DIMENSIONS, DIMENSIONS, RESOURCE_FIELDS } from './dimensions.ts';
import type { Cause, ParsedOutcome } from './outcome.ts';
import type { Resources } from './resources.ts';

export function amountOf(resources: Resources, field: keyof Resources): number {
  const { amountIn, isUnlimitedIfUnset } = DIMENSIONS[field];
  return amountIn(resources) ?? (isUnlimitedIfUnset ? Infinity : 0);
}

/** The amounts of which `given` has less than `request`. */
export function shortfalls(given: Resources, request: Resources): (keyof Resources)[] {
  return RESOURCE_FIELDS.filter((field) => amountOf(given, field) < amountOf(request, field));
}

/** More threads in the same memory can run out of it too. */
export function isReduced(given: Resources, request: Resources): boolean {
  const perCpu = ({ memory = Infinity, cpus = 1 }: Resources): number => memory / cpus;
  return shortfalls(given, request).length > 0 || perCpu(given) < perCpu(request);
}

export function isOfResource({ field }: Reason): boolean {
  return RESOURCE_FIELDS.some((one) => one === field);
}

/** Whether a change left less of a resource, as a limit does where there was none. */
export function lowers(reason: Reason): boolean {
  if (!isOfResource(reason)) return false;
  const field = reason.field as keyof Resources;
  return amountOf({ [field]: reason.to }, field) < amountOf({ [field]: reason.from }, field);
}

/** The resource that a failure of this cause ran out of. */
export function shortOf(cause: Cause | undefined): keyof Resources | undefined {
  return cause && ALL_DIMENSIONS.find((dimension) => dimension.cause === cause)?.field;
}

/** A sign that an attempt ran out of something, whatever its exit code. */
export function signIn(
  outcome: ParsedOutcome,
  own: CausePatterns,
): { cause: Cause; message: string } | undefined {
  const { message = '', output = '' } = outcome;
  const shortages = Object.entries(own).filter(([cause]) => shortOf(cause as Cause));
  const { cause, lines } = outcome.cause
    ? { cause: outcome.cause, lines: [message] }
    : (evidenceIn(`${message}\n${output}`, Object.fromEntries(shortages)) ?? {});
  if (!cause || !shortOf(cause)) return undefined;
  return { cause, message: ['It exited 0, with a sign of having run out:', ...lines!].join('\n') };
}
