import type { Attempt } from '../model/attempt.ts';
import { AllotError, messageOf, type Place } from '../model/errors.ts';
import { masked, secretsOf } from '../model/secrets.ts';
import { formatDuration } from '../model/units.ts';
import { type Clock, systemClock } from '../lib/clock.ts';
import type { MaybePromise } from '../lib/maybe-promise.ts';

/** How long a plugin may take, in real time, and the clock that should not move meanwhile. */
export interface Deadline {
  readonly timeout: number;
  readonly clock: Clock;
  /** For each answer that is awaited, the way to stop waiting. */
  readonly pending?: Set<() => void>;
}

/**
 * Runs a plugin's code. Whatever it throws, and a promise that outlasts the deadline, becomes an
 * error that names the plugin and the hook.
 */
export function guard<In>(
  call: (input: In) => unknown,
  input: In,
  place: Place,
  deadline?: Deadline,
): MaybePromise<unknown> {
  let result: unknown;
  try {
    result = call(input);
  } catch (thrown) {
    throw stamped(thrown, input, place);
  }
  if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return result;

  const failed = (thrown: unknown): Promise<never> => Promise.reject(stamped(thrown, input, place));
  if (!deadline) return Promise.resolve(result).catch(failed);

  const { timeout, clock, pending } = deadline;
  let stopTimer: () => void;
  let giveUp: () => void;
  const answer = new Promise((resolve, reject) => {
    const late = (): void =>
      reject(new Error(`timed out: no answer within ${formatDuration(timeout)}.`));
    stopTimer = systemClock.after(timeout, late);
    giveUp = () => reject(new Error('the host closed before it answered.'));
    pending?.add(giveUp);
    (result as PromiseLike<unknown>).then(resolve, reject);
  })
    .catch(failed)
    .finally(() => {
      stopTimer();
      pending?.delete(giveUp);
    });
  clock.pauseFor?.(answer);
  return answer;
}

function stamped(thrown: unknown, input: unknown, place: Place): AllotError {
  const given = input as Partial<Attempt> & { attempt?: Attempt };
  const message = masked(messageOf(thrown), secretsOf(given.attempt ?? given));
  const mutated =
    thrown instanceof TypeError && /read.?only|not extensible|Cannot delete/.test(message);
  const fix = mutated ? ". A hook's input is read-only: return what should change." : '';
  return new AllotError('plugin-failed', message + fix, place, { cause: thrown });
}
