// Attempts that are out of the queue for a time.
import type { Clock } from '../lib/clock.ts';
import { Heap } from '../lib/heap.ts';
import type { Ticket } from './ticket.ts';

/** Gives the ticket to wait with again, unless the attempt can no longer wait. */
export type Return = () => Ticket | undefined;

interface Deferral {
  readonly until: number;
  readonly comeBack: Return;
  readonly stopTimer: () => void;
  index: number;
}

/** Those whose time has come return together. One by one, the first to return would pass all the others. */
export class Deferrals {
  readonly #pending = new Heap<Deferral>((a, b) => a.until - b.until);
  readonly #onReturn: (tickets: Iterable<Ticket>) => void;

  constructor(onReturn: (tickets: Iterable<Ticket>) => void) {
    this.#onReturn = onReturn;
  }

  /** Returns a way to call it off. */
  add(delay: number, clock: Clock, comeBack: Return): () => void {
    const until = clock.now() + delay;
    // A real timer may fire a little early.
    const onTime = (): void => this.#onReturn(this.#dueBy(Math.max(until, clock.now())));
    const deferral = { until, comeBack, stopTimer: clock.after(delay, onTime), index: 0 };
    this.#pending.add(deferral);
    return () => this.#remove(deferral);
  }

  *#dueBy(time: number): Generator<Ticket> {
    for (let first; (first = this.#pending.first) && first.until <= time;) {
      this.#remove(first);
      const ticket = first.comeBack();
      if (ticket) yield ticket;
    }
  }

  #remove(deferral: Deferral): void {
    this.#pending.remove(deferral);
    deferral.stopTimer();
  }
}
