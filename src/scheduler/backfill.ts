// Chooses which waiting ticket may go while the first cannot.
import { NO_CHARGES } from '../cluster/meters.ts';
import { type Demand, fits, fullMeterOf, Placement, supposing } from './demand.ts';
import type { Claim, Preemption } from './preemption.ts';
import type { Promises } from './promises.ts';
import type { Form, Queue } from './queue.ts';
import { Reservations } from './reservations.ts';
import { comparePriority, compareTickets, type Ticket } from './ticket.ts';
import type { Timeline } from './timeline.ts';
import { ANY, type Bound, rowOf, shareOn, type WaitGroup } from './wait-group.ts';

/** What the scheduler should do next for one ticket. */
export type Turn =
  | { readonly kind: 'start'; readonly ticket: Ticket; readonly placement: Placement }
  | { readonly kind: 'preempt'; readonly ticket: Ticket; readonly claim: Claim }
  | { readonly kind: 'resize'; readonly ticket: Ticket };

/** The scheduler's state, as a search needs it. */
export interface Situation {
  readonly queue: Queue;
  readonly timeline: Timeline;
  readonly promises: Promises;
  readonly preemption: Preemption;
  readonly claims: ReadonlyMap<Ticket, Claim>;
  /** Grows whenever the scheduler frees capacity. */
  readonly releases: number;
  /** Whether a demand fits beside what runs and what is claimed, leaving the future aside. */
  hasRoomFor(demand: Demand): boolean;
}

/** A test that a ticket which asks for more, or for longer, never passes where one that asks for less fails. */
type Test = (demands: readonly Demand[]) => boolean;

const ANYTHING: Bound = { expectedTime: ANY, time: ANY, share: ANY, isSized: false };
/** Well under the millisecond that times are given in, and well over the rounding of a date. */
const INSTANT = 0.01;

/** One search of the queue. Nothing may start or end between its making and `end`. */
export class Backfill {
  /** Whether a promise, a reservation or downtime has turned away something that would fit. */
  hasHeldBack = false;
  readonly #situation: Situation;
  #reservations?: Reservations;
  #arePromisesCurrent = false;
  /** Whether a reservation bore on the ticket in hand. What holds for it then holds only for those behind it. */
  #hasMetReservation = false;
  #best?: Ticket;
  /** Tickets that were found to wait for another meter than their group's. */
  #heldUp?: Map<Ticket, string>;

  constructor(situation: Situation) {
    this.#situation = situation;
  }

  /** The turn of the first ticket that can start or preempt. Under `short-first`, of the shortest. */
  next(): Turn | undefined {
    const { queue, promises, preemption } = this.#situation;
    if (promises.settings.depth > 1) {
      if (
        !promises.areFirm &&
        !preemption.isPossible &&
        !this.#findWithRoom(queue.groups.keys(), () => true)
      )
        return undefined;
      for (const ticket of this.updatePromises().tickets) this.#consider(ticket);
    }
    this.#consider(queue.first!);
    for (const [group, form] of queue.groups) this.#scan(group, form);
    return this.#turnOfBest();
  }

  /** The same, of only these tickets. */
  nextOf(tickets: Iterable<Ticket>): Turn | undefined {
    for (const ticket of tickets) this.#consider(ticket);
    return this.#turnOfBest();
  }

