import type { z } from 'zod';
import { DIMENSIONS, FLAT_FIELDS, type NameWith } from '../model/dimensions.ts';
import { type Cause, type Failure, realtimeOf } from '../model/outcome.ts';
import type { Resources } from '../model/resources.ts';
import { size, timeLimit } from '../model/schema.ts';

/** Something that an attempt can run out of. */
export interface Shortage {
  /** Its name in options and records. */
  readonly name: NameWith<'cause'>;
  /** The `field` of a reason that changes it. */
  readonly field: keyof Resources;
  readonly cause: Cause;
  /** Reads an amount of it, for a plugin's options. */
  readonly schema: z.ZodType<number, number | string>;
  readonly amountIn: (resources: Resources) => number | undefined;
  /** How much proved too little: what the attempt had, or else what it was measured to use. */
  readonly ranOutAt: (failure: Failure) => number | undefined;
  /** The same resources with another amount of it. */
  readonly withAmount: (resources: Resources, amount: number) => Resources;
  readonly format: (amount: number) => string;
}

/** Where more is known of what proved too little than the amount that the attempt had. */
const RAN_OUT_AT: Partial<Record<Shortage['name'], Shortage['ranOutAt']>> = {
  memory: ({ resources, usage }) => resources.memory ?? usage?.peakRss,
  time: (failure) => failure.resources.time ?? realtimeOf(failure),
  // It is the device that was too small, whatever was asked of it.
  acceleratorMemory: ({ deviceMemory, resources }) => deviceMemory ?? resources.accelerator?.memory,
};

/** The causes that more of a resource would cure. */
export const SHORTAGES: readonly Shortage[] = [...FLAT_FIELDS, 'acceleratorMemory' as const]
  .filter((name): name is Shortage['name'] => 'cause' in DIMENSIONS[name])
  .map((name): Shortage => {
    const { field, unit, cause, amountIn, withAmount, format } = DIMENSIONS[name];
    const schema = { bytes: size, milliseconds: timeLimit }[unit];
    const ranOutAt = RAN_OUT_AT[name] ?? (({ resources }) => amountIn(resources));
    return { name, field, cause, schema, amountIn, ranOutAt, withAmount, format };
  });
