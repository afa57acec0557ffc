// What waiting tickets keep from those behind them. docs/reference/queue.md states the rules.
import type { Grant } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Charge } from '../cluster/meters.ts';
import { type Demand, fullMeterOf, Placement } from './demand.ts';
import type { Queue } from './queue.ts';
import { isCommonLeaf } from './size.ts';
import { compareTickets, type Ticket } from './ticket.ts';
import type { Start, Timeline } from './timeline.ts';
import { OVERTAKINGS_BEFORE_RESERVING, OVERTAKINGS_PER_DOUBLING } from './tuning.ts';

/** The key under which overtakings in the tree are counted. No meter has it. */
const TREE = '';

/** Counts a start against each ticket ahead of it that is the first to wait for what it took. */
export function countOvertakings(passer: Ticket, queue: Queue): void {
  const { demand, inTree } = passer.placement!;
  const { tree, size, charges } = demand;
  const count = (ticket: Ticket, key: string): void =>
    void (ticket.overtakings ??= new Map()).set(key, (ticket.overtakings.get(key) ?? 0) + 1);

  for (const { key } of charges) {
    const first = queue.firstOn(key);
    if (!first || compareTickets(first, passer) > 0) continue;
    if (!tree.root.meters.hasRoomFor(chargeOn(key, first))) count(first, key);
  }
  for (const first of size ? queue.firstsIn(tree) : []) {
    if (compareTickets(first, passer) > 0 || first.demands.every(fullMeterOf)) continue;
    if (!lacksDevices(first) || withoutCommonLeaves(inTree.grants, tree).length > 0)
      count(first, TREE);
  }
}

/** The start that the first ticket is promised.  */
export function promisedStart(first: Ticket, timeline: Timeline, now: number): Start | undefined {
  return timeline.earliestStart(first.demands, trustsForecasts(first, now), now);
}

/** The reservations of one moment. Each is made when it first matters, and is kept lifted. */
export class Reservations {
  readonly #queue: Queue;
  readonly #timeline: Timeline;
  readonly #claimants: { has(ticket: Ticket): boolean };
  readonly #now: number;
  readonly #made = new Map<unknown, Placement | undefined>();

  constructor(
    queue: Queue,
    timeline: Timeline,
    claimants: { has(ticket: Ticket): boolean },
    now: number,
  ) {
    this.#queue = queue;
    this.#timeline = timeline;
    this.#claimants = claimants;
    this.#now = now;
  }

  /**
   * What a demand must leave alone, of the reservations of the tickets that are `ahead` of it.
   * With `startsNow` false it is not known when it would end.
   */
  against(demand: Demand, ahead: (ticket: Ticket) => boolean, startsNow: boolean): Placement[] {
    const found = [
      this.#promisedPlace(demand, ahead, startsNow),
      ...demand.charges.map(({ key }) => this.#share(key, demand, ahead)),
      ...(demand.size ? this.#queue.firstsIn(demand.tree) : []).map((ticket) =>
        this.#isReserving(ticket, TREE) && ahead(ticket) ? this.#places(ticket) : undefined,
      ),
    ];
    return found.filter((placement) => placement !== undefined);
  }

  giveBack(): void {
    for (const placement of this.#made.values()) placement?.lift(false).giveBack();
  }

  #promisedPlace(
    demand: Demand,
    ahead: (ticket: Ticket) => boolean,
    startsNow: boolean,
  ): Placement | undefined {
    const first = this.#queue.first!;
    const start = ahead(first) && this.#promiseTo(first);
    if (!start || !compete(start.demand, demand)) return undefined;
    const byForecast = trustsForecasts(first, this.#now);
    const end = this.#now + (byForecast ? demand.expectedTime : demand.time);
    if (startsNow && end <= start.time) return undefined;
    return this.#once(this, () => this.#timeline.reserve(start, byForecast, this.#now));
  }

  /**
   * A ticket's share of a meter is never kept from the tasks of another group. That group may hold
   * what the ticket waits for, and would then never end.
   */
  #share(key: string, demand: Demand, ahead: (ticket: Ticket) => boolean): Placement | undefined {
    const ticket = this.#queue.firstOn(key);
    if (!ticket || !this.#isReserving(ticket, key) || !ahead(ticket)) return undefined;
    const own = ticket.demands[0]!;
    if (demand.depth > 0 && demand.tree !== own.tree) return undefined;
    return this.#once(key, () => Placement.force(own, [], [chargeOn(key, ticket)]));
  }

  /** A ticket reserves no place while a meter holds it up, and only devices while it lacks those. */
  #places(ticket: Ticket): Placement | undefined {
    return this.#once(ticket, () => {
      if (ticket.demands.every(fullMeterOf)) return undefined;
      const own = ticket.demands[0]!;
      const grants = placesOf(ticket);
      const kept = lacksDevices(ticket) ? withoutCommonLeaves(grants, own.tree) : grants;
      return Placement.force(own, kept, []);
    });
  }

  #isReserving(ticket: Ticket, key: string): boolean {
    if ((ticket.overtakings?.get(key) ?? 0) < OVERTAKINGS_BEFORE_RESERVING) return false;
    return !this.#claimants.has(ticket) && !this.#promiseTo(ticket);
  }

  #promiseTo(ticket: Ticket): Start | undefined {
    if (ticket !== this.#queue.first || this.#claimants.has(ticket)) return undefined;
    return promisedStart(ticket, this.#timeline, this.#now);
  }

  #once(key: unknown, make: () => Placement | undefined): Placement | undefined {
    if (!this.#made.has(key)) this.#made.set(key, make()?.lift(true));
    return this.#made.get(key);
  }
}

/** Wrong forecasts could put a start off for ever. Once they have let too many pass, only limits count. */
function trustsForecasts({ overtakings, earliestPromise }: Ticket, now: number): boolean {
  if (now <= earliestPromise) return true;
  for (const count of overtakings?.values() ?? [])
    if (count >= OVERTAKINGS_BEFORE_RESERVING) return false;
  return true;
}

function compete(a: Demand, b: Demand): boolean {
  if (a.size && b.size && a.tree === b.tree) return true;
  return a.charges.some(({ key }) => b.charges.some((other) => other.key === key));
}

function chargeOn(meter: string, { demands }: Ticket): Charge {
  return demands.flatMap(({ charges }) => charges).find(({ key }) => key === meter)!;
}

function lacksDevices({ demands }: Ticket): boolean {
  return demands.every(({ tree, size }) => size?.devices && !tree.fits(size.devices));
}

function withoutCommonLeaves(grants: readonly Grant[], { topology }: ClusterState): Grant[] {
  return grants.filter(([vertex]) => !isCommonLeaf(topology.typeOf(vertex).name));
}

/** The first so many places where each of a ticket's shapes would fit if nothing ran. */
function placesOf(ticket: Ticket): readonly Grant[] {
  const { tree } = ticket.demands[0]!;
  const excess = ticket.overtakings!.get(TREE)! - OVERTAKINGS_BEFORE_RESERVING;
  const doublings = Math.floor(excess / OVERTAKINGS_PER_DOUBLING);
  const most = Math.min(2 ** doublings, tree.topology.parents.length);
  const requests = ticket.demands.map(({ size }) => size!.request);
  const key = [tree.version, most, ...requests.map(({ id }) => id)].join();
  if (ticket.places?.key !== key)
    ticket.places = { key, grants: requests.flatMap((request) => tree.placesFor(request, most)) };
  return ticket.places.grants;
}
