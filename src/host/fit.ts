// Fit: lowers what plugins chose until the empty fleet can hold it, but never below what the task declared.
import type { ClusterState } from '../cluster/cluster.ts';
import { demanding, resize, SHARED_NODE, totalOf } from '../model/amounts.ts';
import {
  ALL_DIMENSIONS,
  DIMENSIONS,
  LEAF_FIELDS,
  type LeafField,
  SIZE_FIELDS,
} from '../model/dimensions.ts';
import type { Attempt, Reason } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { type Consumption, describeMeter, type Meter } from '../model/meters.ts';
import { listIn } from '../lib/list-in.ts';
import { frozen } from '../lib/plain.ts';
import { BoundedCache } from '../lib/cache.ts';
import { formatResources, type Resources } from '../model/resources.ts';
import { describeShape, type Shape } from '../model/shape.ts';
import { suggest } from '../lib/suggest.ts';
import type { Term } from '../model/terms.ts';
import { formatDuration, MB } from '../model/units.ts';
import { queuesIn, queuesNamed, termsFor, timeLimitsIn } from './node-terms.ts';

export interface Fitted {
  /** Attempts with the same key have the same fit. */
  readonly key: string;
  readonly resources: Resources;
  readonly shape: Shape;
  readonly reasons: readonly Reason[];
}

const MOST_REMEMBERED = 4096;
const MOST_SUGGESTED = 3;
const NO_METERS: readonly Meter[] = [];

export class Fitter {
  readonly #fleet: ClusterState;
  readonly #meters: readonly Meter[];
  readonly #remembered = new BoundedCache<Fitted>(MOST_REMEMBERED);

  /** Of `meters`, those that follow a resource bound it. */
  constructor(fleet: ClusterState, meters: readonly Meter[]) {
    this.#fleet = fleet;
    this.#meters = meters;
  }

