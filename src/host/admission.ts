// Gets attempts their leases, through the queue, and keeps track of who holds and who waits.
import type { ClusterState } from '../cluster/cluster.ts';
import type { Strategy } from '../cluster/core.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { onAbort } from '../lib/abort.ts';
import type { Booking } from './booking.ts';
import type { Clock } from '../lib/clock.ts';
import { HeldLease } from './lease.ts';
import type { Notices } from './notices.ts';
import { describeObstacle } from './queue/obstacle.ts';
import { Queue } from './queue/queue.ts';
import type { Waiter } from './queue/waiter.ts';
import type { MaybePromise } from '../lib/maybe-promise.ts';

/** A place in the queue. One task keeps its place when it is sized again or preempted. */
export interface Ticket {
  readonly arrival: number;
  readonly depth: number;
  readonly signal?: AbortSignal;
}

export class Admission {
  readonly #books: ClusterState;
  readonly #notices: Notices;
  readonly #queue: Queue;
  /** How to cancel each wait. */
  readonly #waits = new Set<() => void>();
  readonly #dispatch = (): void => this.#queue.dispatch();
  readonly #meterFreed = (key: string): void => this.#queue.meterFreed(key);
  #arrivals = 0;
  #closed = false;
  #waking = false;

  constructor(books: ClusterState, strategy: Strategy, clock: Clock, notices: Notices) {
    this.#books = books;
    this.#notices = notices;
    const release = (lease: HeldLease): void => {
      if (lease.released) return;
      this.release(lease);
      lease.onRelease?.();
      this.wake();
    };
    this.#queue = new Queue(
      strategy,
      (attempt, holdings) => new HeldLease(attempt, holdings, clock.now(), release),
    );
    books.listeners.add(this.#dispatch);
    books.meters.listeners.add(this.#meterFreed);
  }

  ticket(depth: number, signal?: AbortSignal): Ticket {
    return { arrival: this.#arrivals++, depth, signal };
  }

  /** A lease now, or undefined. It never waits, and never preempts. */
  tryAcquire(bookings: readonly Booking[], ticket: Ticket): HeldLease | undefined {
    const waiter = waiterFor(bookings, ticket, false, false);
    this.#queue.join(waiter);
    if (!waiter.lease) this.#queue.leave(waiter);
    return waiter.lease;
  }

  /** The lease itself if there was no wait. The promise rejects if the ticket's signal fires or the host closes. */
  acquire(bookings: readonly Booking[], ticket: Ticket): MaybePromise<HeldLease> {
    return this.takeTurn(bookings, ticket, false) as MaybePromise<HeldLease>;
  }

  /** As `acquire`; but with `mayResize`, a wait can also end with no lease, by `resizeNext`. */
  takeTurn(
    bookings: readonly Booking[],
    ticket: Ticket,
    mayResize: boolean,
  ): MaybePromise<HeldLease | undefined> {
    if (this.#closed || ticket.signal?.aborted) throw this.#cancellation(ticket);
    const waiter = waiterFor(bookings, ticket, true, mayResize);
    this.#queue.join(waiter);
    if (waiter.lease) return waiter.lease;

    const turn = new Promise<HeldLease | undefined>((resolve, reject) => {
      const stopWatching = this.watch(ticket, () => {
        this.#queue.leave(waiter);
        reject(this.#cancellation(ticket));
        this.#wakeSoon();
      });
      waiter.onTurn = (lease) => {
        stopWatching();
        resolve(lease);
      };
    });
    const { attempt } = bookings[0]!;
    this.#notices.progress(() => ({
      state: 'waiting',
      attempt,
      waitingFor: describeObstacle(waiter),
    }));
    return turn;
  }

  /** Calls back once if the ticket's signal fires or the host closes, until told to stop. */
  watch({ signal }: Ticket, callback: () => void): () => void {
    const cancel = (): void => {
      stop();
      callback();
    };
    const stopListening = onAbort(signal, cancel);
    const stop = (): void => {
      stopListening();
      this.#waits.delete(cancel);
    };
    this.#waits.add(cancel);
    return stop;
  }

  /** Frees a lease's capacity, but offers it to no one until `wake`. */
  release(lease: HeldLease): void {
    if (!lease.released) this.#queue.release(lease);
  }

  /** Wakes the queue of every host that shares the cluster. */
  wake(): void {
    this.#books.announce();
  }

  /** Lets a lease stand for the same attempt, sized again to the same amounts. */
  reassign(lease: HeldLease, attempt: Attempt): HeldLease {
    lease.attempt = attempt;
    this.#queue.track(lease);
    return lease;
  }

  /** A task has started at another size than it waited at, so the next in that line may fit too. */
  resizeNext(bookings: readonly Booking[]): void {
    this.#queue.resizeNext(bookings);
  }

  get closed(): boolean {
    return this.#closed;
  }

  close(): void {
    this.#closed = true;
    this.#books.listeners.delete(this.#dispatch);
    this.#books.meters.listeners.delete(this.#meterFreed);
    for (const cancel of this.#waits) cancel();
  }

  /** Many waiters are often cancelled together, and none of them should start meanwhile. */
  #wakeSoon(): void {
    if (this.#waking) return;
    this.#waking = true;
    queueMicrotask(() => {
      this.#waking = false;
      this.#dispatch();
    });
  }

  #cancellation({ signal }: Ticket): AllotError {
    if (!signal?.aborted) return new AllotError('closed', 'the host is closed.');
    return new AllotError('cancelled', 'the wait was cancelled.', {}, { cause: signal.reason });
  }
}

function waiterFor(
  bookings: readonly Booking[],
  { arrival, depth }: Ticket,
  mayPreempt: boolean,
  mayResize: boolean,
): Waiter {
  const {
    attempt: { priority },
    sharesGroupsMeter = false,
  } = bookings[0]!;
  return {
    bookings,
    sharesGroupsMeter,
    depth,
    priority,
    arrival,
    mayPreempt,
    mayResize,
    lease: undefined,
    onTurn: undefined,
    line: undefined,
    index: 0,
    overtaken: 0,
  };
}
