// What the scheduler knows of an attempt, and the booking of it on a cluster.
import type { CoreAllocation, Grant } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Strategy } from '../model/placement.ts';
import { type Charge, NO_CHARGES } from '../cluster/meters.ts';
import type { CompiledRequest } from '../cluster/requests.ts';
import type { Size } from './size.ts';

/** What an attempt needs in one of its shapes. Times are milliseconds, and Infinity where unknown. */
export interface Demand {
  /** The host's cluster, or what a group holds. Meters are booked on its `root`. */
  readonly tree: ClusterState;
  /** How many groups enclose the tree. */
  readonly depth: number;
  /** Absent if it takes nothing of the tree. */
  readonly size?: Size;
  /** The same size on the nodes that it prefers, best first. */
  readonly preferred: readonly CompiledRequest[];
  readonly charges: readonly Charge[];
  readonly strategy: Strategy;
  readonly priority: number;
  /** Empty for none. */
  readonly account: string;
  readonly preemptible: boolean;
  readonly time: number;
  /** Never above `time`. */
  readonly expectedTime: number;
  /** It is ordered as if it had arrived so much later. This is 0 but under `short-first`. */
  readonly handicap: number;
}

export function isSameDemand(a: Demand, b: Demand): boolean {
  return (
    a === b ||
    (a.size?.request.key === b.size?.request.key &&
      JSON.stringify(a.charges) === JSON.stringify(b.charges) &&
      a.preferred.length === b.preferred.length &&
      a.preferred.every(({ key }, at) => key === b.preferred[at]!.key) &&
      a.account === b.account &&
      a.strategy === b.strategy &&
      a.priority === b.priority &&
      a.preemptible === b.preemptible &&
      a.time === b.time &&
      a.expectedTime === b.expectedTime)
  );
}

/** The first of its meters that has no room for it. */
export function fullMeterOf({ tree, charges }: Demand): Charge | undefined {
  for (const charge of charges) if (!tree.root.meters.hasRoomFor(charge)) return charge;
  return undefined;
}

export function fits(demand: Demand): boolean {
  return !fullMeterOf(demand) && (!demand.size || demand.tree.fits(demand.size.request));
}

/** Capacity that is booked for a demand: in its tree, and on its meters. */
export class Placement {
  readonly demand: Demand;
  readonly inTree: CoreAllocation;
  readonly #onMeters?: CoreAllocation;

  constructor(demand: Demand, inTree: CoreAllocation, charges = demand.charges) {
    this.demand = demand;
    this.inTree = inTree;
    this.#onMeters = charges.length > 0 ? demand.tree.root.reserve([], charges) : undefined;
  }

  /** Takes all of a demand, or nothing. */
  static take(this: void, demand: Demand): Placement | undefined {
    if (fullMeterOf(demand)) return undefined;
    const { tree, size, preferred, strategy } = demand;
    let inTree: CoreAllocation | undefined;
    for (const request of preferred) inTree ??= tree.take(request, NO_CHARGES, strategy);
    inTree ??= tree.take(size?.request, NO_CHARGES, strategy);
    return inTree && new Placement(demand, inTree);
  }

  /** Books exactly these, whether or not they are free. */
  static force(demand: Demand, grants: readonly Grant[], charges = demand.charges): Placement {
    return new Placement(demand, demand.tree.reserve(grants), charges);
  }

  /** While it is lifted, its capacity counts as free. */
  lift(lifted: boolean): this {
    this.inTree.lift(lifted);
    this.#onMeters?.lift(lifted);
    return this;
  }

  /** Tells the timeline when it will end: by its forecast, and at the latest. */
  expectEnd(forecast: number, until: number): void {
    this.inTree.expectEnd(forecast, until);
    this.#onMeters?.expectEnd(forecast, until);
  }

  /** Turns it into a promise, which takes nothing before its time. */
  postpone(from: number, until: number): this {
    this.inTree.postpone(from, until);
    this.#onMeters?.postpone(from, until);
    return this;
  }

  /** It must not be lifted. */
  giveBack(): void {
    this.inTree.cluster.giveBack(this.inTree);
    this.#onMeters?.cluster.giveBack(this.#onMeters);
  }
}

/** Answers a question as if these placements were free, or with `lifted` false, as if they were not. */
export function supposing<Answer>(
  placements: readonly Placement[],
  lifted: boolean,
  question: () => Answer,
): Answer {
  for (const placement of placements) placement.lift(lifted);
  const answer = question();
  for (const placement of placements) placement.lift(!lifted);
  return answer;
}
