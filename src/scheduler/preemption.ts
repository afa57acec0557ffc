// Which running attempts to stop for a waiting one of higher priority.
import { type Demand, fits, Placement, supposing } from './demand.ts';
import type { Size } from './size.ts';
import type { Ticket } from './ticket.ts';
import type { Timeline } from './timeline.ts';

/** The attempts that are being stopped for a ticket, and the capacity that is then its own. */
export interface Claim {
  readonly victims: readonly Ticket[];
  /** It is lifted, except while the scheduler chooses who goes next. */
  readonly placement: Placement;
}

const MOST_REMEMBERED = 1024;

export class Preemption {
  readonly #preemptible = new Set<Ticket>();
  /** How many of those hold each meter. */
  readonly #onMeters = new Map<string, number>();
  /** Sizes that would not fit if all that is below this priority were stopped. */
  readonly #hopeless = new Map<Size, { priority: number; version: number }>();

  readonly #timeline: Timeline;

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  get isPossible(): boolean {
    return this.#preemptible.size > 0;
  }

  add(ticket: Ticket): void {
    if (ticket.placement!.demand.preemptible) this.#count(ticket, 1);
  }

  delete(ticket: Ticket): void {
    const { preemptible, priority } = ticket.placement!.demand;
    if (preemptible) this.#count(ticket, -1);
    // The end of an attempt that could have been stopped anyway gives no new hope.
    for (const [size, found] of this.#hopeless)
      if (!preemptible || priority >= found.priority) this.#hopeless.delete(size);
  }

  forget(): void {
    this.#hopeless.clear();
  }

  couldFree(meter: string): boolean {
    return this.#onMeters.has(meter);
  }

  /** A quick test, which ignores promises and reservations: false if stopping attempts is certainly of no use. */
  mayHelp({ tree, size, charges }: Demand, priority: number): boolean {
    if (!this.isPossible) return false;
    if (charges.some((one) => !this.couldFree(one.key) && !tree.root.meters.hasRoomFor(one)))
      return false;
    if (!size) return true;
    const { version } = tree;
    const known = this.#hopeless.get(size);
    if (known?.version === version && priority <= known.priority) return false;
    if (supposingStopped(this.#below(priority), () => tree.fits(size.request))) return true;
    if (this.#hopeless.size >= MOST_REMEMBERED) this.forget();
    this.#hopeless.set(size, { priority, version });
    return false;
  }

  /** Whether a demand would fit if all that its ticket may stop were stopped. */
  helps(demand: Demand, ticket: Ticket): boolean {
    return supposingStopped(this.#stoppableBy(ticket), () => this.#fits(demand));
  }

  /** Stops the cheapest first, and none that it could do without. Call it only where `helps`. */
  plan(demand: Demand, preemptor: Ticket): Claim {
    const lifted: Ticket[] = [];
    for (const ticket of this.#stoppableBy(preemptor).sort(cheapestFirst)) {
      lifted.push(ticket);
      ticket.placement!.lift(true);
      if (this.#fits(demand)) break;
    }
    const victims = lifted.reverse().filter(({ placement }) => {
      placement!.lift(false);
      return !this.#fits(demand) && placement!.lift(true);
    });
    const placement = this.#timeline.throughout(demand, Infinity, Placement.take)!.lift(true);
    for (const victim of victims) victim.placement!.lift(false);
    return { victims, placement };
  }

  /** It is not known when the victims will have stopped, so every promise counts. */
  #fits(demand: Demand): boolean {
    return this.#timeline.throughout(demand, Infinity, fits);
  }

  /** A demoted account takes nothing from another. */
  #stoppableBy({ demands, account }: Ticket): Ticket[] {
    const below = this.#below(demands[0]!.priority);
    if (!account.isDemoted) return below;
    return below.filter(({ placement }) => placement!.demand.account === account.name);
  }

  #below(priority: number): Ticket[] {
    return [...this.#preemptible].filter(({ placement }) => placement!.demand.priority < priority);
  }

  #count(ticket: Ticket, change: 1 | -1): void {
    this.#preemptible[change > 0 ? 'add' : 'delete'](ticket);
    for (const { key } of ticket.placement!.demand.charges) {
      const count = (this.#onMeters.get(key) ?? 0) + change;
      if (count > 0) this.#onMeters.set(key, count);
      else this.#onMeters.delete(key);
    }
  }
}

function supposingStopped(tickets: readonly Ticket[], question: () => boolean): boolean {
  return supposing(
    tickets.map(({ placement }) => placement!),
    true,
    question,
  );
}

/** One that is stopping anyway costs nothing, and the latest to start loses the least work. */
function cheapestFirst(a: Ticket, b: Ticket): number {
  return (
    Number(b.isStopping) - Number(a.isStopping) ||
    a.placement!.demand.priority - b.placement!.demand.priority ||
    b.start - a.start ||
    a.startNumber - b.startNumber
  );
}
