// One client's use of a host. Attempts travel whole, so nothing is kept but their leases.
import {
  type AcquireOptions,
  type Allocation,
  AllotError,
  type Attempt,
  type CloseOptions,
  type Group,
  type GroupOptions,
  type Lease,
  type Outcome,
  type RunOptions,
  type RunStatus,
  type TaskInput,
  type TaskResult,
} from '../index.ts';
import type { DriverHost } from '../host/host.ts';
import { parseTask } from '../host/input.ts';
import type { HostLease } from '../host/lease.ts';
import { invalid } from '../model/errors.ts';
import { type Execution, noExecutor } from './execution.ts';
import { Leases } from './leases.ts';
import { TaskCalls } from './task-calls.ts';

export interface LeaseJson extends Pick<Lease, 'attempt' | 'env'> {
  readonly allocation: Allocation;
}

export function hostClosed(): AllotError {
  return new AllotError('closed', 'the host is closed.');
}

type Notify = (method: 'preempt' | 'stop', params: object) => void;

export class Session {
  readonly leases: Leases;
  readonly #host: DriverHost;
  readonly #notify: Notify;
  readonly #execution?: Execution;
  readonly #taskCalls = new TaskCalls();
  #closing?: Promise<void>;
  #isEnding = false;

  constructor(host: DriverHost, notify: Notify, execution?: Execution) {
    this.#host = host;
    this.#execution = execution;
    this.#notify = notify;
    this.leases = new Leases(host, execution);
  }

  async acquire(attempt: Attempt, options: AcquireOptions): Promise<LeaseJson> {
    // A lease that needs no wait is then known to the very next line.
    const now = !options.held && !this.#host.isTapped('beforeAcquire') && this.tryAcquire(attempt);
    if (now) return now;
    try {
      return this.#handOut(await this.leases.acquire(attempt, options));
    } catch (error) {
      throw this.closed ? hostClosed() : error;
    }
  }

  tryAcquire(attempt: Attempt): LeaseJson | undefined {
    const lease = this.leases.tryAcquire(attempt);
    return lease && this.#handOut(lease);
  }

  execute({ id }: Attempt): Promise<Outcome> {
    if (!this.#execution) throw noExecutor();
    const lease = this.leases.get(id);
    if (!lease) throw invalid('this attempt has no lease. Call acquire first.');
    this.#execution.executor.validate(lease.attempt.task);
    return this.leases.execute(lease.attempt);
  }

  run(task: TaskInput, options: RunOptions): Promise<TaskResult> {
    const execution = this.#execution;
    if (!execution) throw noExecutor();
    if (task.command === undefined) throw invalid('is missing.', { path: ['task', 'command'] });
    execution.executor.validate(parseTask(task));
    const remote = execution.executor.isRemote;
    return this.#taskCalls.track(task, (signal) =>
      this.#host.run(task, (attempt, lease) => execution.run(attempt, lease), {
        ...options,
        signal,
        remote,
      }),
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

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  close(status?: RunStatus): Promise<void> {
    return (this.#closing ??= this.#close(status));
  }

  /** The client goes on calling meanwhile, to report what it runs. */
  async closeWithin(options: CloseOptions): Promise<void> {
    this.#isEnding = true;
    try {
      await this.#host.close(options);
    } finally {
      this.#closing ??= Promise.resolve();
    }
  }

  async #close(status?: RunStatus): Promise<void> {
    await this.leases.endWaits();
    this.#taskCalls.cancelAll();
    await this.leases.close(status, (_, outcome) => outcome ?? { cause: 'cancelled' });
  }

  #handOut(lease: HostLease): LeaseJson {
    const { attempt, allocation, env } = lease;
    this.#watch(lease);
    return { attempt, allocation: { nodes: allocation.nodes, units: allocation.units }, env };
  }

  #watch(lease: HostLease): void {
    // The client must hear of a lease before it hears of its loss.
    const tell = (): void =>
      void setImmediate(() => {
        const { attempt, stopped, failure } = lease;
        if (this.leases.get(attempt.id) !== lease) return;
        // The executor stops what it runs, and the client hears of that in the answer to `execute`.
        if (this.leases.isExecuted(attempt.id)) return;
        if (stopped === 'preempted') this.#notify('preempt', { attempt });
        else if (failure) this.#notify('stop', { attempt, ...failure });
        else if (this.#isEnding && !this.closed)
          this.#notify('stop', { attempt, cause: 'cancelled' });
      });
    if (lease.signal.aborted) tell();
    else lease.signal.addEventListener('abort', tell);
  }
}
