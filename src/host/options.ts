import { z } from 'zod';
import type { Cluster } from '../cluster/api.ts';
import { STRATEGIES, type Strategy } from '../model/placement.ts';
import type { ClusterInput } from '../formats/cluster.ts';
import type { Cause } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import { duration } from '../model/schema.ts';
import { causesSchema } from '../model/causes.ts';
import { type Clock, systemClock } from '../lib/clock.ts';
import type { Plugin } from '../plugin/define.ts';
import { toPlugins } from '../plugin/install.ts';
import type { StoreBackend } from '../plugin/store.ts';

export const ORDERS = ['arrival', 'short-first'] as const;

/** The order of the queue within a priority. */
export type Order = (typeof ORDERS)[number];

/** How waiting tasks pass each other. */
export interface BackfillOptions {
  /** How many waiting tasks are promised a start. The default is 1, and `Infinity` is conservative backfill. */
  depth?: number;
  /** How often tasks may pass others, such as `'30s'`. The default is always. */
  interval?: number | string;
}

const DEPTH_ERROR = 'must be a whole number from 1 up, or Infinity.';

export const backfillSchema = z.strictObject({
  // JSON has no Infinity, and YAML reads the word as text.
  depth: z
    .preprocess(
      (depth) => (depth === Infinity ? 'Infinity' : depth),
      z.union([z.int().min(1, DEPTH_ERROR), z.literal('Infinity').transform(Number)], DEPTH_ERROR),
    )
    .default(1),
  interval: duration
    .refine(
      (time) => time === 0 || time >= 1000,
      'must be a second or more. A bare number is milliseconds, so add a unit, as in "30s".',
    )
    .default(0),
});

/** The options of `createHost`. */
export interface HostOptions {
  /** They run in this order, and the later one has the last word. */
  plugins?: readonly Plugin[];
  /** What this host books. With none, or one of only meters, something else does the placing. */
  cluster?: Cluster | ClusterInput;
  /** Everywhere that a task could run, for fit only. The default is `cluster`. */
  fleet?: Cluster | ClusterInput;
  /** Records of earlier attempts, for plugins that learn. */
  history?: readonly TraceRecord[];
  /** What `openStore` or `loadConfig` gives. The default is in memory, and hosts on one cluster share it. */
  store?: StoreBackend;
  /** More exit codes for each cause, and regular expressions that tell it from what a failure printed. */
  causes?: Partial<Record<Cause, number | string | RegExp | readonly (number | string | RegExp)[]>>;
  strategy?: Strategy;
  /** Within a priority: by `arrival`, the default, or `short-first`, by `expectedTime` or else `time`. */
  order?: Order;
  /** It holds for the cluster's one queue, and so for every host on it. */
  backfill?: BackfillOptions;
  clock?: Clock;
  /** Tells plugins that nothing really runs. */
  simulated?: boolean;
  /** Tells plugins that this host goes on with an earlier run. */
  resumed?: boolean;
  /** Makes an exporter's failure an error, not a warning. */
  strict?: boolean;
  /** The run's name, for exporters. */
  name?: string;
  /** The names of the tasks to come, for exporters that list them at the start. */
  processes?: readonly string[];
  /** How long a hook may take, in real time. The default is 30 seconds. */
  hookTimeout?: number | string;
  /** Where warnings go. The default is `console.warn`. */
  warn?: (message: string) => void;
  /** These two are passed over, so that a loaded config can be given whole. */
  executor?: unknown;
  slurm?: unknown;
}

export function consoleWarn(message: string): void {
  console.warn(`allot: ${message}`);
}

export const optionsSchema = z.strictObject({
  plugins: z.array(z.unknown()).default([]).transform(toPlugins),
  cluster: z.custom<Cluster | ClusterInput>().default({}),
  fleet: z.custom<Cluster | ClusterInput>().optional(),
  history: z.array(z.custom<TraceRecord>()).default([]),
  store: z
    .custom<StoreBackend>(
      (given) => typeof (given as StoreBackend | null)?.swap === 'function',
      'must be what openStore gives. Import that from allot/node, and pass it the folder or URL.',
    )
    .optional(),
  causes: causesSchema.default({}),
  strategy: z.enum(STRATEGIES).default('first'),
  order: z.enum(ORDERS).default('arrival'),
  backfill: backfillSchema.optional(),
  clock: z.custom<Clock>().default(systemClock),
  simulated: z.boolean().default(false),
  resumed: z.boolean().default(false),
  strict: z.boolean().default(false),
  name: z.string().optional(),
  processes: z.array(z.string()).optional(),
  hookTimeout: duration.default(30_000),
  warn: z.custom<(message: string) => void>().optional(),
  executor: z.unknown().optional(),
  slurm: z.unknown().optional(),
} satisfies Record<keyof HostOptions, z.ZodType>);
