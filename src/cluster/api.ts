import type { z } from 'zod';
import type { Consumption, meterSchema } from '../model/meters.ts';
import type { Shape } from '../model/shape.ts';
import type { Attributes } from '../model/terms.ts';
import type { Allocation } from './allocation.ts';
import type { Strategy } from '../model/placement.ts';
import type { MeterUsage } from './meters.ts';
import type { Request } from './requests.ts';

/** So many vertices that are alike. */
export interface VertexDescription {
  type: string;
  /** One by default. They are named by type and number: `node0`, `node1`, … */
  count?: number;
  /** Host lists, such as `'gpu[01-32]'`, in place of `count`. */
  names?: string | readonly string[];
  /** Makes a leaf divisible: `'256 GB'`, or a plain number. */
  size?: number | string;
  unit?: string;
  attributes?: Attributes;
  with?: VertexDescription | readonly VertexDescription[];
}

/** A cluster in allot's own form: a tree of resources, and meters. */
export interface ClusterDescription {
  /** Nodes come and go, so a task that fits none of them waits for one to join. */
  elastic?: boolean;
  resources?: VertexDescription | readonly VertexDescription[];
  meters?: readonly z.input<typeof meterSchema>[];
}

/** Nodes that join: as they would stand in a description's `resources`, or a description of only those. */
export type NodesDescription =
  NonNullable<ClusterDescription['resources']> | Pick<ClusterDescription, 'resources'> | string;

/** A node that is in a cluster now. */
export interface NodeState {
  readonly name: string;
  readonly path: string;
  /** Whether it, or what holds it, is drained. */
  readonly drained: boolean;
}

/** The times of a drain, by the clock of the cluster's hosts: as a `Date`, or in milliseconds since 1970. */
export interface Downtime {
  /** The default is now. Until then, no task starts there whose time limit reaches past this. */
  from?: number | Date;
  /** The default is until `undrain`. */
  until?: number | Date;
}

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
  /** `busy` would fit if everything were released and undrained, or if nodes joined an elastic cluster; `impossible` never will. */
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
  /** Keeps new allocations out of a subtree: from now on, or for a planned time. Those already in it stay. */
  drain(path: string, downtime?: Downtime): void;
  /** Undoes the plain `drain` of the same path. If there is none, it calls off the path's downtime. */
  undrain(path: string): void;
  usage(): ClusterUsage;
  nodes(): NodeState[];
  /** Lets nodes join, and gives their names. A rack or the like with a name that is known gains them. */
  add(description: NodesDescription): string[];
  /** Takes a node, or any subtree, out for good. An attempt that runs there fails with `node-failure`. */
  remove(path: string): void;
}
