// The loop that drives one task from its first attempt to its last.
import type { Unit } from '../cluster/allocation.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, messageOf } from '../model/errors.ts';
import type { Failure, Outcome, ParsedOutcome } from '../model/outcome.ts';
import { frozen } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Task } from '../model/task.ts';
import { onAbort } from '../lib/abort.ts';
import type { Admission, Ticket } from './admission.ts';
import type { Booking } from './booking.ts';
import type { Awaitable } from '../plugin/events.ts';
import { parseOutcome } from './input.ts';
import type { HeldLease, Lease } from './lease.ts';
import type { Ended, Lifecycle, Verdict } from './lifecycle.ts';
import type { Identity, Prepared } from './prepare.ts';
import type { Site } from './site.ts';
import type { MaybePromise } from '../lib/maybe-promise.ts';

/** Runs one attempt. Returning nothing is a success, and throwing is a failure. */
export type Executor = (attempt: Attempt, lease: Lease) => Awaitable<Outcome | undefined | void>;

/** How a task that `host.run` drove has ended. */
export interface TaskResult {
  /** Later releases may add statuses. */
  readonly status: 'completed' | 'failed' | 'ignored' | 'cancelled';
  /** The last verdict's action. */
  readonly action: Exclude<Verdict['action'], 'retry'>;
  /** Why the host refused the task, or the failure of a plugin. */
  readonly error?: AllotError;
  readonly attempts: readonly TraceRecord[];
}

export interface Assignment {
  readonly task: Task;
  readonly execute: Executor;
  readonly site: Site;
  readonly signal?: AbortSignal;
  readonly books: boolean;
  readonly failures?: readonly Failure[];
  readonly adopt?: Attempt;
  readonly held?: readonly Unit[];
}

const STATUSES = {
  done: 'completed',
  ignore: 'ignored',
  finish: 'failed',
  terminate: 'failed',
} as const;

const NO_FAILURES = Object.freeze([]);

/** Nothing here awaits unless there is something to wait for, so a task starts at the size just chosen. */
export class TaskRun {
  readonly #lifecycle: Lifecycle;
  readonly #assignment: Assignment;
  #ticket: Ticket;
  /** The attempt in hand, as last sized. */
  #attempt!: Attempt;

  constructor(lifecycle: Lifecycle, assignment: Assignment) {
    this.#lifecycle = lifecycle;
    this.#assignment = assignment;
    this.#ticket = this.#admission.ticket(assignment.site.depth, assignment.signal);
  }

