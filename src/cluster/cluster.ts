import { z } from 'zod';
import type { Clock } from '../lib/clock.ts';
import { invalid } from '../model/errors.ts';
import { consumptionSchema, type Meter, meterKey } from '../model/meters.ts';
import { STRATEGIES, type Strategy } from '../model/placement.ts';
import { about, parse } from '../model/schema.ts';
import type { Shape } from '../model/shape.ts';
import { suggest } from '../lib/suggest.ts';
import { asList } from '../model/terms.ts';
import { type Allocation, type Grant, CoreAllocation } from './allocation.ts';
import type {
  Cluster,
  ClusterUsage,
  Downtime,
  Explanation,
  MatchOptions,
  NodesDescription,
  NodeState,
  Wanted,
} from './api.ts';
import { choicesInterfere } from './compile.ts';
import { type Core, createCore, Order, Verdict } from './core.ts';
import { downtimeSchema, Drains } from './drains.ts';
import { whyNoMatch } from './explain.ts';
import { Lessons } from './lessons.ts';
import { Membership, nodeNamesIn, type Numbers } from './membership.ts';
import { type Charge, Meters, NO_CHARGES } from './meters.ts';
import { type CompiledRequest, type Request, Requests } from './requests.ts';
import { Topology, toUnits, type Tree, type VertexType } from './topology.ts';

const consumesSchema = z.array(consumptionSchema);

const ORDERS = STRATEGIES.map(
  (name) =>
    ({ first: Order.First, pack: Order.Pack, spread: Order.Spread, tight: Order.Tight })[name],
);

/** An elastic cluster's tables have room for twice their rows, and so many more. */
const SPARE_ROWS = 256;

interface Settings {
  readonly elastic?: boolean;
  /** Reads what `add` is given. Only a cluster that a user can reach needs it. */
  readonly readNodes?: (description: NodesDescription, numbers: Numbers) => Tree;
  /** The rows that each table has room for, where another cluster may append to the same topology. */
  readonly room?: readonly number[];
}

/** The one implementation of {@link Cluster}, with the further moves that the scheduler needs. */
export class ClusterState implements Cluster {
  topology: Topology;
  core: Core = createCore();
  readonly requests: Requests;
  readonly meters: Meters;
  /** What the strategy `tight` knows of the requests to come. */
  readonly lessons: Lessons;
  readonly downtime: Drains;
  /** Of a root: the clock of its hosts, by which downtime begins and ends. */
  clock?: Clock;
  /** The cluster that this one was derived from, or else itself. Hosts book meters there. */
  root: ClusterState;
  /** Called when a caller of the public methods may have freed capacity. */
  readonly listeners = new Set<(cluster: ClusterState) => void>();
  /** Of a root: called when nodes join it or what is derived from it, as downtime begins or ends, and with the path when some leave. */
  readonly nodeListeners = new Set<(cluster: ClusterState, left?: string) => void>();
  /** Whether nodes come and go, so that what fits none of them now may fit later. */
  readonly isElastic: boolean;
  /** False of a cluster that holds only meters. */
  hasTree: boolean;
  /** Grows with each change that is made through the public methods. It keys every cache. */
  version = 0;
  #rebuilds = 0;
  #layout?: string;
  readonly #readNodes?: Settings['readNodes'];
  readonly #live: CoreAllocation[] = [];
  #membership?: Membership;
  /** Of an elastic cluster: the rows that each of the core's tables has room for. */
  #room?: readonly number[];
  #empty?: ClusterState;
  #withheld: readonly Grant[] = [];

  constructor(topology: Topology, meters: readonly Meter[] = [], settings: Settings = {}) {
    this.topology = topology;
    this.requests = new Requests(topology, this.core);
    this.meters = new Meters(meters, this.core);
    this.lessons = new Lessons(this.requests, this.core);
    this.downtime = new Drains(topology, this.core);
    this.root = this;
    this.isElastic = settings.elastic ?? false;
    this.hasTree = this.isElastic || topology.tables.length > 1;
    this.#readNodes = settings.readNodes;
    this.#load(topology, this.core, settings.room);
  }

  /** Another tree that shares this cluster's meters and its scheduler. */
  derive(topology: Topology): ClusterState {
    return new ClusterState(topology).under(this);
  }

  /** Takes on another cluster's meters. Unless it has had a host, it also shares their use, and the scheduler. */
  under(other: ClusterState): this {
    this.declare([...other.meters.declared.values()]);
    if (this.listeners.size === 0) this.root = other.root;
    return this;
  }

  declare(meters: readonly Meter[]): void {
    for (const meter of meters) this.meters.declared.set(meterKey(meter), meter);
    this.#empty = undefined;
  }

