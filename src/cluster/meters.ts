import { invalid } from '../model/errors.ts';
import { type Consumption, describeMeter, type Meter, meterKey } from '../model/meters.ts';
import type { Core } from './core.ts';

/** The core counts a meter in whole shares of this, so that sums and releases are exact. */
const FULL = 2 ** 48;

/** What one request takes of one meter. */
export interface Charge {
  readonly key: string;
  readonly type: string;
  readonly id: string;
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

/** Gives each meter that is in use an index in the core, and takes it back afterwards. */
export class Meters {
  readonly declared: ReadonlyMap<string, Meter>;
  /** Called with the key of each meter that a charge is given back to. */
  readonly listeners = new Set<(key: string) => void>();
  readonly #core: Core;
  readonly #inUse = new Map<string, { index: number; users: number; charge: Charge }>();
  readonly #spareIndices: number[] = [];

  constructor(declared: readonly Meter[], core: Core) {
    this.declared = new Map(declared.map((meter) => [meterKey(meter), meter]));
    this.#core = core;
  }

  /** One charge for each meter; several uses of one add up. */
  chargesFor(consumes: readonly Consumption[]): readonly Charge[] {
    if (consumes.length === 0) return NO_CHARGES;
    const charges = new Map<string, Charge>();
    for (const use of consumes) {
      const key = meterKey(use);
      const fraction =
        use.level === undefined ? use.amount! / this.#capacityOf(use) : use.level / 100;
      // Rounding down, past any error in the fraction, lets N shares of 1/N fit and no more.
      const share = Math.max(1, Math.floor(fraction * FULL - 0.5)) + (charges.get(key)?.share ?? 0);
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

  hasRoomFor({ key, share }: Charge): boolean {
    return this.#shareInUse(key) + share <= FULL;
  }

  #shareInUse(key: string): number {
    const meter = this.#inUse.get(key);
    return meter ? this.#core.meterUse(meter.index) : 0;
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
    for (const [key, { charge }] of this.#inUse) meters.set(key, charge);
    return [...meters].map(([key, { type, id }]) => {
      const share = this.#shareInUse(key);
      const [used, free] = [this.#inUnits(key, share), this.#inUnits(key, FULL - share)];
      return { type, id, capacity: this.#inUnits(key, FULL), used, free };
    });
  }

  whyNoRoom(charge: Charge): string {
    const { key, share } = charge;
    const percent = this.declared.has(key) ? '' : '%';
    const show = (part: number): string =>
      `${Number(this.#inUnits(key, part).toFixed(2))}${percent}`;
    const state =
      share > FULL
        ? `holds only ${show(FULL)}`
        : `is full: ${show(this.#shareInUse(key))} of ${show(FULL)} is in use`;
    return `The ${describeMeter(charge)} ${state}, and this needs ${show(share)}`;
  }

  /** Rounds to about ten digits of the capacity, which hides the rounding of shares. */
  #inUnits(key: string, share: number): number {
    const capacity = this.declared.get(key)?.capacity ?? 100;
    const digits = Math.max(0, 10 - Math.ceil(Math.log10(capacity)));
    return Number(((share / FULL) * capacity).toFixed(digits));
  }
}
