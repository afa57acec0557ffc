// The table of hooks, and the one driver that runs them all.
import { AsyncParallelHook, AsyncSeriesBailHook, AsyncSeriesWaterfallHook } from 'tapable';
import { z } from 'zod';
import { andThen, fromCallback, type MaybePromise, toCallback } from '../lib/maybe-promise.ts';
import { defined, frozen } from '../lib/plain.ts';
import { ACTIONS, type Attempt } from '../model/attempt.ts';
import { AllotError, type Place } from '../model/errors.ts';
import { compiled, duration, parse, type Parser } from '../model/schema.ts';
import { type Admission, answerSchema, type Deferred } from './admission.ts';
import type { FailureEvent, HookName, RunningEvent, Taps } from './events.ts';
import { type Sizer, withoutReductions } from './fallback.ts';
import { type Deadline, guard } from './guard.ts';
import { applyPatch, patchSchema } from './patch.ts';
import { rejectionSchema, throwIfRejected } from './rejection.ts';
import type { WellSpelt } from './spelling.ts';

/** `host.hooks.onTrace.tap('name', fn)` does what a plugin with that one hook would. */
export type PublicHooks = {
  readonly [Name in HookName]: {
    readonly tap: <Fn extends Taps[Name]>(
      name: string,
      fn: Fn & NoInfer<WellSpelt<Record<Name, Fn>>>,
    ) => void;
  };
};

/** A failure event, with the plugin whose answer is its `decision`. */
export type DecidedEvent = FailureEvent & { readonly decidedBy?: string };

type Tap = (input: unknown) => unknown;

/**
 * A hook whose taps run in turn. In a chain, each answer is checked and folded into what the next tap
 * gets. Under `first answer`, no later tap is asked.
 */
interface Series<Value, Result> {
  readonly kind: 'chain' | 'sync chain' | 'first answer';
  /** Calls a tap that does not get the value itself. */
  readonly call?: (fn: Tap, value: Value, place: Place) => unknown;
  readonly fold: (value: Value, answer: unknown, place: Place) => Result;
}

/** A hook whose taps only listen. They run together, and one that fails silences no other. */
const OBSERVER = { kind: 'observer' } as const;

/** An observer that has no deadline. */
const WATCHER = { kind: 'watcher' } as const;

const STAGES = { pre: -1, post: 1 };

const admissionSchema = compiled(answerSchema);

export function stageOf(enforce?: keyof typeof STAGES): number {
  return (enforce && STAGES[enforce]) ?? 0;
}

/** A plugin's taps. An embedder's direct tap is a plugin with just one. */
export interface Tapper {
  readonly plugin: Sizer & { readonly name: string };
  readonly taps: Partial<Taps>;
}

/** Each plugin gets an event of its own, so that its signal can fire as it leaves. */
export type RunningEventFor = (watcher: Tapper) => RunningEvent;

const decisionSchema = z.strictObject({
  action: z.enum(ACTIONS),
  delay: duration.optional(),
  reason: z.string().optional(),
});

const HOOKS = {
  beforeSubmit: chain('chain', compiled(patchSchema), applyPatch),
  beforeAcquire: {
    kind: 'first answer' as const,
    call: (fn: Tap, admission: Admission, place: Place): unknown => admission.ask(fn, place),
    fold(admission: Admission, given: unknown, place: Place): Deferred | undefined {
      const isSilent = given === undefined || given === null;
      return admission.judge(
        isSilent ? undefined : parseAnswer(admissionSchema, given, place),
        place,
      );
    },
  },
  beforeStart: chain('sync chain', rejectionSchema, (attempt: Attempt, answer, place) => {
    throwIfRejected(attempt, answer, place);
    return attempt;
  }),
  onFailure: chain('chain', decisionSchema, (event: DecidedEvent, answer, { plugin }) =>
    frozen({ ...event, decision: defined(answer), decidedBy: plugin }),
  ),
  onRunning: WATCHER,
  onTrace: OBSERVER,
  onStart: OBSERVER,
  onProgress: OBSERVER,
  onClose: OBSERVER,
} satisfies Record<HookName, unknown>;

