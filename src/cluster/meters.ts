import { invalid } from '../model/errors.ts';
import { type Consumption, describeMeter, type Meter, meterKey } from '../model/meters.ts';
import type { Core } from './core.ts';

/** What one request takes of one meter. */
export interface Charge {
  readonly key: string;
  readonly type: string;
  readonly id: string;
  /** In the core's whole shares, so that sums and releases are exact. */
  readonly share: number;
}

/** How full a meter is, in units of its capacity, which is 100 for one that is not declared. */
export interface MeterUsage {
  readonly type: string;
  readonly id: string;
  readonly capacity: number;
  readonly used: number;
  readonly free: number;
}

export const NO_CHARGES: readonly Charge[] = [];

const NOT_IN_USE = -1;

/** Gives each meter that is in use an index in the core, and takes it back afterwards. */
export class Meters {
  readonly declared: Map<string, Meter>;
  /** Called with the key of each meter that a charge is given back to. */
  readonly listeners = new Set<(key: string) => void>();
  #core: Core;
  readonly #inUse = new Map<string, { index: number; users: number; charge: Charge }>();
  readonly #spareIndices: number[] = [];

  constructor(declared: readonly Meter[], core: Core) {
    this.declared = new Map(declared.map((meter) => [meterKey(meter), meter]));
    this.#core = core;
  }

  /** Introduces every index to a new core, where the allocations are then booked again. */
  reload(core: Core): void {
    this.#core = core;
    const count = this.#inUse.size + this.#spareIndices.length;
    for (let index = 0; index < count; index++) core.charge(index, 0);
    core.release(core.commit());
  }

  /** One charge for each meter; several uses of one add up. */
  chargesFor(consumes: readonly Consumption[]): readonly Charge[] {
    if (consumes.length === 0) return NO_CHARGES;
    const charges = new Map<string, Charge>();
    for (const use of consumes) {
      const key = meterKey(use);
      const fraction =
        use.level === undefined ? use.amount! / this.#capacityOf(use) : use.level / 100;
      const share = this.#core.shareOf(fraction) + (charges.get(key)?.share ?? 0);
      charges.set(key, { key, type: use.type, id: use.id, share });
    }
    return [...charges.values()];
  }

  #capacityOf(use: Consumption): number {
    const meter = this.declared.get(meterKey(use));
    if (meter) return meter.capacity;
    throw invalid(
      `${describeMeter(use)} has no capacity to take an amount of. ` +
        "Declare it under the cluster's meters, or give a level out of 100.",
    );
  }

  /** With `kept`, so much more of the meter counts as taken. */
  hasRoomFor({ key, share }: Charge, kept = 0): boolean {
    return this.#core.hasRoom(this.#indexOf(key), share + kept) === 1;
  }

  #indexOf(key: string): number {
    return this.#inUse.get(key)?.index ?? NOT_IN_USE;
  }

  #fractionInUse(key: string): number {
    return this.#core.fractionOf(this.#core.meterUse(this.#indexOf(key)));
  }

  /** Adds a charge to the core's open chain. Follow it with `forget` once the chain is released. */
  take(charge: Charge): void {
    let meter = this.#inUse.get(charge.key);
    if (!meter) {
      meter = { index: this.#spareIndices.pop() ?? this.#inUse.size, users: 0, charge };
      this.#inUse.set(charge.key, meter);
    }
    meter.users++;
    this.#core.charge(meter.index, charge.share);
  }

  forget({ key }: Charge): void {
    for (const listener of this.listeners) listener(key);
    const meter = this.#inUse.get(key)!;
    if (--meter.users > 0) return;
    this.#inUse.delete(key);
    this.#spareIndices.push(meter.index);
  }

  /** The declared meters, and the others while they are in use. */
  usage(): MeterUsage[] {
    const meters = new Map<string, { type: string; id: string }>(this.declared);
    for (const [key, { charge }] of this.#inUse)
      if (this.#fractionInUse(key) > 0) meters.set(key, charge);
    return [...meters].map(([key, { type, id }]) => {
      const fraction = this.#fractionInUse(key);
      const [used, free] = [this.#inUnits(key, fraction), this.#inUnits(key, 1 - fraction)];
      return { type, id, capacity: this.#inUnits(key, 1), used, free };
    });
  }

  whyNoRoom(charge: Charge): string {
    const { key } = charge;
    const needed = this.#core.fractionOf(charge.share);
    const percent = this.declared.has(key) ? '' : '%';
    const show = (part: number): string =>
      `${Number(this.#inUnits(key, part).toFixed(2))}${percent}`;
    const state =
      needed > 1
        ? `holds only ${show(1)}`
        : `is full: ${show(this.#fractionInUse(key))} of ${show(1)} is in use`;
    return `The ${describeMeter(charge)} ${state}, and this needs ${show(needed)}`;
  }

  /** Rounds to about ten digits of the capacity, which hides the rounding of shares. */
  #inUnits(key: string, fraction: number): number {
    const capacity = this.declared.get(key)?.capacity ?? 100;
    const digits = Math.max(0, 10 - Math.ceil(Math.log10(capacity)));
    return Number((fraction * capacity).toFixed(digits));
  }
}
