// What waiting tickets that have no promise keep from those behind them. docs/reference/queue.md states the rules.
import type { Grant } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Charge } from '../cluster/meters.ts';
import { type Demand, fullMeterOf, Placement } from './demand.ts';
import type { Queue } from './queue.ts';
import { isCommonLeaf } from './size.ts';
import { compareTickets, type Ticket } from './ticket.ts';
import { OVERTAKINGS_BEFORE_RESERVING, OVERTAKINGS_PER_DOUBLING } from './tuning.ts';

/** The key under which overtakings in the tree are counted. No meter has it. */
const TREE = '';

/** Counts a start against each ticket ahead of it that is the first to wait for what it took. */
export function countOvertakings(passer: Ticket, queue: Queue): void {
  const { demand, inTree } = passer.placement!;
  const { tree, size, charges } = demand;
  const count = (ticket: Ticket, key: string): void => {
    // A demoted account may use only what is idle, so a ticket that it passes reserves at once.
    const isLoan = passer.account.isDemoted && !ticket.account.isDemoted;
    const sum = (ticket.overtakings?.get(key) ?? 0) + (isLoan ? OVERTAKINGS_BEFORE_RESERVING : 1);
    (ticket.overtakings ??= new Map()).set(key, sum);
  };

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

/** The reservations of one moment. Each is made when it first matters, and is kept lifted. */
export class Reservations {
  readonly #queue: Queue;
  readonly #claimants: { has(ticket: Ticket): boolean };
  readonly #reservers = new Map<ClusterState, Ticket[]>();
  readonly #made = new Map<unknown, Placement | undefined>();

  constructor(queue: Queue, claimants: { has(ticket: Ticket): boolean }) {
    this.#queue = queue;
    this.#claimants = claimants;
  }

  /** What a ticket's demand must leave alone, of the reservations of the tickets that are ahead of it. */
  against(demand: Demand, passer: Ticket): Placement[] {
    const found: Placement[] = [];
    for (const { key } of demand.charges) {
      const share = this.#share(key, demand, passer);
      if (share) found.push(share);
    }
    for (const ticket of demand.size ? this.#reserversIn(demand.tree) : []) {
      const places = compareTickets(ticket, passer) < 0 && this.#places(ticket);
      if (places) found.push(places);
    }
    return found;
  }

  giveBack(): void {
    for (const placement of this.#made.values()) placement?.lift(false).giveBack();
  }

  #reserversIn(tree: ClusterState): Ticket[] {
    if (!this.#reservers.has(tree))
      this.#reservers.set(
        tree,
        this.#queue.firstsIn(tree).filter((one) => this.#isReserving(one, TREE)),
      );
    return this.#reservers.get(tree)!;
  }

  /**
   * A ticket's share of a meter is never kept from the tasks of another group. That group may hold
   * what the ticket waits for, and would then never end.
   */
  #share(key: string, demand: Demand, passer: Ticket): Placement | undefined {
    const ticket = this.#queue.firstOn(key);
    if (!ticket || !this.#isReserving(ticket, key) || compareTickets(ticket, passer) >= 0)
      return undefined;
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
    return !this.#claimants.has(ticket) && !ticket.promise;
  }

  #once(key: unknown, make: () => Placement | undefined): Placement | undefined {
    if (!this.#made.has(key)) this.#made.set(key, make()?.lift(true));
    return this.#made.get(key);
  }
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