  /** An elastic fleet bounds nothing, and so does not matter. */
  get #layout(): string {
    return this.#fleet.isElastic ? '' : this.#fleet.layout;
  }

  /** Throws a `misfit` if not even the declared amounts fit. `last` is the same attempt's last fit. */
  fit(attempt: Attempt, last?: Fitted): Fitted {
    const { declared, resources, queue = '', task } = attempt;
    const shape = task.shape ? JSON.stringify(attempt.shape) : '';
    const max = task.maxResources ? keyOf(task.maxResources) : '';
    const terms = attempt.requires ? JSON.stringify(attempt.requires) : '';
    const own = attempt.consumes.length > 0 ? attempt.consumes.filter(isBound) : NO_METERS;
    const bounds = own.map(({ type, resource, capacity }) => resource! + capacity + type).join();
    const key = `${this.#layout} ${bounds} ${keyOf(declared)} ${keyOf(resources)} ${max} ${shape} ${terms} ${queue}`;
    if (key === last?.key) return last;
    return this.#remembered.get(key, () =>
      frozen({ key, ...new Fitting(this.#fleet, [...this.#meters, ...own], attempt).result() }),
    );
  }
}

/** Whether it brings a meter of its own that follows one of the attempt's amounts. */
function isBound(use: Consumption): use is Consumption & Meter {
  return use.resource !== undefined && use.resource !== 'tasks';
}

function keyOf(resources: Resources): string {
  let key = resources.accelerator ? JSON.stringify(resources.accelerator) : '';
  for (const { amountIn, step, field } of ALL_DIMENSIONS) {
    const amount = amountIn(resources);
    if (amount) key += field + amount / step;
  }
  return key;
}

class Fitting {
  readonly #fleet: ClusterState;
  readonly #meters: readonly Meter[];
  readonly #attempt: Attempt;
  readonly #shape: Shape;
  /** Amounts that the fleet has no place for. They are passed on to the executor as they are. */
  readonly #unbooked = new Set<LeafField>();

  constructor(fleet: ClusterState, meters: readonly Meter[], attempt: Attempt) {
    this.#fleet = fleet;
    this.#meters = meters;
    this.#attempt = attempt;
    this.#shape = attempt.task.shape ? attempt.shape : SHARED_NODE;
  }

  result(): Omit<Fitted, 'key'> {
    const { resources: wanted, task } = this.#attempt;
    const chosen = atMost(wanted, task.maxResources ?? {});
    const resources = this.#fits(chosen) ? chosen : this.#lowered(chosen);
    // A copy, since each shape that is handed out stands for one set of amounts.
    const shape = { ...this.#shapeFor(resources) };

    const meter = this.#overrunMeter(chosen);
    const bound = meter && this.#attempt.consumes.includes(meter) ? meter.type : 'cluster';
    const reasons = [
      ...lowerings(wanted, chosen, "lowered to the task's maxResources"),
      ...lowerings(chosen, resources, `lowered to the most that fits the ${bound}`),
    ];
    return { resources, shape, reasons };
  }

  #lowered(chosen: Resources): Resources {
    const floor = floorOf(chosen, this.#attempt.declared);
    if (!this.#fleet.isElastic) this.#findUnbooked(floor);
    if (!this.#fits(floor)) throw this.#misfit(floor);
    return raise(floor, chosen, (resources) => this.#fits(resources));
  }

  /** An undeclared amount is not booked if no place has any of it; a GPU, only if there are none. */
  #findUnbooked(least: Resources): void {
    const { declared } = this.#attempt;
    if (!declared.accelerator && !this.#fleet.topology.types.has(DIMENSIONS.accelerator.leaf)) {
      this.#unbooked.add('accelerator');
    }
    const doubtful = LEAF_FIELDS.filter(
      (field) => field !== 'accelerator' && least[field] && !declared[field],
    );
    for (const field of doubtful) this.#unbooked.add(field);
    for (const field of doubtful) {
      this.#unbooked.delete(field);
      if (!this.#fits(least)) this.#unbooked.add(field);
    }
  }

  #fits(resources: Resources): boolean {
    if (this.#overrunMeter(resources)) return false;
    if (!this.#fleet.hasTree || this.#fleet.isElastic) return true;
    const { empty } = this.#fleet;
    return empty.fits(empty.compile(this.#demandFor(resources)));
  }

  #overrunMeter(resources: Resources): Meter | undefined {
    return this.#meters.find(
      ({ resource, capacity }) =>
        resource && totalOf(this.#shapeFor(resources), resources, resource) > capacity,
    );
  }

  #demandFor(resources: Resources): Shape {
    return demanding(this.#shapeFor(resources), resources, this.#fleet.topology.types);
  }

  #shapeFor(resources: Resources): Shape {
    const booked = { ...resources };
    // Sizes are booked in whole MB, and a shape takes a smaller number for a forgotten unit.
    for (const field of SIZE_FIELDS) booked[field] &&= Math.max(booked[field], MB);
    for (const field of this.#unbooked) delete booked[field];
    const { requires: own = [] } = this.#attempt;
    const requires = this.#fleet.isElastic ? own : [...own, ...this.#nodeTerms(resources.time)];
    return resize(this.#shape, booked, requires);
  }

  #nodeTerms(time: number | undefined): Term[] {
    const [{ queue }, { topology }] = [this.#attempt, this.#fleet];
    const queues = queuesIn(topology);
    const unknown = queuesNamed(queue, topology).find((name) => !queues.includes(name));
    if (unknown !== undefined)
      throw new AllotError('misfit', `there is no queue "${unknown}". ${suggest(unknown, queues)}`);
    return termsFor(queue, time, topology);
  }

  #misfit(least: Resources): AllotError {
    const attempt = this.#attempt;
    const meter = this.#overrunMeter(least);
    if (meter)
      return misfit(attempt, formatResources(least), [
        `That is more than all of the ${describeMeter(meter)}`,
      ]);

    const others = (attempt.queue === undefined ? [] : queuesIn(this.#fleet.topology)).filter(
      (queue) => new Fitting(this.#fleet, [], { ...attempt, queue }).#fitsAtLeast(least),
    );
    const hint =
      others.length > 0
        ? [`It would fit in the queue ${quotedList(others.slice(0, MOST_SUGGESTED))}`]
        : [];
    const longest = this.#longestTime(least);
    if (longest) {
      const where =
        attempt.queue === undefined ? '' : ` in the queue ${quotedList(listIn(attempt.queue))}`;
      const limit = `The longest time that it may have${where} is ${formatDuration(longest)}`;
      return misfit(attempt, formatDuration(least.time!), [limit, ...hint]);
    }
    const shape = this.#demandFor(least);
    return misfit(attempt, describeShape(shape), [
      ...this.#fleet.empty.explain(shape).reasons,
      ...hint,
    ]);
  }

  #fitsAtLeast(least: Resources): boolean {
    this.#findUnbooked(least);
    return this.#fits(least);
  }

  /** If only its time is too much, the longest limit under which it would fit. */
  #longestTime(least: Resources): number | undefined {
    return timeLimitsIn(this.#fleet.topology)
      .filter((time) => time < (least.time ?? 0))
      .sort((a, b) => b - a)
      .find((time) => this.#fits({ ...least, time }));
  }
}

function quotedList(names: readonly string[]): string {
  return names.map((name) => `"${name}"`).join(' or ');
}

export function asSentence(reason: string): string {
  return reason.replace(/(?<![.?])$/, '.');
}

export function misfit({ task }: Attempt, wanted: string, reasons: readonly string[]): AllotError {
  const sentences = reasons.map(asSentence).join(' ');
  return new AllotError(
    'misfit',
    `"${task.name}" asks for ${wanted}, which can never fit. ${sentences}`,
  );
}

function lowerings(from: Resources, to: Resources, reason: string): Reason[] {
  return (Object.keys(from) as (keyof Resources)[])
    .filter((field) => JSON.stringify(to[field]) !== JSON.stringify(from[field]))
    .map((field) => ({ plugin: 'fit', field, from: from[field], to: to[field], reason }));
}

/** No amount above its maximum. One that is not asked for stays so. */
function atMost(chosen: Resources, max: Resources): Resources {
  return ALL_DIMENSIONS.reduce((resources, { amountIn, withAmount }) => {
    const most = amountIn(max) ?? Infinity;
    return (amountIn(resources) ?? 0) > most ? withAmount(resources, most) : resources;
  }, chosen);
}

/** Each chosen amount at its least: what was declared, or else the smallest there is. */
function floorOf(chosen: Resources, declared: Resources): Resources {
  return ALL_DIMENSIONS.reduce((resources, { amountIn, withAmount, step }) => {
    const amount = amountIn(chosen);
    return amount ? withAmount(resources, Math.min(amount, amountIn(declared) ?? step)) : resources;
  }, chosen);
}

/** From a floor that fits, raises each amount in turn as near to the chosen one as still fits. */
function raise(
  floor: Resources,
  chosen: Resources,
  fits: (resources: Resources) => boolean,
): Resources {
  return ALL_DIMENSIONS.reduceRight((resources, { amountIn, withAmount, step }) => {
    const [least, most] = [amountIn(resources), amountIn(chosen)];
    if (!least || !most) return resources;
    const at = (steps: number): Resources =>
      withAmount(resources, Math.max(least, Math.min(most, steps * step)));
    if (fits(at(Infinity))) return at(Infinity);

    // Past this, halving an interval would no longer be exact.
    let failing = Math.min(Math.ceil(most / step), 2 ** 50);
    let fitting = Math.floor(least / step);
    while (failing - fitting > 1) {
      const tried = Math.floor((fitting + failing) / 2);
      if (fits(at(tried))) fitting = tried;
      else failing = tried;
    }
    return at(fitting);
  }, floor);
}
