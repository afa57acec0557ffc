// The loop that drives one task from its first attempt to its last.
import { onAbort } from '../lib/abort.ts';
import type { MaybePromise } from '../lib/maybe-promise.ts';
import { defined, frozen } from '../lib/plain.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, messageOf } from '../model/errors.ts';
import { isOutcomeUnknown, type Outcome, type ParsedOutcome } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Task } from '../model/task.ts';
import type { Arrival } from '../scheduler/ticket.ts';
import type { Executor, RunOptions, TaskResult } from './api.ts';
import {
  AttemptMachine,
  deciding,
  type Ended,
  type HostContext,
  type WaitOptions,
} from './attempt.ts';
import { parseOutcome } from './input.ts';
import type { Lease } from './lease.ts';
import type { Site } from './site.ts';

const STATUSES = {
  done: 'completed',
  ignore: 'ignored',
  finish: 'failed',
  terminate: 'failed',
} as const;

export const NO_FAILURES: readonly never[] = Object.freeze([]);

/**
 * Nothing here awaits unless there is something to wait for, so a task starts at the size just chosen.
 * It makes no closure, since every waiting task would hold the variables of one.
 */
export async function runTask(
  task: Task,
  execute: Executor,
  site: Site,
  host: HostContext,
  options: RunOptions,
): Promise<TaskResult> {
  const { signal, book, remote, held = [] } = options;
  let { adopt, batch, failures = NO_FAILURES } = options;
  const submitter = deciding.current;
  let attempts: TraceRecord[] = [];
  /** What this host preempted keeps its place in the queue, and its size unless the policy has changed. */
  let preempted: Attempt | undefined;
  let arrival: Arrival | undefined;

  while (adopt || !isCancelled(host, signal)) {
    const { generation } = host.hooks;
    const declared = host.declare(task, failures);
    const attempt = adopt ?? (preempted ? renewed(preempted, declared) : declared);
    const machine = new AttemptMachine(host, site, attempt, { remote });
    if (adopt) machine.adopt(held, book, options.started);
    // A task that `onFailure` submits may need its submitter's capacity, so it waits alone.
    else if (batch && !submitter) {
      arrival = host.scheduler.arrive();
      await machine.waitIn(batch, { signal, arrival, book, resize: true });
      // Like a task that is cancelled before it is submitted, it leaves no record.
      if (machine.state === 'withdrawn' && !machine.lease && !machine.hasWaited) break;
    } else {
      arrival ??= host.scheduler.arrive(declared.submit);
      const sizing = preempted ? undefined : machine.size(signal, host.closing);
      if (sizing) await sizing;
      const resize = !preempted;
      const waiting = waitOrRefuse(machine, { signal, arrival, book, resize, submitter });
      if (waiting) await waiting;
    }

    let ending: MaybePromise<Ended>;
    let given: unknown;
    if (machine.state === 'recorded') ending = machine.ended!;
    else if (!machine.lease) ending = machine.abandon();
    else {
      const stopListening = signal && cancelOn(signal, machine.lease);
      try {
        // An adopted attempt occupies its capacity until it has been stopped.
        given =
          machine.lease.stopped && !adopt
            ? { cause: 'cancelled' }
            : await unlessLost(execute, machine);
      } catch (thrown) {
        if (isOutcomeUnknown(thrown)) return leaveOpen(machine, thrown, attempts);
        given = { exitCode: 1, message: messageOf(thrown) };
      } finally {
        stopListening?.();
      }
      ending = endWith(given, machine);
    }

    const { verdict, record, exportError } =
      ending instanceof Promise ? await unlessCancelled(ending, machine, signal) : ending;
    const { action, delay, error = exportError } = verdict;
    // A list that grows takes room for 17, and most tasks have one attempt.
    if (attempts.length === 0) attempts = [record];
    else attempts.push(record);
    if (action !== 'retry') machine.forget();
    failures = verdict.failures;
    if (exportError) return { status: 'failed', action: 'finish', error, attempts, failures };
    if (record.status === 'ABORTED' && action !== 'retry') break;
    if (action === 'terminate' && machine.isInterrupted) break;
    if (action !== 'retry')
      return defined({
        status: STATUSES[action],
        action,
        error,
        attempts,
        failures,
        result: (given as Outcome | undefined)?.result,
      });

    if (delay && !isCancelled(host, signal)) await machine.pause(delay, signal);
    preempted = record.status === 'ABORTED' ? machine.attempt : undefined;
    if (!preempted) arrival = undefined;
    if (generation !== host.hooks.generation) preempted = undefined;
    adopt = batch = undefined;
  }
  return { status: 'cancelled', action: 'terminate', attempts, failures };
}

function isCancelled({ closing }: HostContext, signal?: AbortSignal): boolean {
  return closing.aborted || signal?.aborted === true;
}

function cancelOn(signal: AbortSignal, lease: Lease): () => void {
  if (signal.aborted) lease.cancel();
  return onAbort(signal, () => lease.cancel());
}

function unlessCancelled(
  ending: Promise<Ended>,
  machine: AttemptMachine,
  signal?: AbortSignal,
): Promise<Ended> {
  return signal ? ending.finally(onAbort(signal, () => machine.interrupt())) : ending;
}

function waitOrRefuse(machine: AttemptMachine, options: WaitOptions): MaybePromise<void> {
  if (machine.state === 'withdrawn') return;
  try {
    if (machine.error) throw machine.error;
    return machine.wait(options);
  } catch (error) {
    if (!(error instanceof AllotError)) throw error;
    void machine.refuse(error);
  }
}

/** The executor of an attempt whose node has left may never answer. */
function unlessLost(execute: Executor, machine: AttemptMachine): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const { lease } = machine;
    machine.whenLost(() => resolve({ cause: 'node-failure' }));
    Promise.resolve(execute(lease!.attempt, lease!)).then(resolve, reject);
  });
}

/** Its work may still go on, so it gets no record and no retry, and can be adopted later. */
function leaveOpen(
  machine: AttemptMachine,
  error: AllotError,
  attempts: TraceRecord[],
): TaskResult {
  machine.release();
  machine.host.observers.progress({ state: 'withdrawn', attempt: machine.lease!.attempt });
  return {
    status: 'failed',
    action: 'finish',
    error,
    attempts,
    failures: machine.attempt.failures,
  };
}

function endWith(given: unknown, machine: AttemptMachine): MaybePromise<Ended> {
  let outcome: ParsedOutcome;
  try {
    outcome = parseOutcome(given);
  } catch (error) {
    // The work may well have succeeded, so it is not run again.
    return machine.refuse(error as AllotError);
  }
  return machine.end(outcome);
}

/** The same size, as another attempt. */
export function renewed(attempt: Attempt, declared: Pick<Attempt, 'id' | 'submit'>): Attempt {
  const alternatives = attempt.alternatives?.map((other) => renewed(other, declared));
  const { id, submit } = declared;
  return frozen({ ...attempt, id, submit, ...(alternatives && { alternatives }) });
}
