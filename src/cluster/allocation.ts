import type { ClusterState } from './cluster.ts';
import { type Core, HoldKind, METER_TABLE } from './core.ts';
import type { Charge } from './meters.ts';
import { fromUnits, type Topology, toUnits } from './topology.ts';

/** A leaf or part of one, or a vertex that is held whole. */
export interface Unit {
  readonly path: string;
  readonly type: string;
  /** Bytes of a type that is measured in them; 1 for a vertex that is taken whole; 0.25 for a quarter of a device. */
  readonly amount: number;
}

/** What one match or claim took. It can still be read after its release. */
export interface Allocation {
  /** The names of the nodes that it touches. */
  readonly nodes: readonly string[];
  readonly units: readonly Unit[];
}

/** So much of a vertex, in the core's amounts. */
export type Grant = readonly [vertex: number, amount: number];

/** The reverse of `Allocation.units`. A unit that the cluster no longer has is left out. */
export function grantsOf(units: readonly Unit[], topology: Topology): Grant[] {
  return units.flatMap(({ path, amount }): Grant[] => {
    const vertex = topology.tryFind(path);
    return vertex === undefined ? [] : [[vertex, fromUnits(amount, topology.typeOf(vertex))]];
  });
}

/** A cluster's change to a new core and topology. `moved` has each old vertex's new number, or -1. */
export interface Move {
  readonly topology: Topology;
  readonly core: Core;
  readonly moved: Int32Array;
  readonly drainsOf: (old: ReadonlySet<number>) => ReadonlySet<number>;
}

const FEW = 32;

/** A list that is cut from this takes no more memory than it needs, which one that grew would. */
const scratch: number[] = [];

/** A handle on a chain of grants in the core, which is decoded only when someone asks. */
export class CoreAllocation implements Allocation {
  readonly #cluster: ClusterState;
  readonly charges: readonly Charge[];
  /** The cluster's drains when it was made. A later drain takes nothing from it. */
  #drains: ReadonlySet<number>;
  /** What its vertices are numbered in. One that is released, or has lost a node, keeps its last. */
  topology: Topology;
  /** Its place in the cluster's list of live allocations. */
  slot = 0;
  isLifted = false;
  /** Its entry in the core's timeline, if it has an end or is only promised. */
  #hold?: { handle: number; kind: number; from: number; forecast: number; until: number };
  #chain: number | undefined;
  /** The chain's grants on the tree, flat: table, first row, count and amount. */
  #copy: number[] | undefined;
  #grants: Grant[] | undefined;

  constructor(cluster: ClusterState, chain: number, charges: readonly Charge[]) {
    this.#cluster = cluster;
    this.topology = cluster.topology;
    this.#drains = cluster.drains;
    this.#chain = chain;
    this.charges = charges;
  }

  get cluster(): ClusterState {
    return this.#cluster;
  }

  /** Undefined once released. */
  get chain(): number | undefined {
    return this.#chain;
  }

