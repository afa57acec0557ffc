// Runs a client's attempts on one of allot's executors, each in a folder of its own.
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Connection } from '../executors/connect.ts';
import { watchJob } from '../executors/job-state.ts';
import type { HostLease, Lease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';

export function noExecutor(): AllotError {
  return invalid('this server runs nothing. Start it with --executor.');
}

export class Execution {
  readonly executor: Connection;
  /** Whether attempts go to another system's queue. */
  readonly isRemote: boolean;
  readonly #folder: string;
  /** By lease, since a lease is good for one run. */
  readonly #outcomes = new WeakMap<Lease, Promise<Outcome>>();
  readonly #running = new WeakSet<Lease>();
  #starts = 0;

  /** `folder` is made when the first attempt starts. */
  constructor(executor: Connection, folder: string) {
    this.executor = executor;
    this.isRemote = executor.files !== 'local';
    this.#folder = resolve(folder);
  }

  /** Runs the lease's attempt to its end. `attempt` is the same one, with another command. */
  run(lease: Lease, attempt: Attempt = lease.attempt): Promise<Outcome> {
    if (this.#outcomes.has(lease)) throw invalid('this attempt has been executed already.');
    if (attempt.task.command === undefined)
      throw invalid(`task "${attempt.task.name}" has no command to run.`);
    this.#running.add(lease);
    const outcome = this.#start(lease as HostLease, attempt).finally(() =>
      this.#running.delete(lease),
    );
    this.#outcomes.set(lease, outcome);
    return outcome;
  }

  /** Its capacity must stay booked while its command runs. */
  checkEnded(lease?: Lease): void {
    if (lease && this.#running.has(lease))
      throw invalid('this attempt still runs. Cancel it, and wait for the answer to execute.');
  }

  /** What a lease's attempt came to, once it has ended. Undefined if it was not run here. */
  outcomeOf(lease: Lease): Promise<Outcome> | undefined {
    return this.#outcomes.get(lease);
  }

  async #start(lease: HostLease, attempt: Attempt): Promise<Outcome> {
    if (lease.stopped) return { cause: 'cancelled' };
    const hint = attempt.task.name.replace(/[^\w-]+/g, '-').slice(0, 60);
    const workdir = join(this.#folder, `${String(++this.#starts).padStart(4, '0')}-${hint}`);
    try {
      mkdirSync(workdir, { recursive: true });
      const watch = this.isRemote ? watchJob(this.executor.name, lease, workdir) : undefined;
      const outcome = await this.executor.start(attempt, lease, { workdir, ...watch });
      // A short job may have ended between two of its executor's looks.
      if (!['cancelled', 'submit-error'].includes(outcome.cause!)) watch?.onStarted();
      return outcome;
    } catch (error) {
      // As under `host.run`, an executor that throws has failed the attempt.
      return { exitCode: 1, message: messageOf(error) };
    }
  }
}
