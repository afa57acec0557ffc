// One client's use of a host. Attempts travel whole, so all that is kept is who waits and who holds.
import {
  type AcquireOptions,
  type Allocation,
  AllotError,
  type Attempt,
  type Group,
  type GroupOptions,
  type Lease,
  type Outcome,
  type RunOptions,
  type RunStatus,
  type TaskInput,
  type TaskResult,
  type Usage,
  type Verdict,
} from '../index.ts';
import type { DriverHost } from '../host/host.ts';
import { parseTask } from '../host/input.ts';
import type { HostLease } from '../host/lease.ts';
import { invalid } from '../model/errors.ts';
import { type Execution, noExecutor } from './execution.ts';
import { TaskCalls } from './task-calls.ts';

export interface LeaseJson extends Pick<Lease, 'attempt' | 'env'> {
  readonly allocation: Allocation;
}

export function hostClosed(): AllotError {
  return new AllotError('closed', 'the host is closed.');
}

type Notify = (method: 'preempt' | 'stop', params: object) => void;

export class Session {
  readonly #host: DriverHost;
  readonly #notify: Notify;
  readonly #execution?: Execution;
  readonly #taskCalls = new TaskCalls();
  /** How to end each wait. Its turn may have just come, and it then has a lease afterwards. */
  readonly #waits = new Map<string, () => Promise<unknown>>();
  readonly #leases = new Map<string, Lease>();
  #closing?: Promise<void>;

  constructor(host: DriverHost, notify: Notify, execution?: Execution) {
    this.#host = host;
    this.#execution = execution;
    this.#notify = notify;
  }

  async acquire(attempt: Attempt, options: AcquireOptions): Promise<LeaseJson> {
    // A lease that needs no wait is then known to the very next line.
    const now = !options.held && !this.#host.isTapped('beforeAcquire') && this.tryAcquire(attempt);
    if (now) return now;
    // The host refuses a second wait, which must leave the first as it is.
    if (this.#waits.has(attempt.id)) await this.#host.acquire(attempt);
    const controller = new AbortController();
    const turn = this.#host
      .acquire(attempt, {
        ...options,
        signal: controller.signal,
        isRemote: this.#execution?.isRemote,
      })
      .then(
        (lease) => this.#keep(lease),
        (error: unknown) => Promise.reject(this.closed ? hostClosed() : error),
      )
      .finally(() => this.#waits.delete(attempt.id));
    this.#waits.set(attempt.id, () => {
      controller.abort();
      return turn.catch(() => {});
    });
    return turn;
  }

  tryAcquire(attempt: Attempt): LeaseJson | undefined {
    const lease = this.#host.tryAcquire(attempt, { isRemote: this.#execution?.isRemote });
    return lease && this.#keep(lease);
  }

  execute({ id }: Attempt): Promise<Outcome> {
    if (!this.#execution) throw noExecutor();
    const lease = this.#leases.get(id);
    if (!lease) throw invalid('this attempt has no lease. Call acquire first.');
    this.#execution.executor.validate(lease.attempt.task);
    return this.#execution.run(lease);
  }

  run(task: TaskInput, options: RunOptions): Promise<TaskResult> {
    const execution = this.#execution;
    if (!execution) throw noExecutor();
    if (task.command === undefined) throw invalid('is missing.', { path: ['task', 'command'] });
    execution.executor.validate(parseTask(task));
    const { isRemote } = execution;
    return this.#taskCalls.track(task, (signal) =>
      this.#host.run(task, (_, lease) => execution.run(lease), { ...options, signal, isRemote }),
    );
  }

  acquireGroup(task: TaskInput, options: GroupOptions): Promise<Group> {
    if (this.#execution && !this.#execution.executor.cluster.hasTree)
      throw invalid(
        `the executor "${this.#execution.executor.name}" cannot hold one allocation for several tasks.`,
      );
    return this.#taskCalls.track(task, (signal) =>
      this.#host.acquireGroup(task, { ...options, signal }),
    );
  }

  cancelTask(task: { id: string }): void {
    this.#taskCalls.cancel(task);
  }

  /** One that has just ended is passed over, since a client cannot know of that in time. */
  observe({ id }: Pick<Attempt, 'id'>, usage: Usage): void {
    this.#leases.get(id)?.observe(usage);
  }

  async cancel({ id }: Attempt): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.#leases.get(id)?.cancel();
  }

  async release({ id }: Attempt): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.#execution?.checkEnded(this.#leases.get(id));
    this.#leases.get(id)?.release();
    this.#leases.delete(id);
  }

  async report(attempt: Attempt, outcome: Outcome): Promise<Verdict> {
    if (this.#waits.has(attempt.id)) await this.#waits.get(attempt.id)!();
    const lease = this.#leases.get(attempt.id);
    this.#execution?.checkEnded(lease);
    this.#leases.delete(attempt.id);
    try {
      return await this.#host.report(attempt, outcome);
    } catch (error) {
      // A report that is not valid ends nothing, and can be made again.
      if (lease && error instanceof AllotError && error.code === 'invalid-input')
        this.#leases.set(attempt.id, lease);
      throw error;
    }
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  /** Attempts that still hold a lease will never be reported, so they are stopped and recorded. */
  close(status?: RunStatus): Promise<void> {
    return (this.#closing ??= this.#close(status));
  }

  async #close(status?: RunStatus): Promise<void> {
    await Promise.all([...this.#waits.values()].map((end) => end()));
    this.#taskCalls.cancelAll();
    const leases = [...this.#leases.values()];
    for (const lease of leases) lease.cancel();
    const outcomes = await Promise.all(leases.map(async (one) => this.#execution?.outcomeOf(one)));
    const reports = leases.map(({ attempt }, at) =>
      this.report(attempt, outcomes[at] ?? { cause: 'cancelled' }),
    );
    await Promise.all([this.#host.close({ status }), ...reports]);
  }

  #keep(lease: Lease): LeaseJson {
    const { attempt, allocation, env } = lease;
    this.#leases.set(attempt.id, lease);
    this.#watch(lease as HostLease);
    return { attempt, allocation: { nodes: allocation.nodes, units: allocation.units }, env };
  }

  #watch(lease: HostLease): void {
    // The client must hear of a lease before it hears of its loss.
    const tell = (): void =>
      void setImmediate(() => {
        const { attempt, stopped, failure } = lease;
        if (this.#leases.get(attempt.id) !== lease) return;
        // The executor stops what it runs, and the client hears of that in the answer to `execute`.
        if (this.#execution?.outcomeOf(lease)) return;
        if (stopped === 'preempted') this.#notify('preempt', { attempt });
        else if (failure) this.#notify('stop', { attempt, ...failure });
      });
    if (lease.signal.aborted) tell();
    else lease.signal.addEventListener('abort', tell);
  }
}
