import type { Unit } from '../cluster/allocation.ts';
import type { Explanation } from '../cluster/api.ts';
import type { Attempt } from '../model/attempt.ts';
import type { Failure, Outcome } from '../model/outcome.ts';
import type { TaskInput } from '../model/task.ts';
import type { RunStatus } from '../plugin/events.ts';
import type { PublicHooks } from '../plugin/hooks.ts';
import type { Lease } from './lease.ts';
import type { Verdict } from './lifecycle.ts';
import type { Executor, TaskResult } from './run.ts';
import type { Group } from './site.ts';

/** The options of `host.acquire`. */
export interface AcquireOptions {
  /** Cancels the wait. */
  signal?: AbortSignal;
}

/** The options of `host.acquireGroup`. */
export interface GroupOptions extends AcquireOptions {
  /** Fit and book inside this group's allocation, not the host's cluster. */
  group?: Group;
  /**
   * After a restart, the `allocation.units` that a group or an adopted attempt still occupies.
   * They are booked at once, whether or not they are free.
   */
  held?: readonly Unit[];
}

/** The options of `host.run`. */
export interface RunOptions extends GroupOptions {
  /** With `false`, the task books nothing and never waits. */
  book?: boolean;
  /** The task's earlier failures, to go on from. */
  failures?: readonly Failure[];
  /**
   * An attempt that was started before a restart. It goes to `execute` first, as it is, with no
   * sizing and no wait; `execute` should follow it to its end.
   */
  adopt?: Attempt;
}

/** Sizes tasks, books their capacity and decides what follows a failure. */
export interface Host {
  readonly hooks: PublicHooks;

  /**
   * Drives a task through all its attempts. It rejects only if the task is not valid or the host is
   * closed. `signal` cancels it: a running attempt is told through `lease.signal`.
   */
  run(task: TaskInput, execute: Executor, options?: RunOptions): Promise<TaskResult>;

  /** Sizes the next attempt. If it is rejected, cannot fit or a plugin fails, records that and throws. */
  prepare(task: TaskInput, failures?: readonly Failure[]): Promise<Attempt>;
  /** Waits for capacity. Throws a `misfit` if this host's cluster could never hold the attempt. */
  acquire(attempt: Attempt, options?: AcquireOptions): Promise<Lease>;
  /** Takes capacity if the attempt can start now. It never waits and never preempts. */
  tryAcquire(attempt: Attempt): Lease | undefined;
  /** Says whether this host's cluster has room for the attempt now, and if not, why. Takes nothing. */
  explain(attempt: Attempt): Explanation;
  /** Ends an attempt: releases its lease, if any, asks `onFailure` and awaits `onTrace`. */
  report(attempt: Attempt, outcome: Outcome): Promise<Verdict>;

  /** Waits for what a task declares, with no plugin and no record, and holds it for other tasks. */
  acquireGroup(task: TaskInput, options?: GroupOptions): Promise<Group>;

  /** Cancels what waits, lets the attempts that `run` has started end, and flushes exporters. */
  close(options?: { status?: RunStatus }): Promise<void>;
}
