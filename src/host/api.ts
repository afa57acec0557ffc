// What a host offers its callers.
/// <reference lib="esnext.disposable" preserve="true" />
import type { Allocation, Unit } from '../cluster/allocation.ts';
import type { Explanation } from '../cluster/api.ts';
import type { Action, Attempt } from '../model/attempt.ts';
import type { AllotError } from '../model/errors.ts';
import type { Failure, Outcome, Usage } from '../model/outcome.ts';
import type { OpenRecord, TraceRecord } from '../model/record.ts';
import type { Resources } from '../model/resources.ts';
import type { Shape } from '../model/shape.ts';
import type { TaskInput } from '../model/task.ts';
import type { PluginList } from '../plugin/define.ts';
import type { Checked } from '../plugin/spelling.ts';
import type { Awaitable, RunStatus } from '../plugin/events.ts';
import type { PublicHooks } from '../plugin/hooks.ts';
import type { Lease } from './lease.ts';

/** Runs one attempt. Returning nothing is a success, and throwing is a failure. */
export type Executor<Result = unknown> = (
  attempt: Attempt,
  lease: Lease,
) => Awaitable<(Outcome & { result?: Result }) | undefined | void>;

/** What to do after an attempt. */
export interface Verdict {
  readonly action: 'done' | Action;
  /** Milliseconds to wait before a retry. */
  readonly delay?: number;
  readonly reason?: string;
  /** Pass these to `prepare` for the next attempt. */
  readonly failures: readonly Failure[];
  /** The failure of an `onFailure` hook. */
  readonly error?: AllotError;
}

/** How a task that `host.run` drove has ended. */
export interface TaskResult<Result = unknown> {
  /** Later releases may add statuses. */
  readonly status: 'completed' | 'failed' | 'ignored' | 'cancelled';
  /** The last verdict's action. */
  readonly action: Exclude<Verdict['action'], 'retry'>;
  /** Why the host refused the task, or the failure of a plugin. */
  readonly error?: AllotError;
  readonly attempts: readonly TraceRecord[];
  /** Pass these to `run` to go on with the task, in this host or another. */
  readonly failures: readonly Failure[];
  /** The `result` of the last attempt's outcome. */
  readonly result?: Result;
}

/** One allocation, which is the cluster for the tasks that are run in it. */
export interface Group extends Disposable {
  readonly allocation: Allocation;
  /** What it asked for. Of alternatives, the one that fitted. */
  readonly shape: Shape;
  readonly resources: Resources;
  /** Gives the allocation back. Call it once the group's tasks have ended. */
  readonly release: () => void;
}

/** An attempt that has not started. For a task that waits out a retry's delay, it is the one that failed. */
export interface WaitingAttempt extends OpenRecord {
  readonly waitingFor: string;
  /** When it is promised to start, or its deferral or delay ends. */
  readonly expectedStart?: number;
}

/** An attempt, or a group, that holds capacity. */
export interface RunningAttempt extends OpenRecord {
  readonly start: number;
  readonly nodes: readonly string[];
  readonly units: readonly Unit[];
  /** The last that its executor observed. */
  readonly usage?: Usage;
}

/** A host at one moment, as plain JSON and with secrets masked. */
export interface Snapshot {
  readonly time: number;
  /** In the order of the queue; then those that a plugin has yet to size, and those that wait for a time. */
  readonly waiting: readonly WaitingAttempt[];
  readonly running: readonly RunningAttempt[];
}

/** The options of `host.acquire`. */
export interface AcquireOptions {
  /** Cancels the wait. */
  signal?: AbortSignal;
  /**
   * Sizes the attempt again if it has to wait, as `run` always does. The lease's `attempt` then has
   * the new size, under the same id.
   */
  resize?: boolean;
  /**
   * After a restart, the `allocation.units` that a group or an attempt still occupies. They are
   * booked at once, whether or not they are free.
   */
  held?: readonly Unit[];
  /** The attempt goes to another system's queue, so it does not count as running until `lease.started()`. */
  remote?: boolean;
}

