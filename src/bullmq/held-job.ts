// A job while this worker has its lock: what it carries, and how that is saved.
import { type Job, WaitingError, type Worker } from 'bullmq';
import type { Attempt, Failure } from '../index.ts';

/** What travels from worker to worker, under the key `allot` of a job's data. */
export interface CarriedState {
  readonly failures?: readonly Failure[];
  /** The last attempt to start, unless it has failed. `stalls` is how often the job had stalled by then. */
  readonly started?: {
    readonly attempt: Attempt;
    readonly hostname: string;
    readonly start: number;
    readonly stalls: number;
  };
  /** The job in another queue that does this one's work. */
  readonly movedTo?: Address;
  /** Of such a job: the one that was first added, and the number of the attempt that moved. */
  readonly movedFrom?: Address & { readonly attempt: number };
}

export interface Address {
  readonly queue: string;
  readonly id: string;
}

export class HeldJob {
  readonly job: Job;
  readonly fetchedAt = performance.now();
  readonly #worker: Worker;

  constructor(job: Job, worker: Worker) {
    this.job = job;
    this.#worker = worker;
  }

  get state(): CarriedState {
    const data: unknown = this.job.data;
    if (typeof data !== 'object' || data === null || Array.isArray(data))
      throw new Error("a job's data must be an object, for its failures to travel in.");
    return (data as { allot?: CarriedState }).allot ?? {};
  }

  /** A lock runs out when Redis is away for long, and another worker may have the job by then. */
  async isLocked(): Promise<boolean> {
    return (await this.job.extendLock(this.job.token!, this.#worker.opts.lockDuration!)) === 1;
  }

  /** BullMQ lets anyone write a job's data, so the lock is checked first. */
  async save(change: CarriedState): Promise<void> {
    if (!(await this.orLeave(this.isLocked()))) throw new WaitingError();
    await this.orLeave(
      this.job.updateData({ ...this.job.data, allot: { ...this.state, ...change } }),
    );
  }

  /** Trouble with Redis must not fail a job. It is left active, to stall and be taken up again. */
  async orLeave<T>(call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      this.#worker.emit('error', error as Error);
      throw new WaitingError();
    }
  }

  /** Makes BullMQ retry the next error. It reads this object's options, not those in Redis. */
  allowRetry(delay = 0): void {
    this.job.opts.attempts = this.job.attemptsMade + 2;
    this.job.opts.backoff = { type: 'fixed', delay: Math.ceil(delay) };
  }
}
