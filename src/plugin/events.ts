// What the hooks get and may return.
import type { Action, Attempt, Decision } from '../model/attempt.ts';
import type { AllotError } from '../model/errors.ts';
import type { Cause, Failure, Usage } from '../model/outcome.ts';
import type { OpenRecord, TraceRecord } from '../model/record.ts';
import type { Patch } from './patch.ts';
import type { Rejection } from './rejection.ts';

export type Awaitable<T> = T | PromiseLike<T>;

/** What `onFailure` gets. */
export interface FailureEvent {
  readonly attempt: Attempt;
  readonly failure: Failure;
  /** What earlier plugins decided; at first, `finish`. */
  readonly decision: Decision;
  /** The attempt that a retry would be, after every plugin and fit; undefined if it would be refused. */
  readonly next: () => Promise<Attempt | undefined>;
  /** Why a retry would be refused, if it would. The error has the `plugin` and its reason. */
  readonly refusal: () => Promise<AllotError | undefined>;
}

/** What `onFailure` may return. */
export interface DecisionInput {
  action: Action;
  /** Milliseconds, or text such as `'30s'`. */
  delay?: number | string;
  reason?: string;
}

/** How `beforeAcquire` says "not yet". */
export interface Deferral {
  /** How long until the attempt waits again: milliseconds, or text such as `'30s'`. */
  defer: number | string;
  /** Shown as what the attempt waits for. */
  reason?: string;
}

/** How `beforeAcquire` lets an attempt go, when it has set something aside for it. */
export interface Reservation {
  /** Is called exactly once, to give that back. It may be async, and fails as `onTrace` does. */
  release: (how: Release) => unknown;
}

/** What a reservation's `release` gets. */
export interface Release {
  /** False if the attempt was deferred, rejected, sized again or cancelled before it could start. */
  readonly started: boolean;
  /** Set if the attempt has ended with a record. One that started and has none may still be running. */
  readonly record?: TraceRecord;
}

/** What `onRunning` gets. */
export interface RunningEvent {
  readonly attempt: Attempt;
  readonly nodes: readonly string[];
  /** When it began to run. For an attempt that was adopted, that may be long ago. */
  readonly start: number;
  /** Fires when the attempt ends, before its capacity goes to another; or at the latest, before `onClose`. */
  readonly signal: AbortSignal;
  /** The last that the executor gave to `lease.observe`, if anything. */
  readonly usage: () => Usage | undefined;
  /** Fires the lease's signal. Unless the attempt succeeds all the same, it fails with this cause, by default `error`. */
  readonly stop: (failure?: { cause?: Cause; message?: string }) => void;
}

/** The life of one host. */
export interface Run {
  readonly id: string;
  readonly name?: string;
  /** The names of the tasks to come, where those are known beforehand, as they are of a jobspec. */
  readonly processes?: readonly string[];
  readonly start: number;
}

/** Of an attempt that has been handed to an executor, and waits in that one's queue. */
export interface Queued {
  readonly executor: string;
  readonly reason?: string;
}

/** A change of state that leaves no record. */
export type Transition = { readonly attempt: Attempt } &
  /** The first task that waits has an `expectedStart` where time limits allow one, and is told again when that moves. */
  (
    | {
        readonly state: 'waiting';
        readonly waitingFor: string;
        readonly expectedStart?: number;
        readonly queued?: Queued;
      }
    | { readonly state: 'running'; readonly nodes: readonly string[] }
    /** A caller gave up its wait or its lease, or a group got its own. A record may never follow. */
    | { readonly state: 'withdrawn' }
  );

/**
 * An attempt's change of state. Show and send what is in `record`: `attempt` holds the task's
 * secrets. Later releases may add states.
 */
export type Progress =
  | (Transition & { readonly record: OpenRecord })
  | { readonly state: 'ended'; readonly attempt: Attempt; readonly record: TraceRecord };

/** `incomplete` means that all went well but for tasks that were ignored. */
export type RunStatus = 'completed' | 'incomplete' | 'failed' | 'cancelled';

/** What `onClose` gets. */
export interface Summary extends Run {
  readonly complete: number;
  /** What was passed to `close`, if anything. */
  readonly status?: RunStatus;
  /** How many records had each status. */
  readonly attempts: Readonly<Record<TraceRecord['status'], number>>;
}

/** The hooks. All but `beforeStart` may be async. Each gets read-only input. */
export interface Taps {
  /**
   * Sizes an attempt. It may run any number of times for one attempt, so it must have no side
   * effects. If it throws or hangs, the task fails.
   */
  beforeSubmit(attempt: Attempt): Awaitable<Patch | undefined | void>;
  /**
   * Runs at each of an attempt's turns, and before it preempts; never for one that is adopted. The first
   * plugin to defer or reject it ends the turn. A deferred attempt takes nothing, and later waits again,
   * with no record and no retry spent. Under `tryAcquire` it must be synchronous. If it throws or hangs,
   * the task fails.
   */
  beforeAcquire(attempt: Attempt): Awaitable<Deferral | Rejection | Reservation | undefined | void>;
  /**
   * The last word, once for each attempt, when it has its final size and its capacity; not again when it
   * is adopted. It must be synchronous, and may keep count: an attempt that it lets start reaches `onTrace`,
   * unless an embedder releases its lease and never reports it. If it throws, the task fails.
   */
  beforeStart(attempt: Attempt): Rejection | undefined | void;
  /** Is told as an attempt starts, and is not waited for. It may go on for as long as it likes. Fails as `onTrace` does. */
  onRunning(event: RunningEvent): unknown;
  /** Decides what follows a failure. If it throws or hangs, there is no retry. */
  onFailure(event: FailureEvent): Awaitable<DecisionInput | undefined | void>;
  /** Gets each ended attempt once. A throw or hang is a warning, or an error under `strict`. */
  onTrace(record: TraceRecord): unknown;
  /** Runs once, before any task. Fails as `onTrace` does. */
  onStart(run: Run): unknown;
  /** Is told of each change of state, and is not waited for. Fails as `onTrace` does. */
  onProgress(progress: Progress): unknown;
  /** Runs once, after the last record: the time to flush. Fails as `onTrace` does. */
  onClose(summary: Summary): unknown;
}

export type HookName = keyof Taps;