/** The options of `host.acquireGroup`. */
export interface GroupOptions extends Pick<AcquireOptions, 'signal' | 'held'> {
  /** Fit and book inside this group's allocation, not the host's cluster. */
  group?: Group;
  /**
   * Calls that are given the same promise join the queue together when it settles. They then start in
   * the queue's order, where otherwise the first would start before the others were known.
   */
  batch?: Promise<unknown>;
}

/** The options of `host.run`. */
export interface RunOptions extends GroupOptions, Pick<AcquireOptions, 'remote'> {
  /** With `false`, the task books nothing and never waits. */
  book?: boolean;
  /** The task's earlier failures, to go on from. */
  failures?: readonly Failure[];
  /**
   * An attempt that was started before a restart. It goes to `execute` first, as it is, with no
   * sizing and no wait; `execute` should follow it to its end.
   */
  adopt?: Attempt;
  /** When the adopted attempt began to run. The default is now. */
  started?: number;
}

/** The options of `host.setPlugins`. */
export interface PolicyOptions {
  /** The records that the plugins which join are given. The default is the host's. */
  history?: readonly TraceRecord[] | undefined;
}

/** The options of `host.close`. */
export interface CloseOptions {
  /** What exporters are told of the run. */
  status?: RunStatus;
  /** How long the tasks in hand may go on, such as `'30s'`. Then they are signalled, and end as `cancelled`. */
  wait?: number | string;
  /** With `wait`, how long an executor has to answer that signal. The default is 5 seconds. */
  grace?: number | string;
}

/** Sizes tasks, books their capacity and decides what follows a failure. */
export interface Host extends AsyncDisposable {
  readonly hooks: PublicHooks;

  /**
   * Drives a task through all its attempts. It rejects only if the task is not valid or the host is
   * closed. `signal` cancels it: a running attempt is told through `lease.signal`.
   */
  run<Result = unknown>(
    task: TaskInput,
    execute: Executor<Result>,
    options?: RunOptions,
  ): Promise<TaskResult<Result>>;

  /**
   * The attempt that the policy would make, or the error that `prepare` would throw. It writes no
   * record and changes nothing. The attempt has no id of its own, so it cannot be acquired or reported.
   */
  readonly size: (task: TaskInput, failures?: readonly Failure[]) => Promise<Attempt>;
  /** Sizes the next attempt. If it is rejected, cannot fit or a plugin fails, records that and throws. */
  prepare(task: TaskInput, failures?: readonly Failure[]): Promise<Attempt>;
  /** Waits for capacity. Throws a `misfit` if this host's cluster could never hold the attempt. */
  acquire(attempt: Attempt, options?: AcquireOptions): Promise<Lease>;
  /** Takes capacity if the attempt can start now. It never waits and never preempts. */
  tryAcquire(attempt: Attempt, options?: Pick<AcquireOptions, 'remote'>): Lease | undefined;
  /** Says whether this host's cluster has room for the attempt now, and if not, why. Takes nothing. */
  explain(attempt: Attempt): Explanation;
  /** Ends an attempt: asks `onFailure`, calls `onTrace` and releases its lease, if any. Throws after `close`. */
  report(attempt: Attempt, outcome: Outcome): Promise<Verdict>;

  /** Waits for what a task declares, with no plugin and no record, and holds it for other tasks. */
  acquireGroup(task: TaskInput, options?: GroupOptions): Promise<Group>;

  /** What waits, for what, and what runs where. */
  snapshot(): Snapshot;

  /**
   * Changes the policy. The queue and the leases stay, and waiting attempts are sized again. A plugin in
   * both lists keeps its state, and one that leaves is closed. If it rejects, nothing has changed.
   */
  setPlugins<List = PluginList>(
    plugins: Checked<List, PluginList>,
    options?: PolicyOptions,
  ): Promise<void>;

  /**
   * Takes no new task, and flushes exporters once the others have ended. Without `wait`, it cancels what
   * waits, and lets the attempts that `run` has started end.
   */
  close(options?: CloseOptions): Promise<void>;
}
