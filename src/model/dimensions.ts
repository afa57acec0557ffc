// The one table of the amounts that a task can ask for.
import type { Resources } from './resources.ts';
import { formatDuration, formatSize, MB } from './units.ts';

/** One amount in {@link Resources}. */
export interface Dimension {
  /** The key of `Resources` that holds it. */
  readonly field: keyof Resources;
  /** The type of leaf that it is booked on, if it is booked. */
  readonly leaf?: string;
  /** Fit lowers it in multiples of this. */
  readonly step: number;
  readonly amountIn: (resources: Resources) => number | undefined;
  /** The same resources with another amount of it. */
  readonly withAmount: (resources: Resources, amount: number) => Resources;
  readonly format: (amount: number) => string;
}

type Access = Pick<Dimension, 'field' | 'amountIn' | 'withAmount'>;

function flat(field: Exclude<keyof Resources, 'accelerator'>): Access {
  return {
    field,
    amountIn: (resources) => resources[field],
    withAmount: (resources, amount) => ({ ...resources, [field]: amount }),
  };
}

function ofDevice(key: 'count' | 'memory'): Access {
  return {
    field: 'accelerator',
    amountIn: ({ accelerator }) => accelerator?.[key],
    withAmount: (resources, amount) => ({
      ...resources,
      accelerator: { count: 1, ...resources.accelerator, [key]: amount },
    }),
  };
}

/** By their names in records. Where not all fit, fit keeps the later ones first. */
export const DIMENSIONS = {
  cpus: { ...flat('cpus'), leaf: 'core', step: 1, format: String },
  time: { ...flat('time'), step: 1, format: formatDuration },
  disk: { ...flat('disk'), leaf: 'disk', step: MB, format: formatSize },
  memory: { ...flat('memory'), leaf: 'memory', step: MB, format: formatSize },
  acceleratorMemory: { ...ofDevice('memory'), step: MB, format: formatSize },
  accelerator: { ...ofDevice('count'), leaf: 'gpu', step: 1, format: String },
} as const satisfies Record<string, Dimension>;

export const ALL_DIMENSIONS: readonly Dimension[] = Object.values(DIMENSIONS);

/** The dimensions that are booked on leaves, in the order in which a shape lists them. */
export const LEAF_FIELDS = ['cpus', 'memory', 'disk', 'accelerator'] as const;

export type LeafField = (typeof LEAF_FIELDS)[number];
