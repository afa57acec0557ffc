import { DIMENSIONS } from '../model/dimensions.ts';
import { type Cause, type Failure, realtimeOf } from '../model/outcome.ts';
import type { Resources } from '../model/resources.ts';

/** Something that an attempt can run out of. */
export interface Shortage {
  /** Its name in options and records. */
  readonly name: 'memory' | 'acceleratorMemory' | 'disk' | 'time';
  /** The `field` of a reason that changes it. */
  readonly field: keyof Resources;
  readonly cause: Cause;
  readonly amountIn: (resources: Resources) => number | undefined;
  /** How much proved too little: what the attempt had, or else what it was measured to use. */
  readonly ranOutAt: (failure: Failure) => number | undefined;
  /** The same resources with another amount of it. */
  readonly withAmount: (resources: Resources, amount: number) => Resources;
  readonly format: (amount: number) => string;
}

function shortage(name: Shortage['name'], cause: Cause, ranOutAt: Shortage['ranOutAt']): Shortage {
  const { field, amountIn, withAmount, format } = DIMENSIONS[name];
  return { name, field, cause, amountIn, ranOutAt, withAmount, format };
}

/** The causes that more of a resource would cure. */
export const SHORTAGES: readonly Shortage[] = [
  shortage('memory', 'out-of-memory', ({ resources, usage }) => resources.memory ?? usage?.peakRss),
  shortage('disk', 'out-of-disk', ({ resources }) => resources.disk),
  shortage('time', 'timeout', (failure) => failure.resources.time ?? realtimeOf(failure)),
  // It is the device that was too small, whatever was asked of it.
  shortage(
    'acceleratorMemory',
    'out-of-gpu-memory',
    ({ deviceMemory, resources }) => deviceMemory ?? resources.accelerator?.memory,
  ),
];
