// Attempts that join the queue together. One by one, the first would start before the queue knew of the others.
import type { MaybePromise } from '../lib/maybe-promise.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { Ticket } from '../scheduler/ticket.ts';

export class Batches {
  readonly #scheduler: Scheduler;
  readonly #open = new Map<Promise<unknown>, MaybePromise<Ticket | undefined>[]>();

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** The ticket is submitted once `batch` has settled, and every attempt that was given it is sized. */
  add(batch: Promise<unknown>, ticket: MaybePromise<Ticket | undefined>): void {
    if (!this.#open.has(batch)) {
      this.#open.set(batch, []);
      void Promise.allSettled([batch]).then(() => this.#submit(batch));
    }
    this.#open.get(batch)!.push(ticket);
  }

  async #submit(batch: Promise<unknown>): Promise<void> {
    const members = this.#open.get(batch)!;
    this.#open.delete(batch);
    const tickets: (Ticket | undefined)[] = [];
    for (const member of members) tickets.push(member instanceof Promise ? await member : member);
    this.#scheduler.submitAll(tickets.filter((ticket) => ticket?.state === 'new') as Ticket[]);
  }
}