  /** The vertices that are drained now. A later drain leaves the set that you have as it is. */
  get drains(): ReadonlySet<number> {
    return this.downtime.current;
  }

  /** The same cluster with nothing taken or drained. Release at once whatever you take from it. */
  get empty(): ClusterState {
    if (!this.#empty) {
      this.#empty = new ClusterState(this.topology, [...this.meters.declared.values()], {
        room: this.#room,
      });
      this.#empty.withhold(this.#withheld);
    }
    return this.#empty;
  }

  /** Takes out for good the parts of leaves that are not this cluster's. Call it once, before all else. */
  withhold(grants: readonly Grant[]): void {
    this.#withheld = grants;
    for (const [leaf, amount] of grants) this.core.withhold(...this.locate(leaf), amount);
  }

  compile(shape: Shape | Request): CompiledRequest {
    return this.requests.compile(shape);
  }

  allocate(wanted: Wanted, options?: MatchOptions): CoreAllocation | undefined {
    this.settle();
    this.version++;
    const charges = this.#chargesOf(options);
    if (!Array.isArray(wanted)) {
      return this.#allocate(this.compile(wanted as Shape | Request), charges, options?.strategy);
    }
    for (const request of this.#alternatives(wanted)) {
      const allocation = this.#allocate(request, charges, options?.strategy);
      if (allocation) return allocation;
    }
    return undefined;
  }

  #allocate(
    request: CompiledRequest,
    charges: readonly Charge[],
    strategy?: Strategy,
  ): CoreAllocation | undefined {
    const allocation = this.take(request, charges, strategy);
    if (allocation) this.learn(request, strategy);
    return allocation;
  }

  /** Tells `tight` of a real allocation. `take` does not, since it also answers what-if questions. */
  learn(request: CompiledRequest, strategy?: Strategy): void {
    if (strategy === 'tight') this.lessons.add(request);
  }

  #alternatives(wanted: Wanted): CompiledRequest[] {
    return asList<Shape | Request>(wanted).map((one) => this.compile(one));
  }

  #chargesOf(options?: MatchOptions): readonly Charge[] {
    if (!options?.consumes) return NO_CHARGES;
    return this.meters.chargesFor(parse(consumesSchema, options.consumes, about('consumes')));
  }

  /** Takes a request and charges together, or neither. */
  take(
    request: CompiledRequest | undefined,
    charges: readonly Charge[] = NO_CHARGES,
    strategy: Strategy = 'first',
  ): CoreAllocation | undefined {
    return this.#matchAll(request, charges, strategy) ? this.#commit(charges) : undefined;
  }

  #matchAll(
    request: CompiledRequest | undefined,
    charges: readonly Charge[],
    strategy: Strategy,
  ): boolean {
    const order = ORDERS[STRATEGIES.indexOf(strategy)];
    if (order === undefined)
      throw invalid(`unknown strategy "${strategy}". ${suggest(strategy, STRATEGIES)}`);
    for (const charge of charges) if (!this.meters.hasRoomFor(charge)) return false;
    return !request || this.#match(request, order);
  }

  /** Takes a request with as much as it can of what comes free by a time, which the core is showing. */
  takeVacated(request: CompiledRequest, time: number): CoreAllocation | undefined {
    this.core.vacateBy(time);
    return this.#match(request, Order.Vacated) ? this.#commit(NO_CHARGES) : undefined;
  }

  /** A strategy must not turn away what first fit would place, or a task could wait on an idle cluster. */
  #match(request: CompiledRequest, order: number): boolean {
    if (!request.root) return false;
    const handle = this.requests.handleOf(request);
    if (this.core.matchRequest(handle, order)) return true;
    if (
      order !== Order.First &&
      choicesInterfere(request.root) &&
      this.core.matchRequest(handle, Order.First)
    )
      return true;
    return this.core.matchFurther(handle) === Verdict.Fits;
  }

  /** Whether a request is refused only because the search for a fit reached its bound. */
  givesUpOn(request: CompiledRequest): boolean {
    if (!request.root) return false;
    const verdict = this.core.matchFurther(this.requests.handleOf(request));
    this.core.release(this.core.commit());
    return verdict === Verdict.GaveUp;
  }

  /** Books exactly these, free or not. What is overdrawn goes to no one else as it comes free. */
  reserve(grants: readonly Grant[], charges: readonly Charge[] = NO_CHARGES): CoreAllocation {
    for (const [vertex, amount] of grants) this.core.take(...this.locate(vertex), 1, amount);
    return this.#commit(charges);
  }

  #commit(charges: readonly Charge[]): CoreAllocation {
    for (const charge of charges) this.meters.take(charge);
    const allocation = new CoreAllocation(this, this.core.commit(), charges);
    allocation.slot = this.#live.push(allocation) - 1;
    return allocation;
  }

  claim(paths: readonly string[]): CoreAllocation | undefined {
    const { topology } = this.settle();
    const grants: Grant[] = [];
    let end = 0;
    for (const vertex of paths.map((path) => topology.find(path)).sort((a, b) => a - b)) {
      if (vertex < end) continue;
      if (this.isTaken(vertex)) return undefined;
      grants.push([vertex, topology.sizeOf(vertex)]);
      end = topology.endOf(vertex);
    }
    this.version++;
    return this.reserve(grants);
  }

  release(allocation: Allocation): boolean {
    const released = allocation instanceof CoreAllocation && this.giveBack(allocation);
    if (released) this.announce();
    return released;
  }

  /** Releases without telling the listeners. */
  giveBack(allocation: CoreAllocation): boolean {
    if (allocation.cluster !== this || allocation.chain === undefined) return false;
    allocation.release();
    const last = this.#live.pop()!;
    if (last !== allocation) this.#live[(last.slot = allocation.slot)] = last;
    for (const charge of allocation.charges) this.meters.forget(charge);
    return true;
  }

  announce(): void {
    this.version++;
    if (this.listeners.size > 0) for (const listener of this.listeners) listener(this);
  }

  fits(request?: CompiledRequest, charges = NO_CHARGES, strategy: Strategy = 'first'): boolean {
    if (!this.#matchAll(request, charges, strategy)) return false;
    this.core.release(this.core.commit());
    return true;
  }

  explain(wanted: Wanted, options?: MatchOptions): Explanation {
    this.settle();
    const charges = this.#chargesOf(options);
    const fitsIn = (cluster: ClusterState): boolean =>
      cluster
        .#alternatives(wanted)
        .some((request) => cluster.fits(request, charges, options?.strategy));
    if (fitsIn(this)) return { verdict: 'fits', reasons: [] };

    const mayFitLater = this.isElastic ? this.empty.fits(undefined, charges) : fitsIn(this.empty);
    const cluster = mayFitLater ? this : this.empty;
    const reasons = cluster
      .#alternatives(wanted)
      .flatMap((request) => cluster.whyNot(request, charges));
    return { verdict: cluster === this ? 'busy' : 'impossible', reasons: [...new Set(reasons)] };
  }

  whyNot(request: CompiledRequest | undefined, charges: readonly Charge[] = NO_CHARGES): string[] {
    const full = charges.filter((charge) => !this.meters.hasRoomFor(charge));
    const reasons = full.map((charge) => this.meters.whyNoRoom(charge));
    if (!request || (full.length > 0 && this.fits(request))) return reasons;
    return [...reasons, ...whyNoMatch(request, this)];
  }

  /** The grants of up to so many places where a request would fit, if all that is taken were released and these were drained. */
  placesFor(
    request: CompiledRequest,
    most: number,
    drains: readonly number[] = [...this.drains],
  ): Grant[] {
    if (most === 0) return [];
    const { empty } = this;
    const setDrained = (drained: boolean): void =>
      drains.forEach((vertex) => empty.core.drain(...this.locate(vertex), drained));
    const places: CoreAllocation[] = [];
    setDrained(true);
    while (places.length < most) {
      const place = empty.take(empty.compile(request));
      if (!place) break;
      places.push(place);
    }
    for (const place of places) empty.giveBack(place);
    setDrained(false);
    return places.flatMap((place) => place.grants);
  }

  drain(path: string, downtime: Downtime = {}): void {
    const times = parse(downtimeSchema, downtime, about('drain'));
    this.downtime.add(this.settle().topology.find(path), times);
    this.settle().announce();
  }

  undrain(path: string): void {
    this.downtime.delete(this.settle().topology.find(path));
    this.announce();
  }

  usage(): ClusterUsage {
    const { topology, core } = this.settle();
    const leaves = topology.tables.filter((type) => type.isLeaf);
    const resources = leaves.map((type) => {
      const total = type.vertices.reduce((sum, vertex) => sum + topology.sizeOf(vertex), 0);
      return {
        type: type.name,
        capacity: toUnits(total, type),
        used: toUnits(total - core.unusedOf(type.table), type),
        free: toUnits(core.freeOf(type.table), type),
      };
    });
    return { resources, meters: this.meters.usage() };
  }

  nodes(): NodeState[] {
    const { topology } = this.settle();
    return Array.from(topology.nodes, ([name, vertex]) => ({
      name,
      path: topology.pathOf(vertex),
      drained: this.isDrained(vertex),
    }));
  }

  add(description: NodesDescription): string[] {
    const { topology } = this;
    const membership = (this.#membership ??= new Membership(topology));
    const tree = membership.admit(this.#readNodes!(description, membership.numbers), topology);
    if (membership.isPending || !this.#append(tree)) membership.join(tree);
    this.hasTree = true;
    this.#announceNodes();
    return nodeNamesIn(tree);
  }

  remove(path: string): void {
    const membership = (this.#membership ??= new Membership(this.topology));
    const { topology } = membership.hasJoining ? this.settle() : this;
    const vertex = topology.find(path);
    if (vertex === 0) throw invalid('give the name of a node, or a path such as /cluster0/rack1.');
    membership.leave(vertex, topology);
    this.#announceNodes(topology.pathOf(vertex));
  }

  /**
   * Changes when tasks must be fitted again. Nothing is fitted to an elastic cluster's nodes, so there
   * only the types, queues and time limits count, in which requests are worded.
   */
  get layout(): string {
    if (this.#layout !== undefined) return this.#layout;
    const { types, values } = this.settle().topology;
    const words = [types.keys(), values.get('queue') ?? [], values.get('maxTime') ?? []];
    const sorted = words.map((some) => Array.from(some, String).sort());
    return (this.#layout = JSON.stringify(this.isElastic ? sorted : this.#rebuilds));
  }

  #announceNodes(left?: string): void {
    this.#layout = undefined;
    this.version++;
    for (const listener of this.root.nodeListeners) listener(this, left);
  }

  /** Adds nodes to the core as it is, if it has room for them at its end. */
  #append(tree: Tree): boolean {
    const { topology } = this;
    const tip = this.#room && topology.tipFor(tree, this.#room);
    if (!tip || this.isDrained(tip.vertex) || this.core.isHeld(...this.locate(tip.vertex)))
      return false;
    const [from, firstLabel] = [topology.parents.length, topology.tree.labels.length];
    topology.append(tree, tip);
    for (const { core, requests, lessons } of this.#empty ? [this, this.#empty] : [this]) {
      topology.loadVertices(core, from, firstLabel);
      requests.reload(topology, core);
      lessons.reload(core);
    }
    return true;
  }

  /**
   * Makes the joins and leaves that wait, all at once, by booking every allocation again in a new core.
   * It also begins and ends downtime. The public methods do this first. A user of the others must, after `nodeListeners` were called.
   */
  settle(): this {
    if (this.#membership?.isPending) this.#rebuild(this.#membership);
    const { nextChange } = this.downtime;
    const now = nextChange < Infinity ? this.root.clock?.now() : undefined;
    if (now !== undefined && now >= nextChange) {
      this.downtime.setTime(now);
      this.#announceNodes();
    }
    return this;
  }

  #rebuild(membership: Membership): void {
    const { tree, moved } = membership.apply(this.topology);
    const [topology, core] = [new Topology(tree), createCore()];
    const movedDrains = new Map<ReadonlySet<number>, Set<number>>();
    const drainsOf = (old: ReadonlySet<number>): Set<number> => {
      if (!movedDrains.has(old))
        movedDrains.set(old, new Set([...old].map((at) => moved[at]!).filter((at) => at >= 0)));
      return movedDrains.get(old)!;
    };
    this.#load(topology, core);
    this.meters.reload(core);
    this.downtime.reload(topology, core, moved);
    for (const allocation of this.#live) allocation.moveTo({ topology, core, moved, drainsOf });

    [this.topology, this.core] = [topology, core];
    this.#empty = undefined;
    this.withhold(
      this.#withheld.flatMap(([at, amount]): Grant[] =>
        moved[at]! < 0 ? [] : [[moved[at]!, amount]],
      ),
    );
    this.requests.reload(topology, core);
    this.lessons.reload(core);
    this.#rebuilds++;
    this.version++;
  }

  #load(topology: Topology, core: Core, room?: readonly number[]): void {
    const spare = ({ vertices }: VertexType): number => 2 * vertices.length + SPARE_ROWS;
    this.#room = this.isElastic ? topology.tables.map(spare) : room;
    topology.loadInto(core, this.#room);
  }

  locate(vertex: number): [table: number, row: number] {
    return [this.topology.typeOf(vertex).table, this.topology.rows[vertex]!];
  }

  isDrained(vertex: number): boolean {
    return this.core.isDrained(...this.locate(vertex)) === 1;
  }

  /** Whether an allocation has any part of a vertex. */
  isTaken(vertex: number): boolean {
    const [table, row] = this.locate(vertex);
    const size = this.topology.sizeOf(vertex);
    return this.core.isHeld(table, row) === 1 || !this.core.isUntouched(table, row, size);
  }
}
