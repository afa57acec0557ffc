import type { Consumption } from '../model/meters.ts';
import type { Shape } from '../model/shape.ts';
import type { Allocation } from './allocation.ts';
import type { Strategy } from '../model/placement.ts';
import type { MeterUsage } from './meters.ts';
import type { Request } from './requests.ts';

/** A shape, a compiled one, or alternatives of which the first that fits is taken. */
export type Wanted = Shape | Request | readonly (Shape | Request)[];

/** What goes with a request, beside its shape. */
export interface MatchOptions {
  /** How to choose among nodes that fit. The default is `first`. */
  strategy?: Strategy;
  /** Meters to take in the same all-or-nothing step. */
  consumes?: readonly Consumption[];
}

/** Whether a request fits now, later or never, and why. */
export interface Explanation {
  /** `busy` would fit if everything were released and undrained; `impossible` never will. */
  readonly verdict: 'fits' | 'busy' | 'impossible';
  /** Sentences for a person. Empty if it fits. */
  readonly reasons: readonly string[];
  /**
   * From `host.explain`, of an attempt that is `busy`: the time by which the running attempts will
   * have made room for it, going by their time limits and forecasts. Absent if those do not tell.
   */
  readonly expectedStart?: number;
}

/** How much there is of a leaf type, in the amounts of a {@link Unit}. */
export interface ResourceUsage {
  readonly type: string;
  readonly capacity: number;
  readonly used: number;
  /** What can be taken now, which leaves out what is drained. */
  readonly free: number;
}

/** How much of each leaf type and meter a cluster has in use. */
export interface ClusterUsage {
  readonly resources: readonly ResourceUsage[];
  readonly meters: readonly MeterUsage[];
}

/** A resource graph and what is taken of it. A path is like `/cluster0/rack0/node3`, or a node's name. */
export interface Cluster {
  /** Checks and compiles a shape once, for the fastest `allocate`. */
  compile(shape: Shape): Request;
  /** Takes all that is wanted, or takes nothing and returns undefined. */
  allocate(wanted: Wanted, options?: MatchOptions): Allocation | undefined;
  /** Takes these vertices whole, or returns undefined if any part of one is taken. */
  claim(paths: readonly string[]): Allocation | undefined;
  /** Returns false, and changes nothing, if the allocation is released already or another cluster's. */
  release(allocation: Allocation): boolean;
  /** Says whether `allocate` would succeed, and if not, why. Takes nothing. */
  explain(wanted: Wanted, options?: MatchOptions): Explanation;
  /** Keeps new allocations out of a subtree. Those already in it stay. */
  drain(path: string): void;
  /** Undoes the `drain` of the same path. */
  undrain(path: string): void;
  usage(): ClusterUsage;
}
