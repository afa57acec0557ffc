import { type Cause, type Failure, realtimeOf } from '../model/outcome.ts';
import type { Resources } from '../model/resources.ts';
import { formatDuration, formatSize } from '../model/units.ts';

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

function plain(
  name: 'memory' | 'disk' | 'time',
  cause: Cause,
  measured?: Shortage['ranOutAt'],
): Shortage {
  return {
    name,
    field: name,
    cause,
    amountIn: (resources) => resources[name],
    ranOutAt: (failure) => failure.resources[name] ?? measured?.(failure),
    withAmount: (resources, amount) => ({ ...resources, [name]: amount }),
    format: name === 'time' ? formatDuration : formatSize,
  };
}

/** The causes that more of a resource would cure. */
export const SHORTAGES: readonly Shortage[] = [
  plain('memory', 'out-of-memory', ({ usage }) => usage?.peakRss),
  plain('disk', 'out-of-disk'),
  plain('time', 'timeout', realtimeOf),
  {
    name: 'acceleratorMemory',
    field: 'accelerator',
    cause: 'out-of-gpu-memory',
    amountIn: ({ accelerator }) => accelerator?.memory,
    // A GPU is given whole, so it is the device that was too small.
    ranOutAt: ({ deviceMemory, resources }) => deviceMemory ?? resources.accelerator?.memory,
    withAmount: (resources, memory) => ({
      ...resources,
      accelerator: { count: 1, ...resources.accelerator, memory },
    }),
    format: formatSize,
  },
];
