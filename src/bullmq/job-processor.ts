// Processes a job from when a worker fetches it until it leaves, which takes at most one attempt.
import { hostname } from 'node:os';
import { type Job, UnrecoverableError } from 'bullmq';
import {
  AllotError,
  type Attempt,
  type Host,
  type Lease,
  maskSecrets,
  type TaskInput,
  type Verdict,
} from '../index.ts';
import { type Executed, executeAndReport, type JobExecutor, saysJobLeft } from './execute.ts';
import type { HandBack } from './hand-back.ts';
import type { HeldJob } from './held-job.ts';
import { belongsElsewhere, follow, move, originOf, type QueueNamed } from './move.ts';
import type { SharedMeters } from './shared-meters.ts';

export interface WorkerContext {
  readonly host: Host;
  readonly execute: JobExecutor;
  readonly taskOf: (job: Job) => Partial<TaskInput> | PromiseLike<Partial<TaskInput>>;
  readonly queueNamed: QueueNamed;
  readonly handBack: HandBack;
  readonly sharedMeters?: SharedMeters;
}

/** A failure that BullMQ is to retry. */
class Retry extends Error {}

export class JobProcessor {
  readonly #held: HeldJob;
  readonly #context: WorkerContext;
  readonly #wait = new AbortController();
  #lease?: Lease;
  #cancelled = false;

  constructor(held: HeldJob, context: WorkerContext) {
    this.#held = held;
    this.#context = context;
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
    if (!(await this.#held.isLocked().catch(() => true))) this.cancel();
  }

  /** Gives the job's value, or throws what tells BullMQ what becomes of the job. */
  async process(): Promise<unknown> {
    try {
      return await this.#advance();
    } catch (error) {
      if (error instanceof Retry || error instanceof UnrecoverableError || saysJobLeft(error))
        throw error;
      if (error instanceof AllotError && error.code === 'closed') return this.#giveUp();
      // A misfit, a rejection or a task that is not valid, which the job's `attempts` must not repeat.
      throw new UnrecoverableError(error instanceof Error ? error.message : String(error));
    }
  }

  async #advance(): Promise<unknown> {
    const held = this.#held;
    const { host, queueNamed } = this.#context;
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
    if (!(await this.#takeSharedMeters(attempt))) return this.#giveUp();
    const lease = await this.#acquire(attempt);
    if (this.#isMisplaced(lease.attempt, attempt)) {
      lease.cancel();
      await host.report(lease.attempt, { cause: 'cancelled' });
      return this.#giveUp();
    }
    const start: JobExecutor = async (attempt, lease) => {
      await this.#noteStart(attempt);
      lease.signal.throwIfAborted();
      return this.#context.execute(attempt, lease);
    };
    return this.#obey(await executeAndReport(host, start, Object.assign(lease, { job: held.job })));
  }

  async #task(): Promise<TaskInput> {
    const { job } = this.#held;
    const origin = originOf(this.#held);
    const task = await this.#context.taskOf(job);
    const { name = job.name, id = `${origin.queue}:${origin.id}`, queue = origin.queue } = task;
    return { ...task, name, id, queue };
  }

  /** They come before the lease, since plugins count an attempt that has one as started. */
  async #takeSharedMeters(attempt: Attempt): Promise<boolean> {
    const { host, sharedMeters } = this.#context;
    const shares = sharedMeters?.sharesOf(attempt);
    if (!shares) return true;
    if (host.explain(attempt).verdict === 'impossible') return false;
    return this.#held.orLeave(sharedMeters!.take(this.#held.job, shares));
  }

  /** A new policy may have sized it again as it waited. It then starts over, for its new queue or shares. */
  #isMisplaced(leased: Attempt, prepared: Attempt): boolean {
    const { sharedMeters } = this.#context;
    if ([prepared, ...(prepared.alternatives ?? [])].includes(leased)) return false;
    if (belongsElsewhere(this.#held, leased)) return true;
    return sharedMeters !== undefined && !sharedMeters.covers(prepared, leased);
  }

  async #acquire(attempt: Attempt): Promise<Lease> {
    try {
      this.#lease = await this.#context.host.acquire(attempt, { signal: this.#wait.signal });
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

  /** Enough for another worker to report the attempt. What may hold secrets stays out, or is masked. */
  #noteStart(attempt: Attempt): Promise<void> {
    const { task, env, annotations, executorOptions, reasons } = attempt;
    const [words] = maskSecrets([{ task, annotations, reasons }, executorOptions] as const, env);
    return this.#held.save({
      started: {
        attempt: {
          ...attempt,
          ...words,
          task: { ...words.task, env: undefined },
          env: {},
          executorOptions: undefined,
          failures: [],
          alternatives: undefined,
        },
        hostname: hostname(),
        start: Date.now(),
        stalls: this.#held.job.stalledCounter,
      },
    });
  }

  async #obey({ verdict, result, thrown }: Executed): Promise<unknown> {
    if (verdict.action === 'done') return result;
    if (saysJobLeft(thrown)) throw thrown;
    await this.#held.save({ failures: verdict.failures, started: undefined });
    // A plugin's stop is a failure, on which the policy has decided. Any other spends no attempt.
    const stopped = this.#lease?.stopped;
    if (stopped && stopped !== 'failed') return this.#giveUp();

    const retries = verdict.action === 'retry' && !(thrown instanceof UnrecoverableError);
    if (retries) this.#held.allowRetry(verdict.delay);
    const error = new (retries ? Retry : UnrecoverableError)(describe(verdict));
    throw Object.assign(error, { cause: thrown });
  }

  #giveUp(): Promise<never> {
    if (this.#cancelled) throw new UnrecoverableError('the job was cancelled.');
    return this.#context.handBack(this.#held, this.#lease !== undefined);
  }
}

function describe({ failures, reason }: Verdict): string {
  const { cause, exitCode, message } = failures.at(-1)!;
  const exit = exitCode ? `, exit ${exitCode}` : '';
  const head = `attempt ${failures.length} failed (${cause}${exit})${reason ? `: ${reason}` : ''}`;
  return message ? `${head}\n${message}` : head;
}
