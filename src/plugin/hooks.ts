// The table of hooks, and the one driver that runs them all.
import { AsyncParallelHook, AsyncSeriesWaterfallHook } from 'tapable';
import { z } from 'zod';
import { andThen, fromCallback, type MaybePromise, toCallback } from '../lib/maybe-promise.ts';
import { defined, frozen } from '../lib/plain.ts';
import { ACTIONS, type Attempt } from '../model/attempt.ts';
import { AllotError, type Place } from '../model/errors.ts';
import { compiled, duration, parse, type Parser } from '../model/schema.ts';
import type { FailureEvent, HookName, Taps } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { applyPatch, patchSchema } from './patch.ts';
import { rejectionSchema, throwIfRejected } from './rejection.ts';

/** `host.hooks.onTrace.tap('name', fn)` does what a plugin with that one hook would. */
export type PublicHooks = {
  readonly [Name in HookName]: { readonly tap: (name: string, fn: Taps[Name]) => void };
};

/** A failure event, with the plugin whose answer is its `decision`. */
export type DecidedEvent = FailureEvent & { readonly decidedBy?: string };

/** A hook whose taps run in turn. Each answer is checked, and folded into what the next tap gets. */
interface Chain<Value> {
  readonly kind: 'chain' | 'sync chain';
  readonly fold: (value: Value, answer: unknown, place: Place) => Value;
}

/** A hook whose taps only listen. They run together, and one that fails silences no other. */
const OBSERVER = { kind: 'observer' } as const;

const decisionSchema = z.strictObject({
  action: z.enum(ACTIONS),
  delay: duration.optional(),
  reason: z.string().optional(),
});

const HOOKS = {
  beforeSubmit: chain('chain', compiled(patchSchema), applyPatch),
  beforeStart: chain('sync chain', rejectionSchema, (attempt: Attempt, answer, place) => {
    throwIfRejected(attempt, answer, place);
    return attempt;
  }),
  onFailure: chain('chain', decisionSchema, (event: DecidedEvent, answer, { plugin }) =>
    frozen({ ...event, decision: defined(answer), decidedBy: plugin }),
  ),
  onTrace: OBSERVER,
  onStart: OBSERVER,
  onProgress: OBSERVER,
  onClose: OBSERVER,
} satisfies Record<HookName, unknown>;

export const HOOK_NAMES = Object.keys(HOOKS) as readonly HookName[];

type Table = typeof HOOKS;
type ObserverName = {
  [Name in HookName]: Table[Name] extends typeof OBSERVER ? Name : never;
}[HookName];
type ChainName = Exclude<HookName, ObserverName>;
type ValueOf<Name extends ChainName> = ReturnType<Table[Name]['fold']>;

/**
 * tapable's hooks, each tap behind the guard. They are called by callback, so that a chain of sync
 * plugins answers at once: nothing can then happen between sizing a task and starting it.
 */
export class Hooks {
  readonly public: PublicHooks;
  readonly #deadline: Deadline;
  readonly #chains = new Map<HookName, AsyncSeriesWaterfallHook<[unknown]>>();
  readonly #observers = new Map<HookName, AsyncParallelHook<[unknown, AllotError[]]>>();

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
    const row = HOOKS[hook] as Chain<unknown> | typeof OBSERVER;

    if (row.kind === 'observer') {
      if (!this.#observers.has(hook))
        this.#observers.set(hook, new AsyncParallelHook(['value', 'errors']));
      // tapable stops at the first error, so errors are gathered beside it.
      return this.#observers.get(hook)!.tapAsync(options, (value, errors, done) =>
        toCallback(
          () => call(value),
          (error) => (error && errors.push(error as AllotError), done()),
        ),
      );
    }
    const answer = (value: unknown): MaybePromise<unknown> => {
      const result = call(value);
      if (row.kind === 'sync chain' && result instanceof Promise) {
        result.catch(() => {});
        throw new AllotError('plugin-failed', 'must be synchronous.', place);
      }
      return andThen(result, (given) => row.fold(value, given, place));
    };
    if (!this.#chains.has(hook)) this.#chains.set(hook, new AsyncSeriesWaterfallHook(['value']));
    this.#chains
      .get(hook)!
      .tapAsync(options, (value, done) => toCallback(() => answer(value), done));
  }

  isTapped(hook: HookName): boolean {
    return this.#observers.has(hook) || this.#chains.has(hook);
  }

  /** Forgets the taps of one hook, so that none is called again. */
  clear(hook: HookName): void {
    this.#observers.delete(hook);
    this.#chains.delete(hook);
  }

  /** Passes a value through every tap. It fails with the first that does. */
  ask<Name extends ChainName>(hook: Name, value: ValueOf<Name>): MaybePromise<ValueOf<Name>> {
    const taps = this.#chains.get(hook);
    if (!taps) return value;
    return fromCallback<unknown>((done) => taps.callAsync(value, done)) as MaybePromise<
      ValueOf<Name>
    >;
  }

  /** Tells every tap, and gives the errors of those that failed. */
  notify<Name extends ObserverName>(
    hook: Name,
    value: Parameters<Taps[Name]>[0],
  ): MaybePromise<AllotError[]> {
    const errors: AllotError[] = [];
    const taps = this.#observers.get(hook);
    if (!taps) return errors;
    return fromCallback((done) => taps.callAsync(frozen(value), errors, () => done(null, errors)));
  }
}

function chain<Value, Answer>(
  kind: Chain<Value>['kind'],
  schema: Parser<Answer>,
  apply: (value: Value, answer: Answer, place: Place) => Value,
): Chain<Value> {
  const fold: Chain<Value>['fold'] = (value, answer, place) => {
    if (answer === undefined || answer === null) return value;
    const complain = (problem: string, path: readonly PropertyKey[]): AllotError =>
      new AllotError('plugin-failed', problem, { ...place, path: ['result', ...path] });
    return apply(value, parse(schema, answer, complain), place);
  };
  return { kind, fold };
}
