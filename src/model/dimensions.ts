// The one table of the amounts that a task can ask for. docs/architecture.md says how to add one.
import { resourceFields, type Resources } from './resources.ts';
import { formatDuration, formatSize, MB } from './units.ts';

/** One amount in {@link Resources}. */
export interface Dimension {
  /** The key of `Resources` that holds it. */
  readonly field: keyof Resources;
  readonly unit: 'count' | 'bytes' | 'milliseconds';
  /** The type of leaf that it is booked on, if it is booked. */
  readonly leaf?: string;
  /** The cause of a failure for lack of it. */
  readonly cause?: string;
  /** A task that does not state it may use any amount, so stating one gives the task less. */
  readonly isUnlimitedIfUnset?: boolean;
  /** Fit lowers it in multiples of this. */
  readonly step: number;
  readonly amountIn: (resources: Resources) => number | undefined;
  /** The same resources with another amount of it. */
  readonly withAmount: (resources: Resources, amount: number) => Resources;
  readonly format: (amount: number) => string;
}

/** The keys of `Resources` that hold a plain number. */
export type FlatField = Exclude<keyof Resources, 'accelerator'>;

type Access = Pick<Dimension, 'field' | 'amountIn' | 'withAmount'>;

function flat(field: FlatField): Access {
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

const COUNT = { unit: 'count', step: 1, format: String } as const;
const SIZE = { unit: 'bytes', step: MB, format: formatSize } as const;
const DURATION = { unit: 'milliseconds', step: 1, format: formatDuration } as const;

// prettier-ignore
const TABLE = {
  cpus: { ...flat('cpus'), ...COUNT, leaf: 'core' },
  time: { ...flat('time'), ...DURATION, cause: 'timeout', isUnlimitedIfUnset: true },
  disk: { ...flat('disk'), ...SIZE, leaf: 'disk', cause: 'out-of-disk' },
  memory: { ...flat('memory'), ...SIZE, leaf: 'memory', cause: 'out-of-memory', isUnlimitedIfUnset: true },
  acceleratorMemory: { ...ofDevice('memory'), ...SIZE, cause: 'out-of-gpu-memory' },
  accelerator: { ...ofDevice('count'), ...COUNT, leaf: 'gpu' },
} as const satisfies Record<string, Dimension>;

export type DimensionName = keyof typeof TABLE;

/** By their names in records. Where not all fit, fit keeps the later ones first. */
export const DIMENSIONS: { [Name in DimensionName]: (typeof TABLE)[Name] & Dimension } = TABLE;

/** The names of the dimensions that have a `leaf`, or a `cause`. */
export type NameWith<Key extends keyof Dimension> = {
  [Name in DimensionName]: Key extends keyof (typeof TABLE)[Name] ? Name : never;
}[DimensionName];

export type LeafField = NameWith<'leaf'>;

export const ALL_DIMENSIONS: readonly Dimension[] = Object.values(DIMENSIONS);

/** Every key of `Resources`, in the order in which shapes, records and messages list them. */
export const RESOURCE_FIELDS = Object.keys(resourceFields) as readonly (keyof Resources)[];

export const FLAT_FIELDS: readonly FlatField[] = RESOURCE_FIELDS.filter(
  (field) => field !== 'accelerator',
);

export const SIZE_FIELDS: readonly FlatField[] = FLAT_FIELDS.filter(
  (field) => DIMENSIONS[field].unit === 'bytes',
);

/** The dimensions that are booked on leaves. */
export const LEAF_FIELDS: readonly LeafField[] = RESOURCE_FIELDS.filter(
  (field): field is LeafField => 'leaf' in DIMENSIONS[field],
);
