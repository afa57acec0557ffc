// Chooses which waiting ticket may go while the first cannot.
import { type Demand, fits, fullMeterOf, Placement, supposing } from './demand.ts';
import type { Claim, Preemption } from './preemption.ts';
import type { Queue, WaitGroup } from './queue.ts';
import { Reservations } from './reservations.ts';
import { comparePriority, compareTickets, type Ticket } from './ticket.ts';
import type { Timeline } from './timeline.ts';

/** What the scheduler should do next for one ticket. */
export type Turn =
  | { readonly kind: 'start'; readonly ticket: Ticket; readonly placement: Placement }
  | { readonly kind: 'preempt'; readonly ticket: Ticket; readonly claim: Claim }
  | { readonly kind: 'resize'; readonly ticket: Ticket };

/** The scheduler's state, as a search needs it. */
export interface Situation {
  readonly queue: Queue;
  readonly timeline: Timeline;
  readonly preemption: Preemption;
  readonly claims: ReadonlyMap<Ticket, Claim>;
  now(): number;
  /** Whether a demand fits beside what runs and what is claimed, leaving reservations aside. */
  hasRoomFor(demand: Demand): boolean;
  /** The same, leaving meters aside too. */
  hasRoomInTree(demand: Demand): boolean;
}

type Ahead = (other: Ticket) => boolean;

/** One search of the queue. Nothing may start or end between its making and `end`. */
export class Backfill {
  /** Whether a reservation has turned away something that would fit. */
  hasHeldBack = false;
  readonly #situation: Situation;
  #reservations?: Reservations;

  constructor(situation: Situation) {
    this.#situation = situation;
  }

  /** The turn of the first ticket that can start or preempt. Under `short-first`, of the shortest. */
  next(): Turn | undefined {
    const { queue, claims, preemption } = this.#situation;
    let best: Ticket | undefined;
    const mayBeBest = (demand: Demand, ticket: Ticket): boolean =>
      !best ||
      (comparePriority(ticket, best) ||
        demand.handicap - best.demands[0]!.handicap ||
        compareTickets(ticket, best)) < 0;

    const heldUp = new Map<Ticket, string>();
    const hasRoom = (demand: Demand): boolean => this.#situation.hasRoomInTree(demand);
    for (const group of queue.groups) {
      if (!preemption.isPossible && !group.summary.some(hasRoom)) continue;
      const visit = (ticket: Ticket): void => {
        const { demands } = ticket;
        if (claims.has(ticket) || !mayBeBest(demands[0]!, ticket)) return;
        if (this.#mayGo(demands, ticket, aheadOf(ticket))) return void (best = ticket);
        const meter = demands.length === 1 ? this.#meterHoldingUp(ticket, group) : undefined;
        if (meter !== undefined) heldUp.set(ticket, meter);
      };
      // Its own reservation binds the rest of its group, but not the ticket itself.
      const first = group.first!;
      visit(first);
      let isWhole = true;
      group.search(
        (least, from) => {
          if (isWhole && this.#isStuckOnMeter(group, least[0]!)) queue.park(group);
          isWhole = false;
          const ahead: Ahead = (other) => compareTickets(other, from) <= 0;
          return mayBeBest(least[0]!, from) && this.#mayGo(least, from, ahead);
        },
        (ticket) => ticket !== first && visit(ticket),
      );
    }
    for (const [ticket, meter] of heldUp) queue.regroup(ticket, meter);
    return best && (this.start(best) ?? this.#preempt(best));
  }

  /** Books the first of a ticket's demands that fits beside the reservations ahead of it. */
  start(ticket: Ticket): Turn | undefined {
    for (const demand of ticket.demands) {
      if (!this.#situation.hasRoomFor(demand)) continue;
      const reserved = this.#against(demand, aheadOf(ticket), true);
      const placement = supposing(reserved, false, () => Placement.take(demand));
      if (placement) return { kind: 'start', ticket, placement };
    }
    return undefined;
  }

  /** The first ticket that `wanted` accepts, of those that lead a group or that there is room for. */
  find(wanted: (ticket: Ticket) => boolean): Ticket | undefined {
    const hasRoom = (demands: readonly Demand[]): boolean =>
      demands.some((demand) => this.#situation.hasRoomFor(demand));
    let found: Ticket | undefined;
    for (const group of this.#situation.queue.groups) {
      if (wanted(group.first!)) return group.first;
      if (!this.hasHeldBack) continue;
      group.search(
        (least) => !found && hasRoom(least),
        (ticket) => void (found ??= wanted(ticket) && hasRoom(ticket.demands) ? ticket : undefined),
      );
    }
    return found;
  }

  end(): void {
    this.#reservations?.giveBack();
  }

  #mayGo(demands: readonly Demand[], { demands: [own] }: Ticket, ahead: Ahead): boolean {
    for (const demand of demands)
      if (this.#mayStart(demand, ahead) || this.#mayPreempt(demand, own!.priority, ahead))
        return true;
    return false;
  }

  #mayStart(demand: Demand, ahead: Ahead): boolean {
    if (!this.#situation.hasRoomFor(demand)) return false;
    const reserved = this.#against(demand, ahead, true);
    if (reserved.length === 0 || supposing(reserved, false, () => fits(demand))) return true;
    this.hasHeldBack = true;
    return false;
  }

  #mayPreempt(demand: Demand, priority: number, ahead: Ahead): boolean {
    const { preemption } = this.#situation;
    if (!preemption.mayHelp(demand, priority)) return false;
    const reserved = this.#against(demand, ahead, false);
    return supposing(reserved, false, () => preemption.helps(demand, priority));
  }

  #preempt(ticket: Ticket): Turn {
    const [ahead, { priority }] = [aheadOf(ticket), ticket.demands[0]!];
    const demand = ticket.demands.find((one) => this.#mayPreempt(one, priority, ahead))!;
    const claim = supposing(this.#against(demand, ahead, false), false, () =>
      this.#situation.preemption.plan(demand, priority),
    );
    return { kind: 'preempt', ticket, claim };
  }

  /** A full meter of the ticket's, unless its group's own meter is one. */
  #meterHoldingUp({ demands: [demand] }: Ticket, group: WaitGroup): string | undefined {
    return this.#isFull(group.meter, demand!) ? undefined : fullMeterOf(demand!)?.key;
  }

  #isStuckOnMeter({ meter }: WaitGroup, least: Demand): boolean {
    return this.#isFull(meter, least) && !this.#situation.preemption.couldFree(meter!);
  }

  #isFull(meter: string | undefined, { tree, charges }: Demand): boolean {
    return charges.some((one) => one.key === meter && !tree.root.meters.hasRoomFor(one));
  }

  #against(demand: Demand, ahead: Ahead, startsNow: boolean): Placement[] {
    const situation = this.#situation;
    const { queue, timeline, claims } = situation;
    this.#reservations ??= new Reservations(queue, timeline, claims, situation.now());
    return this.#reservations.against(demand, ahead, startsNow);
  }
}

function aheadOf(ticket: Ticket): Ahead {
  return (other) => compareTickets(other, ticket) < 0;
}
