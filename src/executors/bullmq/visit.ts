// One visit of a job to a worker, which makes at most one attempt.
import { hostname } from 'node:os';
import { type Job, UnrecoverableError } from 'bullmq';
import {
  AllotError,
  type Attempt,
  type Host,
  type Lease,
  type TaskInput,
  type Verdict,
} from '../../index.ts';
import { type Executed, executeAndReport, type JobExecutor, saysJobLeft } from './execute.ts';
import type { HeldJob } from './held-job.ts';
import { belongsElsewhere, follow, move, originOf, type QueueNamed } from './move.ts';

export interface Setting {
  readonly host: Host;
  readonly execute: JobExecutor;
  readonly taskOf: (job: Job) => Partial<TaskInput> | PromiseLike<Partial<TaskInput>>;
  readonly queueNamed: QueueNamed;
}

export class Visit {
  readonly held: HeldJob;
  readonly #setting: Setting;
  readonly #wait = new AbortController();
  #lease?: Lease;
  #cancelled = false;

  constructor(held: HeldJob, setting: Setting) {
    this.held = held;
    this.#setting = setting;
  }

  /** If the job has not started, it goes back to the queue. */
  stopWaiting(): void {
    this.#wait.abort();
  }

  /** Stops the attempt, and fails the job if it is still this worker's. */
  cancel(): void {
    this.#cancelled = true;
    this.stopWaiting();
    this.#lease?.cancel();
  }

  /** The job will run elsewhere if its lock is lost, so it must not go on here. */
  async checkLock(): Promise<void> {
    if (!(await this.held.isLocked().catch(() => true))) this.cancel();
  }

  /** Gives the job's value, or throws what tells BullMQ what becomes of the job. */
  async process(): Promise<unknown> {
    const { held } = this;
    const { host, queueNamed } = this.#setting;
    const { failures = [], started, movedTo } = held.state;
    if (movedTo) return follow(held, queueNamed);
    if (started && held.job.stalledCounter > started.stalls) {
      const { attempt, hostname, start } = started;
      const message = `its worker on ${hostname} died, or lost touch with Redis`;
      const outcome = { cause: 'node-failure', message, hostname, start } as const;
      return this.#obey({ verdict: await host.report({ ...attempt, failures }, outcome) });
    }

    const attempt = await host.prepare(await this.#task(), failures);
    if (belongsElsewhere(held, attempt)) return move(held, attempt, queueNamed);
    const lease = await this.#acquire(attempt);
    const start: JobExecutor = async (attempt, lease) => {
      await this.#noteStart(attempt);
      lease.signal.throwIfAborted();
      return this.#setting.execute(attempt, lease);
    };
    return this.#obey(await executeAndReport(host, start, Object.assign(lease, { job: held.job })));
  }

  async #task(): Promise<TaskInput> {
    const { job } = this.held;
    const { queue, id } = originOf(this.held);
    return { name: job.name, id: `${queue}:${id}`, queue, ...(await this.#setting.taskOf(job)) };
  }

  async #acquire(attempt: Attempt): Promise<Lease> {
    try {
      this.#lease = await this.#setting.host.acquire(attempt, { signal: this.#wait.signal });
    } catch (error) {
      // `prepare` has found it a place in the fleet, so a misfit is only this worker's.
      const isForAnother =
        error instanceof AllotError && ['misfit', 'cancelled'].includes(error.code);
      if (!isForAnother) throw error;
      return this.#giveUp();
    }
    if (this.#cancelled) this.#lease.cancel();
    return this.#lease;
  }

  /** Enough for another worker to report the attempt. Variables may hold secrets, and stay out. */
  #noteStart(attempt: Attempt): Promise<void> {
    const task = { ...attempt.task, env: undefined };
    return this.held.save({
      started: {
        attempt: { ...attempt, task, env: {}, failures: [], alternatives: undefined },
        hostname: hostname(),
        start: Date.now(),
        stalls: this.held.job.stalledCounter,
      },
    });
  }

  async #obey({ verdict, result, thrown }: Executed): Promise<unknown> {
    if (verdict.action === 'done') return result;
    if (saysJobLeft(thrown)) throw thrown;
    await this.held.save({ failures: verdict.failures, started: undefined });
    if (this.#lease?.stopped) return this.#giveUp();

    const message = describe(verdict);
    if (verdict.action !== 'retry' || thrown instanceof UnrecoverableError)
      throw new UnrecoverableError(message);
    return this.held.retry(message, verdict.delay);
  }

  #giveUp(): Promise<never> {
    if (this.#cancelled) throw new UnrecoverableError('the job was cancelled.');
    return this.held.handBack();
  }
}

function describe({ failures, reason }: Verdict): string {
  const { cause, exitCode, message } = failures.at(-1)!;
  const exit = exitCode ? `, exit ${exitCode}` : '';
  const head = `attempt ${failures.length} failed (${cause}${exit})${reason ? `: ${reason}` : ''}`;
  return message ? `${head}\n${message}` : head;
}