export const HOOK_NAMES = Object.keys(HOOKS) as readonly HookName[];

type Table = typeof HOOKS;
type ObserverName = {
  [Name in HookName]: Table[Name] extends typeof OBSERVER | typeof WATCHER ? Name : never;
}[HookName];
type SeriesName = Exclude<HookName, ObserverName>;
type ResultOf<Name extends SeriesName> = ReturnType<Table[Name]['fold']>;

/**
 * tapable's hooks, each tap behind the guard. They are called by callback, so that a chain of sync
 * plugins answers at once: nothing can then happen between sizing a task and starting it.
 */
export class Hooks {
  readonly public: PublicHooks;
  readonly #deadline: Deadline;
  readonly #series = new Map<HookName, AsyncSeriesBailHook<[unknown], unknown>>();
  readonly #observers = new Map<HookName, AsyncParallelHook<[unknown, AllotError[]]>>();
  #plugins: readonly Tapper[] = [];
  readonly #direct: Tapper[] = [];
  /** The questions that an async tap has yet to answer. */
  readonly #asking = new Set<Promise<unknown>>();
  /** By the id of an attempt, the plugin whose answer it waits for. */
  readonly #awaited = new Map<string, string>();
  /** By name, each plugin that has sized attempts here. Those of one that has left may still run. */
  readonly #sizers = new Map<string, Sizer>();
  #generation = 0;

  constructor(deadline: Deadline, plugins: readonly Tapper[] = []) {
    this.#deadline = deadline;
    const entries = HOOK_NAMES.map((hook) => {
      const tap = (name: string, fn: Taps[HookName]): void => {
        const tapper = { plugin: { name }, taps: { [hook]: fn } };
        this.#direct.push(tapper);
        this.#tap(hook, tapper);
      };
      return [hook, Object.freeze({ tap })];
    });
    this.public = Object.freeze(Object.fromEntries(entries) as PublicHooks);
    this.setPlugins(plugins);
  }

  /** Grows with each change of plugins. */
  get generation(): number {
    return this.#generation;
  }

