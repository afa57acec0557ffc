// Where tasks are fitted and placed: the host's own cluster, or a group's allocation.
import { grantsOf, type Unit } from '../cluster/allocation.ts';
import type { Explanation } from '../cluster/api.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import { type Strategy, waysToAvoid } from '../model/placement.ts';
import { type Charge, NO_CHARGES } from '../cluster/meters.ts';
import { portionOf } from '../cluster/portion.ts';
import type { CompiledRequest } from '../cluster/requests.ts';
import { consumptionOf, demanding, narrowed } from '../model/amounts.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { describeMeter, type Meter } from '../model/meters.ts';
import { describeShape, type Shape } from '../model/shape.ts';
import { type Demand, fits, fullMeterOf, type Placement } from '../scheduler/demand.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { Size } from '../scheduler/size.ts';
import type { Ticket } from '../scheduler/ticket.ts';
import { HANDICAP, UNKNOWN_DURATION } from '../scheduler/tuning.ts';
import { Fitter, misfit } from './fit.ts';
import { termsFor } from './node-terms.ts';
import type { Order } from './options.ts';

interface Settings {
  readonly strategy: Strategy;
  readonly order: Order;
}

/** An attempt's alternatives that could ever be placed at a site, and the demand of each. */
export interface Choices {
  readonly attempts: readonly Attempt[];
  readonly demands: readonly Demand[];
}

const NO_REQUESTS: readonly CompiledRequest[] = [];

export class Site {
  readonly fitter: Fitter;
  /** How many groups enclose it. */
  readonly depth: number;
  readonly #tree: ClusterState;
  readonly #settings: Settings;
  /** What the enclosing groups hold of the meters. */
  readonly #held: readonly Charge[];
  /** The meters that follow a resource. A group was charged for all that it holds, so its tasks are not. */
  readonly #quotas: readonly Meter[];
  /** A fitted shape stands for one set of amounts, so it has one size; or null, if it never fits. */
  #layout: string;
  /** Whether fit has left the terms for queues and time limits to this site, which knows the nodes. */
  readonly #addsNodeTerms: boolean;
  #sizes = new WeakMap<Shape | CompiledRequest, Size | null>();
  /** Runs of like attempts share one list, which spares the scheduler comparing them. */
  #lastDemands: readonly Demand[] = [];

  constructor(
    tree: ClusterState,
    fleet: ClusterState,
    settings: Settings,
    depth = 0,
    held = NO_CHARGES,
  ) {
    const meters = depth === 0 ? [...tree.meters.declared.values()] : [];
    this.fitter = new Fitter(fleet, meters);
    this.depth = depth;
    this.#tree = tree;
    this.#layout = tree.layout;
    this.#addsNodeTerms = fleet.isElastic;
    this.#settings = settings;
    this.#held = held;
    this.#quotas = meters.filter(({ resource }) => resource);
  }