  /** Books the first of a ticket's demands that fits beside the promises of others, and the reservations ahead of it. */
  start(ticket: Ticket): Turn | undefined {
    for (const demand of ticket.demands) {
      if (!this.#situation.hasRoomFor(demand)) continue;
      const placement = this.#startingNow(demand, ticket, Placement.take);
      if (placement) return { kind: 'start', ticket, placement };
    }
    return undefined;
  }

  /** The first ticket that `wanted` accepts, of those that plugins may size again, and that lead a group or that there is room for. */
  findToResize(wanted: (ticket: Ticket) => boolean): Ticket | undefined {
    const groups: WaitGroup[] = [];
    for (const group of this.#situation.queue.groups.keys()) {
      if (wanted(group.first!)) return group.first;
      if (this.hasHeldBack && group.first!.client.hasSizers) groups.push(group);
    }
    return this.#findWithRoom(groups, wanted);
  }

  /** They are worked out only if some ticket has room. */
  updatePromises(): Promises {
    const { promises } = this.#situation;
    if (!this.#arePromisesCurrent) promises.update();
    this.#arePromisesCurrent = true;
    return promises;
  }

  end(): void {
    this.#reservations?.giveBack();
    for (const [ticket, meter] of this.#heldUp ?? []) this.#situation.queue.regroup(ticket, meter);
  }

  #turnOfBest(): Turn | undefined {
    const best = this.#best;
    return best && ((!this.#isEarly(best) && this.start(best)) || this.#preempt(best));
  }

  #isBetter(ticket: Ticket): boolean {
    const best = this.#best;
    if (!best) return true;
    const longer = ticket.demands[0]!.handicap - best.demands[0]!.handicap;
    return (comparePriority(ticket, best) || longer || compareTickets(ticket, best)) < 0;
  }

  #consider(ticket: Ticket): void {
    if (this.#situation.claims.has(ticket) || !this.#isBetter(ticket)) return;
    if (this.#mayGo(ticket.demands, ticket)) this.#best = ticket;
  }

  #scan(group: WaitGroup, form: Form): void {
    const { queue, promises, claims } = this.#situation;
    if (form.hasHeldBack) this.updatePromises();
    if (form.refusedAt !== this.#versionOf(form)) {
      form.refusals.clear();
      form.hasHeldBack = false;
    }
    const hadHeldBack = this.hasHeldBack;
    this.hasHeldBack = form.hasHeldBack;
    const isAllPromised = promises.settings.depth > 1 && promises.tickets.length === queue.size;
    if (!isAllPromised && group.survives(form.refusals))
      group.scan(form.refusals, queue.briefRefusals, (ticket) => {
        if (!this.#isBetter(ticket)) return this.#skipWorse(ticket);
        if (claims.has(ticket)) return true;
        // A promise binds all others, so only a lack of room tells anything about them.
        const isExempt = ticket === queue.first || (this.#arePromisesCurrent && ticket.promise);
        if (isExempt && (this.#situation.preemption.isPossible || this.#hasRoom(ticket.demands)))
          return true;
        this.#hasMetReservation = false;
        const test: Test = (demands) => this.#mayGo(demands, ticket);
        if (test(ticket.demands)) return this.#skipWorse((this.#best = ticket));
        this.#refuse(ticket, group, isExempt ? this.#hasRoom : test, form);
        return true;
      });
    form.hasHeldBack = this.hasHeldBack;
    form.refusedAt = this.#versionOf(form);
    this.hasHeldBack ||= hadHeldBack;
    if (group.meter !== undefined && this.#isStuckOnMeter(group)) queue.park(group);
  }

  /** A form's refusals hold for as long as this stays the same. */
  #versionOf({ tree }: Form): number {
    const { releases, promises } = this.#situation;
    return releases + promises.changes + tree.version + tree.root.version;
  }

  /** Rules out those behind a ticket that cannot be better than the best. Returns whether any may be left. */
  #skipWorse(ticket: Ticket): boolean {
    const best = this.#best!;
    const { handicap } = (compareTickets(ticket, best) < 0 ? ticket : best).demands[0]!;
    if (handicap === 0 || comparePriority(ticket, best) > 0) return false;
    this.#situation.queue.briefRefusals.add(
      rowOf(Infinity, handicap, ticket.demands, () => ANYTHING),
    );
    return true;
  }

  #findWithRoom(
    groups: Iterable<WaitGroup>,
    wanted: (ticket: Ticket) => boolean,
  ): Ticket | undefined {
    const { queue } = this.#situation;
    let found: Ticket | undefined;
    for (const group of groups) {
      group.scan(undefined, queue.briefRefusals, (ticket) => {
        if (!this.#hasRoom(ticket.demands)) this.#refuse(ticket, group, this.#hasRoom);
        else if (wanted(ticket)) found = ticket;
        return !found;
      });
      if (found) break;
    }
    return found;
  }

  /**
   * Finds which part of a ticket fails a test, its size or a meter, and rules out all that ask for as much of that.
   * With a `form`, that may last beyond this scan.
   */
  #refuse(ticket: Ticket, group: WaitGroup, test: Test, form?: Form): void {
    const { demands } = ticket;
    const { queue, preemption } = this.#situation;
    const priority = form && preemption.isPossible ? demands[0]!.priority : Infinity;
    const refuse = (parts: readonly Demand[], isLasting: boolean, isSized: boolean): void => {
      const row = rowOf(priority, ANY, demands, (demand) => {
        const part = parts[demands.indexOf(demand)]!;
        const [expectedTime, time] = form ? this.#leastTimes(part) : [ANY, ANY];
        return { expectedTime, time, share: shareOn(group.meter, part), isSized };
      });
      // A demoted ticket may stop fewer than those of other accounts may.
      const isGeneral = !(ticket.account.isDemoted && preemption.isPossible);
      (isLasting && isGeneral && form ? form.refusals : queue.briefRefusals).add(row);
    };
    const isMetered = demands.some(({ charges }) => charges.length > 0);
    const sizes = isMetered ? demands.map((one) => ({ ...one, charges: NO_CHARGES })) : demands;
    if (isMetered) this.#hasMetReservation = false;
    if (!isMetered || !test(sizes)) return refuse(sizes, !this.#hasMetReservation, true);

    const keys = demands[0]!.charges.map(({ key }) => key);
    for (const meter of group.meter === undefined ? keys : [group.meter, ...keys]) {
      const shares = demands.map((one) => {
        return { ...one, size: undefined, charges: one.charges.filter(({ key }) => key === meter) };
      });
      if (test(shares)) continue;
      if (meter === group.meter) refuse(shares, false, false);
      else (this.#heldUp ??= new Map()).set(ticket, meter);
      return;
    }
  }

  /** The least `expectedTime` and `time` with which a demand that was refused would meet all that it met. */
  #leastTimes(demand: Demand): [number, number] {
    const { timeline, promises } = this.#situation;
    const limit = demand.tree.downtime.isPlanned ? demand.time : ANY;
    if (!this.#situation.hasRoomFor(demand)) return [ANY, limit];
    const length = timeline.lengthOf(demand);
    let least = ANY;
    for (const { promise } of promises.tickets) {
      const wait = promise!.time - timeline.now;
      if (wait < length) least = Math.max(least, Math.min(length, wait + INSTANT));
    }
    return timeline.trustsForecasts ? [least, limit] : [ANY, Math.max(least, limit)];
  }

  readonly #hasRoom: Test = (demands) => demands.some((one) => this.#situation.hasRoomFor(one));

  #mayGo(demands: readonly Demand[], ticket: Ticket): boolean {
    for (const demand of demands)
      if (this.#mayStart(demand, ticket) || this.#mayPreempt(demand, ticket)) return true;
    return false;
  }

  #mayStart(demand: Demand, ticket: Ticket): boolean {
    if (this.#arePromisesCurrent && this.#isEarly(ticket)) return false;
    if (!this.#situation.hasRoomFor(demand)) return false;
    if (!this.#isEarly(ticket) && this.#startingNow(demand, ticket, fits)) return true;
    this.hasHeldBack = true;
    return false;
  }

  /** Whether a ticket is promised a later start. A review would have moved that, if it could start now. */
  #isEarly(ticket: Ticket): boolean {
    this.updatePromises();
    return ticket.promise !== undefined && ticket.promise.time > this.#situation.timeline.now;
  }

  #startingNow<Answer>(
    demand: Demand,
    ticket: Ticket,
    question: (demand: Demand) => Answer,
  ): Answer {
    const { timeline } = this.#situation;
    const reserved = this.#reservedFrom(demand, ticket);
    const own = ticket.promise ? [ticket.promise.placement] : [];
    return supposing(own, true, () =>
      supposing(reserved, false, () =>
        timeline.throughout(demand, timeline.lengthOf(demand), question),
      ),
    );
  }

  #mayPreempt(demand: Demand, ticket: Ticket): boolean {
    const { preemption, timeline } = this.#situation;
    const { priority } = ticket.demands[0]!;
    if (!preemption.mayHelp(demand, priority)) return false;
    const helps = this.#startingLater(demand, ticket, () => {
      const fitsAsItIs = ticket.promise && timeline.throughout(demand, Infinity, fits);
      return !fitsAsItIs && preemption.helps(demand, ticket);
    });
    this.hasHeldBack ||= !helps;
    return helps;
  }

  #preempt(ticket: Ticket): Turn {
    const demand = ticket.demands.find((one) => this.#mayPreempt(one, ticket))!;
    const claim = this.#startingLater(demand, ticket, () =>
      this.#situation.preemption.plan(demand, ticket),
    );
    return { kind: 'preempt', ticket, claim };
  }

  /** For a ticket that preempts, only those ahead of it count. */
  #startingLater<Answer>(demand: Demand, ticket: Ticket, question: () => Answer): Answer {
    const reserved = this.#reservedFrom(demand, ticket);
    const { tickets } = this.#situation.promises;
    const behind = ticket.promise ? tickets.slice(tickets.indexOf(ticket)) : [];
    const placements = behind.map(({ promise }) => promise!.placement);
    return supposing(placements, true, () => supposing(reserved, false, question));
  }

  #isStuckOnMeter({ meter, first, leastShare }: WaitGroup): boolean {
    const [demand] = first!.demands;
    const { bound, ...own } = demand!.charges.find(({ key }) => key === meter)!;
    const charge = { ...own, share: leastShare };
    return (
      Boolean(fullMeterOf({ ...demand!, charges: [charge] })) &&
      !this.#situation.preemption.couldFree(meter!)
    );
  }

  #reservedFrom(demand: Demand, ticket: Ticket): Placement[] {
    const { queue, claims } = this.#situation;
    this.updatePromises();
    this.#reservations ??= new Reservations(queue, claims);
    const reserved = this.#reservations.against(demand, ticket);
    this.#hasMetReservation ||= reserved.length > 0;
    return reserved;
  }
}
