// The leases that a server keeps for its client, by attempt id: who waits, who holds, and what runs.
import type { AcquireOptions, Verdict } from '../host/api.ts';
import type { Overruler } from '../host/attempt.ts';
import type { DriverHost } from '../host/host.ts';
import type { HostLease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import type { RunStatus } from '../plugin/events.ts';
import type { Execution } from './execution.ts';

interface Held {
  readonly lease: HostLease;
  /** Set once the server's executor has been given it. */
  outcome?: Promise<Outcome>;
  isRunning?: boolean;
  /** Its job's id at the executor, unless it ends with none. */
  nativeId?: Promise<string | undefined>;
}

export class Leases {
  readonly #host: DriverHost;
  readonly #execution?: Execution;
  /** How to end each wait. Its turn may have just come, and it then has a lease afterwards. */
  readonly #waits = new Map<string, () => Promise<unknown>>();
  readonly #held = new Map<string, Held>();

  constructor(host: DriverHost, execution?: Execution) {
    this.#host = host;
    this.#execution = execution;
  }

  get(id: string): HostLease | undefined {
    return this.#held.get(id)?.lease;
  }

  async acquire(attempt: Attempt, options: AcquireOptions): Promise<HostLease> {
    // The host refuses a second wait, which must leave the first as it is.
    if (this.#waits.has(attempt.id)) await this.#host.acquire(attempt);
    const controller = new AbortController();
    const remote = this.#execution?.executor.isRemote;
    const turn = this.#host
      .acquire(attempt, { remote, ...options, signal: controller.signal })
      .then((lease) => this.#keep(lease))
      .finally(() => this.#waits.delete(attempt.id));
    this.#waits.set(attempt.id, () => {
      controller.abort();
      return turn.catch(() => {});
    });
    return turn;
  }

  tryAcquire(attempt: Attempt): HostLease | undefined {
    const lease = this.#host.tryAcquire(attempt, { remote: this.#execution?.executor.isRemote });
    return lease && this.#keep(lease);
  }

  /** Runs an attempt that has a lease on the server's executor. A lease is good for one run. */
  execute(attempt: Attempt): Promise<Outcome> {
    const held = this.#held.get(attempt.id)!;
    if (held.outcome) throw invalid('this attempt has been executed already.');
    if (attempt.task.command === undefined)
      throw invalid(`task "${attempt.task.name}" has no command to run.`);
    held.isRunning = true;
    held.nativeId = new Promise((resolve) => {
      const outcome = this.#execution!.run(attempt, held.lease, (id) => resolve(String(id)));
      held.outcome = outcome.finally(() => {
        held.isRunning = false;
        resolve(undefined);
      });
    });
    return held.outcome!;
  }

  async nativeIdOf(id: string): Promise<string | undefined> {
    return this.#held.get(id)?.nativeId;
  }

  isExecuted(id: string): boolean {
    return this.#held.get(id)?.outcome !== undefined;
  }

  /** Its capacity must stay booked while its command runs. */
  checkEnded(id: string): void {
    if (this.#held.get(id)?.isRunning)
      throw invalid('this attempt still runs. Cancel it, and wait for the answer to execute.');
  }

  async cancel(id: string): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.get(id)?.cancel();
  }

  async release(id: string): Promise<void> {
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.checkEnded(id);
    this.get(id)?.release();
    this.#held.delete(id);
  }

  async report(attempt: Attempt, outcome: Outcome, overruler?: Overruler): Promise<Verdict> {
    const { id } = attempt;
    if (this.#waits.has(id)) await this.#waits.get(id)!();
    this.checkEnded(id);
    const held = this.#held.get(id);
    this.#held.delete(id);
    try {
      return await this.#host.report(attempt, outcome, overruler);
    } catch (error) {
      // A report that is not valid ends nothing, and can be made again.
      if (held && error instanceof AllotError && error.code === 'invalid-input')
        this.#held.set(id, held);
      throw error;
    }
  }

  async endWaits(): Promise<void> {
    await Promise.all([...this.#waits.values()].map((end) => end()));
  }

  /**
   * Closes the host, after `endWaits`. Attempts that still hold a lease will never be reported, so they
   * are stopped, and recorded with what `conclude` makes of the executor's outcome, if there is one.
   */
  async close(
    status: RunStatus | undefined,
    conclude: (attempt: Attempt, outcome?: Outcome) => Outcome,
  ): Promise<void> {
    const held = [...this.#held.values()];
    for (const { lease } of held) lease.cancel();
    const outcomes = await Promise.all(held.map(async ({ outcome }) => outcome));
    const reports = held.map(({ lease: { attempt } }, at) =>
      this.report(attempt, conclude(attempt, outcomes[at])),
    );
    await Promise.all([this.#host.close({ status }), ...reports]);
  }

  #keep(lease: HostLease): HostLease {
    this.#held.set(lease.attempt.id, { lease });
    return lease;
  }
}
