// How an attempt ended, and what the policy makes of that.
import type { Clock } from '../lib/clock.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';
import { defined, frozen } from '../lib/plain.ts';
import type { Attempt, Decision } from '../model/attempt.ts';
import { causeOf, type CausePatterns, withEvidence } from '../model/causes.ts';
import { AllotError } from '../model/errors.ts';
import { type Failure, type ParsedOutcome, realtimeOf } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import { masked, secretsOf } from '../model/secrets.ts';
import type { Task } from '../model/task.ts';
import type { DecidedEvent, Hooks } from '../plugin/hooks.ts';
import { RejectedError } from '../plugin/rejection.ts';
import type { Verdict } from './api.ts';
import { FALLBACK, fallbackAfter, hiddenShortage } from './fallback.ts';
import type { HostLease } from './lease.ts';
import { prepare, type Prepared } from './prepare.ts';
import type { Site } from './site.ts';

/** All that goes into a record. The outcome has its cause and times settled. */
export interface Ending {
  readonly attempt: Attempt;
  readonly status: TraceRecord['status'];
  readonly outcome: ParsedOutcome & { complete: number };
  readonly verdict: Verdict;
  readonly lease?: HostLease;
  readonly decision?: Decision;
  /** The plugin that made the decision. */
  readonly decidedBy?: string;
}

/** What judging an outcome needs of a host. */
export interface Judge {
  readonly hooks: Hooks;
  readonly clock: Clock;
  readonly causes: CausePatterns;
  readonly warn: (message: string) => void;
  /** A task's next attempt, as declared and with a new id. */
  declare(task: Task, failures: readonly Failure[]): Attempt;
}

type Around = (ask: () => MaybePromise<DecidedEvent>) => MaybePromise<DecidedEvent>;

const FINISH: Decision = Object.freeze({ action: 'finish' });
const INCURABLE: Decision = Object.freeze({ action: 'finish', reason: 'no retry can cure it' });
const REQUEUE: Decision = { action: 'retry', reason: 'preempted for a task of higher priority' };

export function refused(attempt: Attempt, error: AllotError, complete: number): Ending {
  const decision = error instanceof RejectedError ? { action: error.action } : FINISH;
  return {
    attempt,
    status: 'FAILED',
    outcome: { cause: 'error', message: error.message, complete },
    verdict: { ...decision, failures: attempt.failures, error },
    decision,
    decidedBy: error.plugin,
  };
}

export function abandoned(attempt: Attempt, complete: number): Ending {
  const verdict = { action: 'terminate' as const, failures: attempt.failures };
  return { attempt, status: 'ABORTED', outcome: { cause: 'cancelled', complete }, verdict };
}

/**
 * Settles the cause and times of an outcome, in place, and asks `onFailure` about a failure, by way of `around`.
 * A driver that has rules of its own for a reduced attempt turns `fallsBack` off. */
export function judge(
  attempt: Attempt,
  given: ParsedOutcome,
  lease: HostLease | undefined,
  site: Site,
  host: Judge,
  around: Around,
  fallsBack: boolean,
): MaybePromise<Ending> {
  const { failures, resources } = attempt;
  const outcome = Object.assign(withEvidence(given, host.causes), {
    start: given.start ?? lease?.start,
    complete: given.complete ?? host.clock.now(),
    result: undefined,
  });
  const told = causeOf(outcome, realtimeOf(outcome), resources.time, host.causes);
  const cause = told ?? (fallsBack ? hiddenShortage(attempt, outcome, host) : undefined);
  if (!cause)
    return { attempt, status: 'COMPLETED', outcome, lease, verdict: { action: 'done', failures } };

  if (lease?.stopped && lease.stopped !== 'failed') {
    const decision = lease.stopped === 'preempted' ? REQUEUE : undefined;
    const verdict = { action: 'terminate' as const, ...decision, failures };
    const stopped = { ...outcome, cause: lease.stopped };
    return { attempt, status: 'ABORTED', outcome: stopped, lease, decision, verdict };
  }

  const nodes = outcome.nodes ?? lease?.allocation.nodes;
  const stop = lease?.failure;
  const failure = frozen(
    defined({
      ...outcome,
      cause: stop?.cause ?? cause,
      message: masked(stop?.message ?? outcome.message, secretsOf(attempt)),
      nodes: nodes?.length ? nodes : undefined,
      usage: outcome.usage ?? lease?.usage,
      annotations: masked(attempt.annotations, secretsOf(attempt)),
      deviceMemory: outcome.deviceMemory ?? lease?.deviceMemory,
      taskId: attempt.taskId,
      resources,
      queue: outcome.queue ?? attempt.queue,
    }),
  );
  return andThen(decide(attempt, failure, site, host, around), (decided): Ending => {
    const ending = { attempt, status: 'FAILED' as const, outcome: failure, lease, ...decided };
    if (!fallsBack || decided.verdict.error) return ending;
    const how = { cause: failure.cause, isHidden: !told };
    const decision = fallbackAfter(attempt, how, decided.decision!, host.hooks);
    if (!decision) return ending;
    const all = frozen([...failures, { ...failure, fellBack: true }]);
    return { ...ending, decision, decidedBy: FALLBACK, verdict: { ...decision, failures: all } };
  });
}

type Decided = Pick<Ending, 'verdict' | 'decision' | 'decidedBy'>;

function decide(
  attempt: Attempt,
  failure: Failure,
  site: Site,
  host: Judge,
  around: Around,
): MaybePromise<Decided> {
  const failures = Object.freeze([...attempt.failures, failure]);
  const sizeRetry = (): MaybePromise<Prepared> =>
    prepare(host.declare(attempt.task, failures), site, host.hooks);
  const next = async (): Promise<Attempt | undefined> => {
    const retry = await sizeRetry();
    return retry.error ? undefined : retry.attempt;
  };
  const refusal = async (): Promise<AllotError | undefined> => (await sizeRetry()).error;
  const answered = ({ decision: given, decidedBy }: DecidedEvent): Decided => {
    const decision = { ...masked(given, secretsOf(attempt)), action: given.action };
    return { verdict: { ...decision, failures }, decision, decidedBy };
  };
  const broken = (error: unknown): Decided => {
    if (!(error instanceof AllotError)) throw error;
    host.warn(error.message);
    const decision = { ...FINISH, reason: error.message };
    return { verdict: { ...decision, failures, error }, decision, decidedBy: error.plugin };
  };
  try {
    const event = Object.freeze({ attempt, failure, decision: FINISH, next, refusal });
    const decided = around(() => andThen(host.hooks.ask('onFailure', event), withoutFutileRetry));
    return decided instanceof Promise ? decided.then(answered, broken) : answered(decided);
  } catch (error) {
    return broken(error);
  }
}

function withoutFutileRetry(event: DecidedEvent): DecidedEvent {
  if (event.failure.cause !== 'invalid' || event.decision.action !== 'retry') return event;
  return Object.freeze({ ...event, decision: INCURABLE, decidedBy: undefined });
}