  /** Direct taps stay. A question that is under way goes on among the old taps. */
  setPlugins(plugins: readonly Tapper[]): void {
    this.#plugins = plugins;
    this.#generation++;
    this.#series.clear();
    this.#observers.clear();
    for (const { plugin, taps } of plugins.toReversed())
      if (taps.beforeSubmit) this.#sizers.set(plugin.name, plugin);
    for (const tapper of [...plugins, ...this.#direct])
      for (const hook of Object.keys(tapper.taps)) this.#tap(hook as HookName, tapper);
  }

  /** Settles once the questions that are under way now have their answers. */
  answered(): Promise<unknown> {
    return Promise.allSettled(this.#asking);
  }

  /** The plugin whose answer about an attempt is awaited. */
  awaitedFor({ id }: Attempt): string | undefined {
    return this.#awaited.get(id);
  }

  #tap(hook: HookName, tapper: Tapper): void {
    const { name: plugin, enforce } = tapper.plugin;
    const fn = tapper.taps[hook];
    const sizer = hook === 'beforeSubmit' ? tapper.plugin : undefined;
    const place = { plugin, hook };
    const options = { name: plugin, stage: stageOf(enforce) };
    const row = HOOKS[hook] as Series<unknown, unknown> | typeof OBSERVER | typeof WATCHER;
    const deadline = row.kind === 'watcher' ? undefined : this.#deadline;
    const tap: Tap = 'call' in row ? (value) => row.call!(fn as Tap, value, place) : (fn as Tap);
    const call = (input: unknown): MaybePromise<unknown> => guard(tap, input, place, deadline);

    if (row.kind === 'observer' || row.kind === 'watcher') {
      if (!this.#observers.has(hook))
        this.#observers.set(hook, new AsyncParallelHook(['value', 'errors']));
      // tapable stops at the first error, so errors are gathered beside it.
      return this.#observers.get(hook)!.tapAsync(options, (value, errors, done) =>
        toCallback(
          () => call(row.kind === 'watcher' ? (value as RunningEventFor)(tapper) : value),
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
      if (result instanceof Promise) this.#noteAwaited(value, plugin, result);
      return andThen(result, (given) => {
        const folded = row.fold(value, given, place);
        return sizer ? withoutReductions(value as Attempt, folded as Attempt, sizer) : folded;
      });
    };
    const Hook = row.kind === 'first answer' ? AsyncSeriesBailHook : AsyncSeriesWaterfallHook;
    if (!this.#series.has(hook)) this.#series.set(hook, new Hook<[unknown], unknown>(['value']));
    this.#series
      .get(hook)!
      .tapAsync(options, (value, done) => toCallback(() => answer(value), done));
  }

  #noteAwaited(value: unknown, plugin: string, answer: Promise<unknown>): void {
    const { id } = (value as { attempt?: Attempt }).attempt ?? (value as Attempt);
    const forget = (): boolean => this.#awaited.delete(id);
    this.#awaited.set(id, plugin);
    answer.then(forget, forget);
  }

  /** Hooks that have only some of the plugins, and share their state. */
  sizingBy(plugins: readonly Tapper['plugin'][]): Hooks {
    const isAmong = ({ plugin: { name, enforce } }: Tapper): boolean =>
      plugins.some((one) => one.name === name && one.enforce === enforce);
    return new Hooks(this.#deadline, this.#plugins.filter(isAmong));
  }

  /** The plugin behind a reason. Fit binds like a cap. A direct tap, or a plugin of an earlier host, does not. */
  sizerNamed(name: string): Sizer {
    return this.#sizers.get(name) ?? (name === 'fit' ? { enforce: 'post' } : {});
  }

  isTapped(hook: HookName): boolean {
    return this.#observers.has(hook) || this.#series.has(hook);
  }

  /** Forgets the taps of one hook, so that none is called again. */
  clear(hook: HookName): void {
    this.#observers.delete(hook);
    this.#series.delete(hook);
  }

  /** Asks the taps in turn, and fails with the first that does. */
  ask<Name extends SeriesName>(
    hook: Name,
    value: Parameters<Table[Name]['fold']>[0],
  ): MaybePromise<ResultOf<Name>> {
    const taps = this.#series.get(hook);
    const unasked = HOOKS[hook].kind === 'first answer' ? undefined : value;
    const result = taps ? fromCallback((done) => taps.callAsync(value, done)) : unasked;
    if (result instanceof Promise) {
      const forget = (): boolean => this.#asking.delete(result);
      this.#asking.add(result);
      result.then(forget, forget);
    }
    return result as MaybePromise<ResultOf<Name>>;
  }

  /** Tells every tap, and gives the errors of those that failed. */
  notify<Name extends ObserverName>(
    hook: Name,
    value: Name extends 'onRunning' ? RunningEventFor : Parameters<Taps[Name]>[0],
  ): MaybePromise<AllotError[]> {
    const errors: AllotError[] = [];
    const taps = this.#observers.get(hook);
    if (!taps) return errors;
    return fromCallback((done) => taps.callAsync(frozen(value), errors, () => done(null, errors)));
  }
}

function chain<Value, Answer>(
  kind: 'chain' | 'sync chain',
  schema: Parser<Answer>,
  apply: (value: Value, answer: Answer, place: Place) => Value,
): Series<Value, Value> {
  const fold = (value: Value, answer: unknown, place: Place): Value =>
    answer === undefined || answer === null
      ? value
      : apply(value, parseAnswer(schema, answer, place), place);
  return { kind, fold };
}

function parseAnswer<Answer>(schema: Parser<Answer>, answer: unknown, place: Place): Answer {
  const complain = (problem: string, path: readonly PropertyKey[]): AllotError =>
    new AllotError('plugin-failed', problem, { ...place, path: ['result', ...path] });
  return parse(schema, answer, complain);
}
