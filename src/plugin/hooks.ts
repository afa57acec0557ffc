import { AsyncParallelHook, AsyncSeriesWaterfallHook, SyncHook } from 'tapable';
import { z } from 'zod';
import { ACTIONS, type Attempt, type Decision } from '../model/attempt.ts';
import { AllotError, type Place } from '../model/errors.ts';
import { defined, frozen } from '../lib/plain.ts';
import { compiled, duration, parse, type Parser } from '../model/schema.ts';
import { type FailureEvent, HOOK_NAMES, type HookName, type Taps } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { applyPatch, patchSchema } from './patch.ts';
import { heedRejection, rejectionSchema } from './rejection.ts';
import { andThen, settle, type MaybePromise, soon } from '../lib/maybe-promise.ts';

/** `host.hooks.onTrace.tap('name', fn)` does what a plugin with that one hook would. */
export type PublicHooks = {
  readonly [Name in HookName]: { readonly tap: (name: string, fn: Taps[Name]) => void };
};

type Notice = Exclude<HookName, 'beforeSubmit' | 'beforeStart' | 'onFailure'>;

const quickPatchSchema = compiled(patchSchema);

const decisionSchema = z.strictObject({
  action: z.enum(ACTIONS),
  delay: duration.optional(),
  reason: z.string().optional(),
});

/**
 * tapable's hooks, each tap behind the guard. They are called by callback, so that a chain of sync
 * plugins answers at once: nothing can then happen between sizing a task and starting it.
 */
export class Hooks {
  readonly public: PublicHooks;
  readonly #deadline: Deadline;
  readonly #beforeSubmit = new AsyncSeriesWaterfallHook<[Attempt]>(['attempt']);
  readonly #beforeStart = new SyncHook<[Attempt]>(['attempt']);
  readonly #onFailure = new AsyncSeriesWaterfallHook<[FailureEvent]>(['event']);
  readonly #notices = {
    onTrace: notice(),
    onStart: notice(),
    onProgress: notice(),
    onClose: notice(),
  };

  constructor(deadline: Deadline) {
    this.#deadline = deadline;
    const entries = HOOK_NAMES.map((hook) => {
      const tap = (name: string, fn: Taps[HookName]): void => this.tap(hook, name, fn);
      return [hook, Object.freeze({ tap })];
    });
    this.public = Object.freeze(Object.fromEntries(entries) as PublicHooks);
  }

  tap(hook: HookName, plugin: string, fn: Taps[HookName], enforce?: 'post'): void {
    const place = { plugin, hook };
    const options = { name: plugin, stage: enforce === 'post' ? 1 : 0 };
    const call = (input: unknown): MaybePromise<unknown> =>
      guard(fn as (input: unknown) => unknown, input, place, this.#deadline);

    if (hook === 'beforeSubmit') {
      const patch = answering(quickPatchSchema, place, (attempt: Attempt, given) =>
        applyPatch(attempt, given, place),
      );
      this.#beforeSubmit.tapAsync(options, (attempt, done) => {
        settle(() => andThen(call(attempt), (result) => patch(attempt, result)), done);
      });
    } else if (hook === 'beforeStart') {
      const heed = answering(
        rejectionSchema,
        place,
        (attempt: Attempt, given) => (heedRejection(attempt, given, place), attempt),
      );
      this.#beforeStart.tap(options, (attempt) => {
        const result = call(attempt);
        if (!(result instanceof Promise)) return void heed(attempt, result);
        result.catch(() => {});
        throw new AllotError('plugin-failed', 'must be synchronous.', place);
      });
    } else if (hook === 'onFailure') {
      const decide = answering(decisionSchema, place, (event: FailureEvent, given) =>
        frozen({ ...event, decision: defined(given) }),
      );
      this.#onFailure.tapAsync(options, (event, done) => {
        settle(() => andThen(call(event), (result) => decide(event, result)), done);
      });
    } else {
      // tapable stops at the first error, and one exporter's failure must not silence the others.
      this.#notices[hook].tapAsync(options, (value, errors, done) => {
        settle(
          () => call(value),
          (error) => {
            if (error) errors.push(error as AllotError);
            done();
          },
        );
      });
    }
  }

  beforeSubmit(attempt: Attempt): MaybePromise<Attempt> {
    return soon((done) => this.#beforeSubmit.callAsync(attempt, done));
  }

  beforeStart(attempt: Attempt): void {
    this.#beforeStart.call(attempt);
  }

  onFailure(event: FailureEvent): MaybePromise<Decision> {
    return andThen(
      soon<FailureEvent>((done) => this.#onFailure.callAsync(event, done)),
      (last) => last.decision,
    );
  }

  /** Forgets the taps that have been told of the start, so that a late one can be told alone. */
  resetStart(): void {
    this.#notices.onStart = notice();
  }

  isTapped(hook: Notice): boolean {
    return this.#notices[hook].isUsed();
  }

  /** Tells every tap, and gives the errors of those that failed. */
  notify<Name extends Notice>(
    hook: Name,
    value: Parameters<Taps[Name]>[0],
  ): MaybePromise<AllotError[]> {
    const errors: AllotError[] = [];
    if (!this.isTapped(hook)) return errors;
    return soon((done) =>
      this.#notices[hook].callAsync(frozen(value), errors, () => done(null, errors)),
    );
  }
}

function notice(): AsyncParallelHook<[unknown, AllotError[]]> {
  return new AsyncParallelHook(['value', 'errors']);
}

/** Validates what a waterfall's tap returned, and folds it into the value that is passed on. */
function answering<Value, Answer>(
  schema: Parser<Answer>,
  place: Place,
  fold: (value: Value, answer: Answer) => Value,
): (value: Value, result: unknown) => Value {
  const complain = (problem: string, path: readonly PropertyKey[]): AllotError =>
    new AllotError('plugin-failed', problem, { ...place, path: ['result', ...path] });
  return (value, result) =>
    result === undefined || result === null ? value : fold(value, parse(schema, result, complain));
}
