// One round of `beforeAcquire`: what the plugins answer, and what they have reserved.
import { z } from 'zod';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';
import type { Attempt } from '../model/attempt.ts';
import type { AllotError, Place } from '../model/errors.ts';
import { duration } from '../model/schema.ts';
import type { Release, Reservation } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { rejectionSchema, throwIfRejected } from './rejection.ts';

/** A plugin's "not yet": for how many milliseconds, and why. */
export interface Deferred {
  readonly delay: number;
  readonly reason: string;
}

/** What an admission needs of its host. */
export interface Admitter {
  readonly deadline: Deadline;
  /** Takes work that no caller waits for. The host does not close before it is done. */
  inBackground(errors: MaybePromise<AllotError[]>): void;
}

export const answerSchema = z
  .strictObject({
    defer: duration.optional(),
    reason: z.string().optional(),
    ...rejectionSchema.shape,
    release: z.custom((given) => typeof given === 'function', 'must be a function.').optional(),
  })
  .refine(({ defer, reject, release }) => (defer ?? reject ?? release) !== undefined, {
    error: 'needs defer, reject or release. To let the attempt go, return nothing.',
  });

const NOT_STARTED: Release = Object.freeze({ started: false });
const CALLED_OFF: Deferred = { delay: 0, reason: 'called off' };

export class Admission {
  readonly attempt: Attempt;
  readonly #host: Admitter;
  #reserved: { readonly reservation: Reservation; readonly place: Place }[] = [];
  #isOver = false;
  /** Set while a plugin has yet to answer. */
  #answering?: Promise<unknown>;
  #released?: MaybePromise<unknown>;
  #onReleased?: ((released: unknown) => void)[];

  constructor(attempt: Attempt, host: Admitter) {
    this.attempt = attempt;
    this.#host = host;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** A plugin may yet reserve something for an attempt that is cancelled, so the host waits for the answer. */
  waitFor<Answer>(answer: MaybePromise<Answer>): MaybePromise<Answer> {
    if (!(answer instanceof Promise)) return answer;
    const onAnswer = (): AllotError[] => ((this.#answering = undefined), []);
    this.#host.inBackground((this.#answering = answer.then(onAnswer, onAnswer)));
    return answer;
  }

  /** Ends the round, and settles once every plugin has answered and has had back what it reserved. */
  finish(): MaybePromise<unknown> {
    void this.release();
    return andThen(this.#answering, () => this.#released);
  }

  /** Calls one plugin's hook. What that reserves is kept even if its answer is too late, or not valid. */
  ask(hook: (attempt: Attempt) => unknown, place: Place): unknown {
    const answer = hook(this.attempt);
    if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function')
      return this.#keep(answer, place);
    return Promise.resolve(answer).then((later) => this.#keep(later, place));
  }

  /** Throws a rejection. Once the round is over, no later plugin is asked. */
  judge(answer: z.output<typeof answerSchema> | undefined, place: Place): Deferred | undefined {
    if (this.#isOver) return CALLED_OFF;
    if (!answer) return undefined;
    throwIfRejected(this.attempt, answer, place);
    const { defer: delay, reason = 'not yet' } = answer;
    return delay === undefined ? undefined : { delay, reason: `${place.plugin}: ${reason}` };
  }

  /** Ends the round, and gives back all that it has reserved, the last first. It never fails. */
  release(how: Release = NOT_STARTED): MaybePromise<unknown> {
    this.#isOver = true;
    const reserved = this.#reserved;
    if (reserved.length === 0) return this.#released;
    this.#reserved = [];
    const errors: AllotError[] = [];
    const pending: Promise<unknown>[] = [];
    for (const { reservation, place } of reserved.reverse()) {
      const call = (): unknown => reservation.release(Object.freeze(how));
      try {
        const done = guard(call, this.attempt, { ...place, hook: 'release' }, this.#host.deadline);
        if (done instanceof Promise) pending.push(done.catch((error) => errors.push(error)));
      } catch (error) {
        errors.push(error as AllotError);
      }
    }
    const released = andThen(pending.length > 0 ? Promise.all(pending) : undefined, () => errors);
    this.#host.inBackground(released);
    for (const tell of this.#onReleased?.splice(0) ?? []) tell(released);
    const earlier = this.#released;
    return (this.#released = andThen(earlier, () => released));
  }

  /** If a plugin has a reservation here, settles once it has had that back. */
  whenReleased(plugin: string): Promise<unknown> | undefined {
    if (!this.#reserved.some(({ place }) => place.plugin === plugin)) return undefined;
    return new Promise((resolve) => (this.#onReleased ??= []).push(resolve));
  }

  #keep(answer: unknown, place: Place): unknown {
    const reservation = answer as Reservation | undefined;
    if (typeof reservation?.release !== 'function') return answer;
    this.#reserved.push({ reservation, place });
    if (this.#isOver) void this.release();
    return answer;
  }
}