  get #admission(): Admission {
    return this.#lifecycle.parts.admission;
  }

  get #isCancelled(): boolean {
    return this.#admission.closed || this.#assignment.signal?.aborted === true;
  }

  async result(): Promise<TaskResult> {
    const { task, site, signal, adopt, failures: earlier = NO_FAILURES } = this.#assignment;
    const attempts: TraceRecord[] = [];
    let identity: Identity | undefined = this.#lifecycle.identify(task, earlier);

    for (let running = adopt; running || !this.#isCancelled; running = undefined) {
      const { verdict, record, exportError }: Ended = await (running
        ? this.#adopt(running)
        : this.#attemptOnce(identity));
      const { action, failures, delay, error = exportError } = verdict;
      attempts.push(record);
      if (exportError) return { status: 'failed', action: 'finish', error, attempts };
      if (record.status === 'ABORTED' && action !== 'retry') break;
      if (action !== 'retry')
        return { status: STATUSES[action], action, ...(error && { error }), attempts };

      if (delay && !this.#isCancelled) await this.#pause(delay);
      identity = this.#lifecycle.identify(task, failures);
      if (record.status === 'ABORTED') {
        // What this host preempted comes back at the same size, and keeps its place in the queue.
        this.#attempt = renewed(this.#attempt, identity);
        identity = undefined;
      } else {
        this.#ticket = this.#admission.ticket(site.depth, signal);
      }
    }
    return { status: 'cancelled', action: 'terminate', attempts };
  }

  /** With no identity, repeats the attempt in hand without sizing it. */
  async #attemptOnce(identity?: Identity): Promise<Ended> {
    const { site, books } = this.#assignment;
    let lease: HeldLease | undefined;
    try {
      // A task that had to wait is sized again when its turn comes, and waits on if it then differs.
      let first: Booking[] | undefined;
      for (let waited = true; waited;) {
        const prepared = identity && this.#lifecycle.prepare(identity, site);
        if (prepared) this.#accept(prepared instanceof Promise ? await prepared : prepared);
        const bookings = books
          ? site.booker.bookingsFor(this.#attempt)
          : site.booker.nothingFor(this.#attempt);
        const turn = this.#takeTurn(bookings, lease);
        first ??= bookings;
        waited = turn instanceof Promise;
        lease = turn instanceof Promise ? await turn : turn;
        if (!waited && first[0]!.attempt.shape !== this.#attempt.shape)
          this.#admission.resizeNext(first);
      }
      this.#lifecycle.start(lease!);
    } catch (error) {
      lease?.release();
      if (!(error instanceof AllotError)) throw error;
      const cancelled = error.code === 'cancelled' || error.code === 'closed';
      return cancelled
        ? this.#lifecycle.abandon(this.#attempt)
        : this.#lifecycle.refuse(this.#attempt, error);
    }

    return this.#execute(lease!);
  }

  /** It is booked even if the task is cancelled, since it occupies its capacity until it has stopped. */
  #adopt(attempt: Attempt): Promise<Ended> {
    const { site, books, held = [] } = this.#assignment;
    const bookings = books
      ? site.booker.alreadyHeld(attempt, held)
      : site.booker.nothingFor(attempt);
    const lease = this.#admission.tryAcquire(bookings, this.#ticket)!;
    this.#attempt = attempt;
    try {
      this.#lifecycle.start(lease);
    } catch (error) {
      // It is too late for a plugin to refuse it.
      if (!(error instanceof AllotError)) throw error;
    }
    return this.#execute(lease);
  }

  async #execute(held: HeldLease): Promise<Ended> {
    const { site, signal } = this.#assignment;
    if (signal?.aborted) held.cancel();
    const stopListening = onAbort(signal, () => held.cancel());
    let given: unknown;
    try {
      given = await this.#assignment.execute(held.attempt, held);
    } catch (thrown) {
      given = { exitCode: 1, message: messageOf(thrown) };
    }
    stopListening();
    let outcome: ParsedOutcome;
    try {
      outcome = parseOutcome(given);
    } catch (error) {
      // The work may well have succeeded, so it is not run again.
      held.release();
      return this.#lifecycle.refuse(held.attempt, error as AllotError);
    }
    return this.#lifecycle.end(held.attempt, outcome, held, site);
  }

  #accept({ attempt, error }: Prepared): void {
    this.#attempt = attempt;
    if (error) throw error;
  }

  /** Keeps the lease in hand if it still suits the attempt, and else exchanges it without losing place. */
  #takeTurn(bookings: Booking[], lease?: HeldLease): MaybePromise<HeldLease | undefined> {
    if (!lease) return this.#admission.takeTurn(bookings, this.#ticket, true);

    const same = bookings.find(({ attempt }) => booksTheSame(attempt, lease.attempt));
    if (same && !lease.stopped && !this.#isCancelled)
      return this.#admission.reassign(lease, same.attempt);
    this.#admission.release(lease);
    try {
      return this.#admission.takeTurn(bookings, this.#ticket, true);
    } finally {
      this.#admission.wake();
    }
  }

  #pause(delay: number): Promise<void> {
    return new Promise((resolve) => {
      const stopWatching = this.#admission.watch(this.#ticket, () => resolve(stopTimer()));
      const stopTimer = this.#lifecycle.parts.clock.after(delay, () => resolve(stopWatching()));
    });
  }
}

function booksTheSame(a: Attempt, b: Attempt): boolean {
  const same = (x: unknown, y: unknown): boolean =>
    x === y || JSON.stringify(x) === JSON.stringify(y);
  return same(a.shape, b.shape) && same(a.resources, b.resources) && same(a.consumes, b.consumes);
}

function renewed(attempt: Attempt, identity: Identity): Attempt {
  const alternatives = attempt.alternatives?.map((other) => renewed(other, identity));
  return frozen({
    ...attempt,
    id: identity.id,
    submit: identity.submit,
    ...(alternatives && { alternatives }),
  });
}