  /** The site for the tasks of a group that has this placement here. */
  within({ inTree, demand }: Placement): Site {
    const portion = portionOf(inTree);
    const held = [...this.#held, ...demand.charges];
    return new Site(portion, portion, this.#settings, this.depth + 1, held);
  }

  /** Throws a `misfit` if none of the attempt's alternatives could ever be placed here. */
  choicesFor(attempt: Attempt): Choices {
    const { layout } = this.#tree;
    if (layout !== this.#layout) [this.#layout, this.#sizes] = [layout, new WeakMap()];
    const all = attempt.alternatives ? [attempt, ...attempt.alternatives] : [attempt];
    // A filtered list has room to grow, which every waiting task would hold.
    const attempts = all.every(this.#mayFit) ? all : all.filter(this.#mayFit);
    if (attempts.length === 0) {
      const shape = demanding(attempt.shape, attempt.resources, this.#tree.topology.types);
      throw misfit(attempt, describeShape(shape), this.#tree.empty.explain(shape).reasons);
    }
    const elsewhere = this.hasAnyOf(attempt.avoids) && this.#avoiding(attempts, attempt.avoids!);
    if (elsewhere) return elsewhere;
    const demands = attempts.map((one) =>
      this.#demandOf(one, this.#sizeOf(one)!, this.chargesFor(one)),
    );
    if (demands.length === 1 && demands[0] !== this.#lastDemands[0]) this.#lastDemands = demands;
    return { attempts, demands: demands.length === 1 ? this.#lastDemands : demands };
  }

  /** For an attempt that books nothing. */
  nothingFor(attempt: Attempt): Choices {
    return { attempts: [attempt], demands: [this.#demandOf(attempt, undefined, NO_CHARGES)] };
  }

  /** For an attempt that runs already, and so cannot be refused. Follow it with `adopt`. */
  metersFor(attempt: Attempt): Choices {
    const demand = this.#demandOf(attempt, undefined, this.#chargesOf(attempt));
    return { attempts: [attempt], demands: [demand] };
  }

  adopt(ticket: Ticket, units: readonly Unit[], scheduler: Scheduler, start?: number): void {
    scheduler.adopt(ticket, grantsOf(units, this.#tree.settle().topology), start);
  }

  /** The paths of those of some units that are not here. */
  missing(units: readonly Pick<Unit, 'path'>[]): string[] {
    const { topology } = this.#tree.settle();
    return units.map(({ path }) => path).filter((path) => topology.tryFind(path) === undefined);
  }

  /** Whether any of these nodes is here. To avoid one that has left would only give a task a form of its own in the queue. */
  hasAnyOf(names?: readonly string[]): boolean {
    if (!names) return false;
    const { nodes, values } = this.#tree.topology;
    return names.some((name) => nodes.has(name) || values.get('hostname')?.has(name));
  }

  /** Of a group's site: gives up what has left the cluster around it. */
  lose(path: string): void {
    if (this.missing([{ path }]).length === 0) this.#tree.remove(path);
  }

  explain(attempt: Attempt, scheduler: Scheduler): Explanation {
    let demands: readonly Demand[];
    try {
      ({ demands } = this.choicesFor(attempt));
    } catch (error) {
      if (!(error instanceof AllotError) || error.code !== 'misfit') throw error;
      return { verdict: 'impossible', reasons: [error.message] };
    }
    const late = demands.filter((one) => scheduler.awaitsDowntime(one));
    if (demands.some((one) => fits(one) && !late.includes(one)))
      return { verdict: 'fits', reasons: [] };
    const reasons = [...new Set(demands.flatMap(whyNot))];
    if (late.length > 0) reasons.push('Its time limit reaches into planned downtime');
    const expectedStart = scheduler.earliestStart(demands);
    return { verdict: 'busy', reasons, ...(expectedStart !== undefined && { expectedStart }) };
  }

  /** Throws a `misfit` if a meter could never hold its charge. */
  chargesFor(attempt: Attempt): readonly Charge[] {
    if (attempt.consumes.length + this.#quotas.length === 0) return NO_CHARGES;
    const charges = this.#chargesOf(attempt);
    const { empty } = this.#tree.settle();
    const beside = empty.reserve([], this.#held);
    const reasons = empty.whyNot(undefined, charges);
    empty.giveBack(beside);
    if (reasons.length > 0) throw misfit(attempt, 'more of a meter than there is', reasons);
    return charges;
  }

  #chargesOf(attempt: Attempt): readonly Charge[] {
    return this.#tree.meters.chargesFor(consumptionOf(attempt, this.#quotas));
  }

  /** The choices on other nodes than these, if any that are up could hold one, were they idle. */
  #avoiding(all: readonly Attempt[], nodes: readonly string[]): Choices | undefined {
    const tree = this.#tree;
    if (!tree.hasTree) return undefined;
    for (const not of waysToAvoid(nodes)) {
      const fitting = all.flatMap((attempt) => {
        const { shape } = this.#sizeOf(attempt)!.request;
        const request = tree.compile(narrowed(shape, [{ field: 'hostname', not }]));
        if (tree.placesFor(request, 1).length === 0) return [];
        const demand = this.#demandOf(attempt, new Size(request, tree), this.chargesFor(attempt));
        return { attempt, demand };
      });
      if (fitting.length > 0)
        return {
          attempts: fitting.map(({ attempt }) => attempt),
          demands: fitting.map(({ demand }) => demand),
        };
    }
    return undefined;
  }

  readonly #mayFit = (attempt: Attempt): boolean => this.#sizeOf(attempt) !== null;

  /** Undefined where there is no tree to book. */
  #sizeOf({ shape, resources, queue }: Attempt): Size | null | undefined {
    const tree = this.#tree;
    if (!tree.hasTree) return undefined;
    let size = this.#sizes.get(shape);
    if (size === undefined) {
      const terms = this.#addsNodeTerms ? termsFor(queue, resources.time, tree.topology) : [];
      const request = tree.compile(
        narrowed(demanding(shape, resources, tree.topology.types), terms),
      );
      // Tasks that differ only in their times have one request.
      size = this.#sizes.get(request);
      if (size === undefined) {
        const mayFit = tree.isElastic || tree.empty.fits(tree.empty.compile(request));
        this.#sizes.set(request, (size = mayFit ? new Size(request, tree) : null));
      }
      this.#sizes.set(shape, size);
    }
    return size;
  }

  #demandOf(attempt: Attempt, size: Size | undefined, charges: readonly Charge[]): Demand {
    const { priority, preemptible, prefers, account = '' } = attempt;
    const { strategy = this.#settings.strategy } = attempt;
    const [tree, depth] = [this.#tree, this.depth];
    const preferred =
      size && prefers
        ? prefers.map((terms) => tree.compile(narrowed(size.request.shape, terms)))
        : NO_REQUESTS;
    const time = attempt.resources.time ?? Infinity;
    const expectedTime = Math.min(attempt.expectedTime ?? time, time);
    const last = this.#lastDemands[0];
    const isAsLast =
      last !== undefined &&
      last.size === size &&
      last.preferred === preferred &&
      last.strategy === strategy &&
      last.account === account &&
      last.charges === charges &&
      last.priority === priority &&
      last.preemptible === preemptible &&
      last.time === time &&
      last.expectedTime === expectedTime;
    if (isAsLast) return last;

    const { order } = this.#settings;
    const duration = expectedTime < Infinity ? expectedTime : UNKNOWN_DURATION;
    const handicap = order === 'short-first' ? HANDICAP * duration : 0;
    // prettier-ignore
    return {
      tree, depth, size, preferred, charges, strategy,
      priority, account, preemptible, time, expectedTime, handicap,
    };
  }
}

/** Sentences that say why a demand does not fit now. */
export function whyNot(demand: Demand): string[] {
  const { tree, size, charges } = demand;
  const inTree = size && !tree.fits(size.request) ? tree.whyNot(size.request) : [];
  return [...(fullMeterOf(demand) ? tree.root.whyNot(undefined, charges) : []), ...inTree];
}

/** The meter that holds up all of a ticket's alternatives, or the task that it is behind, or else their shapes. */
export function waitingFor(ticket: Ticket, scheduler: Scheduler): string {
  const { demands } = ticket;
  if (demands.some((one) => scheduler.awaitsDowntime(one))) return 'the end of planned downtime';
  const meters = demands.map(fullMeterOf);
  if (meters.every(Boolean)) return describeMeter(meters[0]!);
  if (ticket.state === 'waiting' && demands.some((one) => scheduler.hasRoomFor(one)))
    return whatIsAhead(ticket, scheduler);
  const shapes = demands.flatMap(({ size }) => size?.request.shape ?? []);
  return shapes.map(describeShape).join(', or ') || 'earlier tasks';
}

/** For a ticket that has room, and so waits only for others. */
function whatIsAhead(ticket: Ticket, { queue, promises, claims }: Scheduler): string {
  if (claims.has(ticket)) return 'the tasks that it preempts to stop';
  if (promises.settings.interval > 0) return 'the tasks ahead, or the next round of backfill';
  const { first } = queue;
  const [ours, theirs] = [ticket.demands[0]!, first?.demands[0]];
  const meter = theirs && fullMeterOf(theirs);
  const competes = meter
    ? ours.charges.some(({ key }) => key === meter.key)
    : ours.tree === theirs?.tree;
  if (first === ticket || !competes) return 'room that is held for a task ahead';
  const others = promises.tickets.length > 1 ? ' or another task ahead' : '';
  return `room that is held for ${first!.client.name}${others}`;
}
