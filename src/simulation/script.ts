// What happens to each attempt of a simulated task: scripted outcomes, or a true need.
import { z } from 'zod';
import { keyed } from '../lib/keyed.ts';
import type { Lease } from '../host/lease.ts';
import { SHORTAGES } from '../plugin/shortages.ts';
import type { Attempt } from '../model/attempt.ts';
import { CAUSES, outcomeSchema, type ParsedOutcome, withFailureStated } from '../model/outcome.ts';
import { defined } from '../lib/plain.ts';
import { about, duration, parse, size } from '../model/schema.ts';

const WORDS = ['success', ...CAUSES] as const;

export const scriptedSchema = z
  .union([z.int().min(0), z.enum(WORDS), outcomeSchema], {
    error: `must be an exit code, or one of ${WORDS.join(', ')}.`,
  })
  .transform((given): ParsedOutcome => {
    if (typeof given === 'object') return withFailureStated(given) as ParsedOutcome;
    return typeof given === 'number'
      ? { exitCode: given }
      : given === 'success'
        ? { exitCode: 0 }
        : { cause: given };
  });

/** Says, as an attempt starts, how it will end. Nothing is a success. */
type OutcomeFunction = (
  attempt: Attempt,
  lease: Lease,
) => z.input<typeof scriptedSchema> | undefined | void;

export const scriptSchema = z.object({
  /** For each attempt in turn: an exit code, a cause, `'success'` or a whole outcome. The last repeats. Or a function that gives one. */
  outcomes: z
    .union(
      [z.array(scriptedSchema), z.custom<OutcomeFunction>((given) => typeof given === 'function')],
      { error: 'must be a list, or a function of the attempt and its lease.' },
    )
    .default([]),
  /** What the task really takes. An attempt with less of something fails for lack of it. */
  needs: z
    .strictObject({
      ...keyed(
        SHORTAGES.map(({ name }) => name),
        () => size,
      ),
      time: duration,
    })
    .partial()
    .default({}),
  /** When it is submitted, after the start. */
  at: duration.default(0),
});

export type Script = z.output<typeof scriptSchema>;

const DEFAULT_RUNTIME = 60_000;

/** The outcome of an attempt, with how long it runs as `usage.realtime`. */
export function scriptedOutcome({ outcomes, needs }: Script, lease: Lease): ParsedOutcome {
  const { number, resources } = lease.attempt;
  const scripted =
    typeof outcomes === 'function'
      ? parse(scriptedSchema, outcomes(lease.attempt, lease) ?? {}, about('outcomes'))
      : (outcomes[number - 1] ?? outcomes.at(-1) ?? {});
  const share = Math.min(1, resources.accelerator?.count || 1);
  const lacking = SHORTAGES.find(
    ({ name, amountIn }) =>
      (needs[name] ?? 0) >
      (amountIn(resources) ?? Infinity) * (name === 'acceleratorMemory' ? share : 1),
  );
  const failsAnyway = scripted.exitCode || scripted.signal || scripted.cause;
  const outcome = failsAnyway || !lacking ? scripted : { cause: lacking.cause };

  const limit = resources.time ?? Infinity;
  // An attempt that reached its limit would be taken for a timeout.
  const shortOfLimit = Math.min(
    needs.time ?? DEFAULT_RUNTIME,
    failsAnyway || !needs.time ? limit - 1 : limit,
  );
  const realtime = outcome.cause === 'timeout' ? (resources.time ?? shortOfLimit) : shortOfLimit;
  const peakRss = needs.memory && Math.min(needs.memory, resources.memory ?? Infinity);
  const exitCode = outcome.exitCode ?? (outcome.cause === 'out-of-memory' ? 137 : undefined);
  return defined({ ...outcome, exitCode, usage: defined({ realtime, peakRss, ...outcome.usage }) });
}