  /** Tells the timeline when it will end: by its forecast, and at the latest. */
  expectEnd(forecast: number, until: number): void {
    // What books nothing, as where another system does the placing, frees nothing.
    if (!this.#chain) return;
    this.#hold = { handle: 0, kind: HoldKind.Running, from: -Infinity, forecast, until };
    this.#addHold(this.#cluster.core);
  }

  /** Turns it into a promise, which takes nothing before its time. */
  postpone(from: number, until: number): void {
    this.#hold = { handle: 0, kind: HoldKind.Promise, from, forecast: until, until };
    this.#addHold(this.#cluster.core);
  }

  #addHold(core: Core): void {
    const hold = this.#hold!;
    hold.handle = core.addHold(hold.kind, this.#chain!, hold.from, hold.forecast, hold.until);
  }

  /** Counts it as free, or as taken again, to ask what would fit without it. */
  lift(lifted: boolean, core = this.#cluster.core): void {
    this.isLifted = lifted;
    if (this.#hold) core.liftHold(this.#hold.handle, lifted);
    else if (this.#chain !== undefined) core.lift(this.#chain, lifted);
  }

  /** Only its cluster calls this. But for a promise, it keeps its grants for later reading. */
  release(): void {
    const { core } = this.#cluster;
    if (this.#hold) core.dropHold(this.#hold.handle);
    if (this.#hold?.kind !== HoldKind.Promise) {
      this.#read();
      core.release(this.#chain!);
    }
    this.#chain = this.#hold = undefined;
  }

  /** Books it in the core that is to replace its cluster's, but for what it had of nodes that left. */
  moveTo({ topology, core, moved, drainsOf }: Move): void {
    const { core: old, topology: before } = this.#cluster;
    let isWhole = this.topology === before;
    const wholes: number[] = [];
    for (let grant = this.#chain!; grant !== 0; grant = old.nextGrant(grant)) {
      const [table, first, amount] = [
        old.grantTable(grant),
        old.grantRow(grant),
        old.grantAmount(grant),
      ];
      if (table === METER_TABLE) core.charge(first, amount);
      for (let row = first; table !== METER_TABLE && row < first + old.grantCount(grant); row++) {
        const { vertices, isLeaf } = before.tables[table]!;
        const vertex = moved[vertices[row]!]!;
        if (!isLeaf) wholes.push(vertices[row]!);
        if (vertex < 0) isWhole = false;
        else core.take(topology.typeOf(vertex).table, topology.rows[vertex]!, 1, amount);
      }
    }
    // What it holds whole may have lost a part, or gained one that is not its own.
    isWhole &&= wholes.every((vertex) => {
      const end = before.endOf(vertex);
      const isSameLength = topology.endOf(moved[vertex]!) - moved[vertex]! === end - vertex;
      return isSameLength && !moved.subarray(vertex, end).includes(-1);
    });
    if (isWhole) {
      this.topology = topology;
      this.#drains = drainsOf(this.#drains);
      this.#copy = this.#grants = undefined;
    } else this.#read();
    this.#chain = core.commit();
    if (this.#hold) this.#addHold(core);
    if (this.isLifted) this.lift(true, core);
  }

  /** Whether it has any part of the vertex at a path. */
  touches(path: string): boolean {
    const { topology, grants } = this;
    const top = topology.tryFind(path);
    if (top === undefined) return false;
    const isUnder = (vertex: number, above: number): boolean => {
      while (vertex > above) vertex = topology.parents[vertex]!;
      return vertex === above;
    };
    return grants.some(
      ([vertex]) => isUnder(vertex, top) || (isUnder(top, vertex) && this.has(top, vertex)),
    );
  }

  #read(): number[] {
    if (this.#copy) return this.#copy;
    const { core } = this.#cluster;
    let length = 0;
    for (let grant = this.#chain!; grant !== 0; grant = core.nextGrant(grant)) {
      const table = core.grantTable(grant);
      if (table === METER_TABLE) continue;
      scratch[length++] = table;
      scratch[length++] = core.grantRow(grant);
      scratch[length++] = core.grantCount(grant);
      scratch[length++] = core.grantAmount(grant);
    }
    return (this.#copy = scratch.slice(0, length));
  }

  /** Each vertex once, in the cluster's order. */
  get grants(): readonly Grant[] {
    if (this.#grants) return this.#grants;
    const { tables } = this.topology;
    const copy = this.#read();
    const grants: [number, number][] = [];
    for (let at = copy.length - 4; at >= 0; at -= 4) {
      const { vertices } = tables[copy[at]!]!;
      const first = copy[at + 1]!;
      for (let row = first; row < first + copy[at + 2]!; row++)
        grants.push([vertices[row]!, copy[at + 3]!]);
    }
    return (this.#grants = inOrder(grants));
  }

  get units(): Unit[] {
    const { topology } = this;
    let [parent, above] = [0, ''];
    return this.grants.map(([vertex, amount]) => {
      if (topology.parents[vertex] !== parent)
        above = topology.pathOf((parent = topology.parents[vertex]!));
      const { name, type } = topology.labelOf(vertex);
      return {
        path: `${above}/${name}`,
        type,
        amount: toUnits(amount, topology.typeOf(vertex)),
      };
    });
  }

  get nodes(): string[] {
    return this.nodeVertices.map((node) => this.topology.labelOf(node).name);
  }

  get nodeVertices(): number[] {
    const { topology } = this;
    const type = topology.types.get('node');
    const nodes: number[] = [];
    if (!type) return nodes;
    let parentInNode = -1;
    for (const { 0: vertex } of this.grants) {
      if (topology.parents[vertex] === parentInNode && topology.typeOf(vertex) !== type) continue;
      const node = topology.nodeOf(vertex);
      parentInNode = node === undefined || node === vertex ? -1 : topology.parents[vertex]!;
      if (node !== undefined) {
        if (node !== nodes[nodes.length - 1]) nodes.push(node);
        continue;
      }
      for (const held of topology.within(vertex, type))
        if (this.has(held, vertex)) nodes.push(held);
    }
    return nodes;
  }

  /** What it has of a leaf type, including what it has in the vertices that it holds whole. A whole counted leaf is 1. */
  leaves(name: string): Grant[] {
    const { topology } = this;
    const type = topology.types.get(name);
    const leaves: Grant[] = [];
    for (const grant of type ? this.grants : []) {
      const granted = topology.typeOf(grant[0]);
      if (granted === type) leaves.push(grant);
      else if (!granted.isLeaf) {
        for (const leaf of topology.within(grant[0], type!)) {
          if (this.has(leaf, grant[0])) leaves.push([leaf, topology.sizeOf(leaf)]);
        }
      }
    }
    return type?.isCounted ? leaves.map(([leaf, amount]) => [leaf, toUnits(amount, type)]) : leaves;
  }

  /** Whether it has a part of a vertex that it holds whole. It lacks what was drained at its start. */
  has(part: number, whole: number): boolean {
    const { parents } = this.topology;
    for (let at = part; at !== whole; at = parents[at]!) if (this.#drains.has(at)) return false;
    return true;
  }

  toJSON(): Allocation {
    const known = this.#grants;
    const json = { nodes: this.nodes, units: this.units };
    // Whoever prints an allocation seldom reads it again, and what is kept burdens the collector.
    this.#grants = known;
    return json;
  }
}

/** Sorts by vertex, and adds up the parts that several copies took of one leaf. */
function inOrder(grants: [number, number][]): Grant[] {
  // A call of `sort` costs more than all else in reading a small allocation.
  if (grants.length > FEW) grants.sort((a, b) => a[0] - b[0]);
  const sorted: [number, number][] = [];
  for (const grant of grants) {
    let at = sorted.length;
    while (at > 0 && sorted[at - 1]![0] > grant[0]) at--;
    if (at > 0 && sorted[at - 1]![0] === grant[0]) {
      sorted[at - 1]![1] += grant[1];
      continue;
    }
    for (let later = sorted.length; later > at; later--) sorted[later] = sorted[later - 1]!;
    sorted[at] = grant;
  }
  return sorted;
}
