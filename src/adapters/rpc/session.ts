// One client's use of a host. Attempts travel whole, so all that is kept is who waits and who holds.
import {
  type Allocation,
  AllotError,
  type Attempt,
  type Host,
  type Lease,
  type Outcome,
  type RunStatus,
  type Verdict,
} from '../../index.ts';

export interface LeaseJson extends Pick<Lease, 'attempt' | 'env'> {
  readonly allocation: Allocation;
}

export function hostClosed(): AllotError {
  return new AllotError('closed', 'the host is closed.');
}

export class Session {
  readonly #host: Host;
  readonly #onPreempt: (attempt: Attempt) => void;
  /** How to end each wait. Its turn may have just come, and it then has a lease afterwards. */
  readonly #waits = new Map<string, () => Promise<unknown>>();
  readonly #leases = new Map<string, Lease>();
  #closing?: Promise<void>;

  constructor(host: Host, onPreempt: (attempt: Attempt) => void) {
    this.#host = host;
    this.#onPreempt = onPreempt;
  }

  async acquire(attempt: Attempt, resize?: boolean): Promise<LeaseJson> {
    // A lease that needs no wait is then known to the very next line.
    const now = this.tryAcquire(attempt);
    if (now) return now;
    const controller = new AbortController();
    const turn = this.#host
      .acquire(attempt, { signal: controller.signal, resize })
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
    const lease = this.#host.tryAcquire(attempt);
    return lease && this.#keep(lease);
  }

  async cancel({ id }: Attempt): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.#leases.get(id)?.cancel();
  }

  async release({ id }: Attempt): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.#leases.get(id)?.release();
    this.#leases.delete(id);
  }

  async report(attempt: Attempt, outcome: Outcome): Promise<Verdict> {
    if (this.#waits.has(attempt.id)) await this.#waits.get(attempt.id)!();
    const lease = this.#leases.get(attempt.id);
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

  /** Attempts that still hold a lease will never be reported, so they are recorded as ABORTED. */
  close(status?: RunStatus): Promise<void> {
    return (this.#closing ??= this.#close(status));
  }

  async #close(status?: RunStatus): Promise<void> {
    await Promise.all([...this.#waits.values()].map((end) => end()));
    const reports = [...this.#leases.values()].map((lease) => {
      lease.cancel();
      return this.report(lease.attempt, { cause: 'cancelled' });
    });
    await Promise.all([this.#host.close({ status }), ...reports]);
  }

  #keep(lease: Lease): LeaseJson {
    const { attempt, allocation, env } = lease;
    this.#leases.set(attempt.id, lease);
    if (attempt.preemptible) this.#watch(lease);
    return { attempt, allocation: { nodes: allocation.nodes, units: allocation.units }, env };
  }

  #watch(lease: Lease): void {
    // The client must hear of a lease before it hears of its loss.
    const tell = (): void =>
      void setImmediate(() => {
        if (lease.stopped === 'preempted' && this.#leases.get(lease.attempt.id) === lease)
          this.#onPreempt(lease.attempt);
      });
    if (lease.signal.aborted) tell();
    else lease.signal.addEventListener('abort', tell);
  }
}
