import type { Cause } from '../model/outcome.ts';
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
  /** The same resources with another amount of it. */
  readonly withAmount: (resources: Resources, amount: number) => Resources;
  readonly format: (amount: number) => string;
}

function plain(name: 'memory' | 'disk' | 'time', cause: Cause, format = formatSize): Shortage {
  return {
    name,
    field: name,
    cause,
    amountIn: (resources) => resources[name],
    withAmount: (resources, amount) => ({ ...resources, [name]: amount }),
    format,
  };
}

/** The causes that more of a resource would cure. */
export const SHORTAGES: readonly Shortage[] = [
  plain('memory', 'out-of-memory'),
  plain('disk', 'out-of-disk'),
  plain('time', 'timeout', formatDuration),
  {
    name: 'acceleratorMemory',
    field: 'accelerator',
    cause: 'out-of-gpu-memory',
    amountIn: ({ accelerator }) => accelerator?.memory,
    withAmount: (resources, memory) => ({
      ...resources,
      accelerator: { count: 1, ...resources.accelerator, memory },
    }),
    format: formatSize,
  },
];
