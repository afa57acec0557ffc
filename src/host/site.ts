import type { Allocation } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import { portionOf } from '../cluster/portion.ts';
import type { Resources } from '../model/resources.ts';
import type { Shape } from '../model/shape.ts';
import { Booker } from './booking.ts';
import { Fitter } from './fit.ts';
import type { HeldLease } from './lease.ts';

/** Where tasks are fitted and booked: the host's own cluster, or a group's allocation. */
export interface Site {
  readonly fitter: Fitter;
  readonly booker: Booker;
  /** How many groups enclose it. */
  readonly depth: number;
}

export function hostSite(cluster: ClusterState, fleet: ClusterState): Site {
  const meters = [...cluster.meters.declared.values()];
  return { fitter: new Fitter(fleet, meters), booker: new Booker(cluster, cluster), depth: 0 };
}

/** One allocation, which is the cluster for the tasks that are run in it. */
export interface Group {
  readonly allocation: Allocation;
  /** What it asked for. Of alternatives, the one that fitted. */
  readonly shape: Shape;
  readonly resources: Resources;
  /** Gives the allocation back. Call it once the group's tasks have ended. */
  readonly release: () => void;
}

export class HeldGroup implements Group, Site {
  readonly allocation: Allocation;
  readonly shape: Shape;
  readonly resources: Resources;
  readonly release: () => void;
  readonly fitter: Fitter;
  readonly booker: Booker;
  readonly depth: number;
  readonly #lease: HeldLease;

  constructor(lease: HeldLease, outer: Site, host: ClusterState) {
    this.#lease = lease;
    const portion = portionOf(lease.allocation);
    this.allocation = lease.allocation;
    this.shape = lease.attempt.shape;
    this.resources = lease.attempt.resources;
    this.release = lease.release;
    this.fitter = new Fitter(portion, []);
    this.booker = new Booker(portion, host, [
      ...outer.booker.held,
      ...lease.holdings.at(-1)!.charges,
    ]);
    this.depth = outer.depth + 1;
  }

  get released(): boolean {
    return this.#lease.released;
  }
}
