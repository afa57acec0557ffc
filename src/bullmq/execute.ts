// Runs the user's function for one attempt, and reports how that went.
import { DelayedError, type Job, RateLimitError, WaitingChildrenError, WaitingError } from 'bullmq';
import {
  AllotError,
  type Attempt,
  type Host,
  type Lease,
  type Outcome,
  type Verdict,
} from '../index.ts';

/** A lease, with the job that it is for. */
export interface JobLease extends Lease {
  readonly job: Job;
}

type JobOutcome = (Outcome & { result?: unknown }) | undefined | void;

/**
 * Runs one attempt, as for `host.run`: returning nothing is a success, and throwing is a failure. The
 * job's return value is the outcome's `result`, or with none, the outcome itself.
 */
export type JobExecutor = (
  attempt: Attempt,
  lease: JobLease,
) => JobOutcome | PromiseLike<JobOutcome>;

export interface Executed {
  readonly verdict: Verdict;
  readonly result?: unknown;
  readonly thrown?: unknown;
}

/** Whether this is one of the errors by which a processor says that the job has left it. */
export function saysJobLeft(thrown: unknown): boolean {
  return [DelayedError, WaitingError, WaitingChildrenError, RateLimitError].some(
    (kind) => thrown instanceof kind,
  );
}

export async function executeAndReport(
  host: Host,
  execute: JobExecutor,
  lease: JobLease,
): Promise<Executed> {
  const { attempt } = lease;
  const fail = async (thrown: unknown): Promise<Executed> => {
    if (saysJobLeft(thrown)) lease.cancel();
    const message = thrown instanceof Error ? thrown.message : String(thrown);
    const verdict = await host.report(
      attempt,
      lease.stopped ? { cause: 'cancelled' } : { exitCode: 1, message },
    );
    return { verdict, thrown };
  };

  let given: JobOutcome;
  try {
    given = await execute(attempt, lease);
  } catch (thrown) {
    return fail(thrown);
  }
  if (given instanceof Error) return fail(given);
  // What is no plain object goes to the host as it is, to be refused.
  const isPlain = Object.prototype.toString.call(given) === '[object Object]';
  const { result = given ?? {}, ...outcome } = given ?? {};
  try {
    const verdict = await host.report(attempt, isPlain ? outcome : given!);
    return { verdict, result };
  } catch (error) {
    if (!(error instanceof AllotError) || error.code !== 'invalid-input') throw error;
    return fail(
      new Error(`${error.message} Return an outcome, with the job's own value as its result.`),
    );
  }
}
