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
  /**
   * Of a meter whose capacity comes with the request. Its shares are of a fixed size, `unit`, so those who
   * hold it count the same under any capacity. `kept` is all the shares beyond this one's.
   */
  readonly bound?: { readonly unit: number; readonly kept: number };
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
/** What one share of a bounded meter is: bytes of memory, or a part of anything else. */
const [MEMORY_UNIT, UNIT] = [1024, 0.001];

/** How many shares of its meter must be free for a charge. */
export function roomNeededBy({ share, bound }: Charge): number {
  return share + (bound?.kept ?? 0);
}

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
      if (use.resource) {
        charges.set(key, this.#boundedCharge(key, use));
        continue;
      }
      const fraction =
        use.level === undefined ? use.amount! / this.#capacityOf(use) : use.level / 100;
      const share = this.#core.shareOf(fraction) + (charges.get(key)?.share ?? 0);
      charges.set(key, { key, type: use.type, id: use.id, share });
    }
    return [...charges.values()];
  }

  #boundedCharge(key: string, use: Consumption): Charge {
    const { type, id, amount, capacity, resource } = use;
    if (this.declared.has(key))
      throw invalid(`${describeMeter(use)} is declared, so give an amount of it, and no capacity.`);
    if (amount === undefined)
      throw invalid(`only a task can take its ${resource} of ${describeMeter(use)}. Give a level.`);
    const unit = resource === 'memory' ? MEMORY_UNIT : UNIT;
    const kept = Math.max(0, 1 / this.#core.fractionOf(1) - Math.round(capacity! / unit));
    return { key, type, id, share: Math.max(1, Math.round(amount / unit)), bound: { unit, kept } };
  }

  #capacityOf(use: Consumption): number {
    const meter = this.declared.get(meterKey(use));
    if (meter) return meter.capacity;
    throw invalid(
      `${describeMeter(use)} has no capacity to take an amount of. ` +
        "Declare it under the cluster's meters, or give a level out of 100.",
    );
  }

  hasRoomFor(charge: Charge): boolean {
    return this.#core.hasRoom(this.#indexOf(charge.key), roomNeededBy(charge)) === 1;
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
    meter.charge = charge;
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
    type Named = Pick<Charge, 'type' | 'id' | 'bound'>;
    const meters = new Map<string, Named>(this.declared);
    for (const [key, { charge }] of this.#inUse)
      if (this.#fractionInUse(key) > 0) meters.set(key, charge);
    return [...meters].map(([key, { type, id, bound }]) => {
      const { full, inUnits } = this.#scaleOf(key, bound);
      const fraction = this.#fractionInUse(key);
      const [used, free] = [inUnits(fraction), inUnits(full - fraction)];
      return { type, id, capacity: inUnits(full), used, free };
    });
  }

  whyNoRoom(charge: Charge): string {
    const { key, bound } = charge;
    const { full, inUnits } = this.#scaleOf(key, bound);
    const needed = this.#core.fractionOf(charge.share);
    const percent = bound || this.declared.has(key) ? '' : '%';
    const show = (part: number): string => `${Number(inUnits(part).toFixed(2))}${percent}`;
    const state =
      needed > full
        ? `holds only ${show(full)}`
        : `is full: ${show(this.#fractionInUse(key))} of ${show(full)} is in use`;
    return `The ${describeMeter(charge)} ${state}, and this needs ${show(needed)}`;
  }

  /** The fraction at which a meter is full, and fractions in its units: to about ten digits, which hides the rounding of shares. */
  #scaleOf(
    key: string,
    bound: Charge['bound'],
  ): { full: number; inUnits: (part: number) => number } {
    const full = 1 - this.#core.fractionOf(bound?.kept ?? 0);
    const whole = bound
      ? bound.unit / this.#core.fractionOf(1)
      : (this.declared.get(key)?.capacity ?? 100);
    const digits = Math.max(0, 10 - Math.ceil(Math.log10(whole * full || 1)));
    return { full, inUnits: (part) => Number((part * whole).toFixed(digits)) };
  }
}
