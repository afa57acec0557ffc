// The two halves of an attempt's life that need plugins: before it runs, and after.
import type { Action, Attempt, Decision } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { type Failure, type ParsedOutcome, realtimeOf } from '../model/outcome.ts';
import { defined, frozen } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import { masked } from '../model/secrets.ts';
import type { Task } from '../model/task.ts';
import type { Admission } from './admission.ts';
import { causeOf, type CausePatterns, withEvidence } from '../model/causes.ts';
import type { Clock } from '../lib/clock.ts';
import type { Hooks } from '../plugin/hooks.ts';
import type { HeldLease } from './lease.ts';
import type { Notices } from './notices.ts';
import { type Identity, prepare, type Prepared } from './prepare.ts';
import type { Ending } from './records.ts';
import { RejectedError } from '../plugin/rejection.ts';
import type { Site } from './site.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';

/** What to do after an attempt. */
export interface Verdict {
  readonly action: 'done' | Action;
  /** Milliseconds to wait before a retry. */
  readonly delay?: number;
  readonly reason?: string;
  /** Pass these to `prepare` for the next attempt. */
  readonly failures: readonly Failure[];
  /** The failure of an `onFailure` hook. */
  readonly error?: AllotError;
}

/** An ended attempt. `exportError` is an exporter's failure under `strict`. */
export interface Ended {
  readonly verdict: Verdict;
  readonly record: TraceRecord;
  readonly exportError?: AllotError;
}

export interface Parts {
  readonly hooks: Hooks;
  readonly notices: Notices;
  readonly admission: Admission;
  readonly clock: Clock;
  readonly causes: CausePatterns;
  readonly warn: (message: string) => void;
}

const FINISH: Decision = Object.freeze({ action: 'finish' });

export class Lifecycle {
  readonly parts: Parts;
  /** Makes ids unique across processes. */
  readonly #prefix = randomId();
  #ids = 0;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  newId(): string {
    return this.#prefix + (this.#ids++).toString(36);
  }

  identify(task: Task, failures: readonly Failure[]): Identity {
    const id = this.newId();
    return {
      id,
      taskId: task.id ?? failures[0]?.taskId ?? id,
      task,
      failures,
      submit: this.parts.clock.now(),
    };
  }

  /** Writes no record. */
  prepare(identity: Identity, site: Site): MaybePromise<Prepared> {
    return prepare(identity, site, (attempt) => this.parts.hooks.beforeSubmit(attempt));
  }

  /** Asks `beforeStart`, and tells of the start. If it throws, release the lease and `refuse`. */
  start(lease: HeldLease): void {
    const { attempt } = lease;
    this.parts.hooks.beforeStart(attempt);
    this.parts.notices.progress(() => ({
      state: 'running',
      attempt,
      nodes: lease.allocation.nodes,
    }));
  }

  /** Ends an attempt that never ran, because it was refused. */
  refuse(attempt: Attempt, error: AllotError): MaybePromise<Ended> {
    const outcome = {
      cause: 'error' as const,
      message: error.message,
      complete: this.parts.clock.now(),
    };
    const decision = error instanceof RejectedError ? { action: error.action } : FINISH;
    return this.#conclude(
      { attempt, status: 'FAILED', outcome, decision },
      { ...decision, failures: attempt.failures, error },
    );
  }

  /** Ends an attempt that never ran, because it was cancelled. */
  abandon(attempt: Attempt): MaybePromise<Ended> {
    const outcome = { cause: 'cancelled' as const, complete: this.parts.clock.now() };
    return this.#conclude(
      { attempt, status: 'ABORTED', outcome },
      { action: 'terminate', failures: attempt.failures },
    );
  }

  /** Releases the lease, settles the cause, asks the policy and writes the record. */
  end(
    attempt: Attempt,
    given: ParsedOutcome,
    lease: HeldLease | undefined,
    site: Site,
  ): MaybePromise<Ended> {
    const { admission, clock, causes } = this.parts;
    if (lease) admission.release(lease);
    const { failures, resources } = attempt;
    const outcome = Object.assign(withEvidence(given, causes), {
      start: given.start ?? lease?.start,
      complete: given.complete ?? clock.now(),
    });
    const cause = causeOf(outcome, realtimeOf(outcome), resources.time, causes);

    if (!cause)
      return this.#conclude(
        { attempt, status: 'COMPLETED', outcome, lease },
        { action: 'done', failures },
      );
    if (lease?.stopped) {
      const reason =
        lease.stopped === 'preempted' ? 'preempted for a task of higher priority' : undefined;
      const decision = reason ? { action: 'retry' as const, reason } : undefined;
      const ending = {
        attempt,
        status: 'ABORTED' as const,
        outcome: { ...outcome, cause: lease.stopped },
        lease,
        decision,
      };
      return this.#conclude(ending, { action: 'terminate', ...decision, failures });
    }

    const { deviceMemory = lease?.deviceMemory } = outcome;
    const failure = frozen(
      defined({
        ...outcome,
        cause,
        message: masked(outcome.message, this.parts.notices.secretsOf(attempt)),
        deviceMemory,
        taskId: attempt.taskId,
        resources,
        queue: attempt.queue,
      }),
    );
    return andThen(this.#decide(attempt, failure, site), (verdict) =>
      this.#conclude(
        { attempt, status: 'FAILED', outcome: failure, lease, decision: verdict },
        verdict,
      ),
    );
  }

  #decide(attempt: Attempt, failure: Failure, site: Site): MaybePromise<Verdict & Decision> {
    const failures = Object.freeze([...attempt.failures, failure]);
    const next = async (): Promise<Attempt | undefined> => {
      const retry = await this.prepare(this.identify(attempt.task, failures), site);
      return retry.error ? undefined : retry.attempt;
    };
    const broken = (error: unknown): Verdict & Decision => {
      if (!(error instanceof AllotError)) throw error;
      this.parts.warn(error.message);
      return { ...FINISH, reason: error.message, failures, error };
    };
    try {
      const decided = this.parts.hooks.onFailure(
        Object.freeze({ attempt, failure, decision: FINISH, next }),
      );
      const verdict = andThen(decided, (decision) => ({
        ...masked(decision, this.parts.notices.secretsOf(attempt)),
        action: decision.action,
        failures,
      }));
      return verdict instanceof Promise ? verdict.catch(broken) : verdict;
    } catch (error) {
      return broken(error);
    }
  }

  /** The freed capacity is offered only now, so that the next task is sized knowing of this one. */
  #conclude(ending: Ending, verdict: Verdict): MaybePromise<Ended> {
    const { record, error } = this.parts.notices.trace(ending);
    if (ending.lease) this.parts.admission.wake();
    return andThen(error, (exportError) => ({ verdict, record, exportError }));
  }
}

export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(6));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
