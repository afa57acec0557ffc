import { z } from 'zod';
import type { HostOptions } from '../host/options.ts';
import type { Plugin } from '../plugin/define.ts';
import { listOf, text, timeLimit, word } from '../model/schema.ts';

const sbatchFlag = z
  .string()
  .regex(/^(-\S*|--[\w-]+=.*)$/s, 'must be one flag with its value, as in "--qos=high".')
  .refine((flag) => !/^(-p|--partition)/.test(flag), 'give this as slurm.partition.')
  .refine(
    (flag) => !/^(-M|--clusters?=)/.test(flag),
    'set SLURM_CLUSTERS instead, so that polls go there too.',
  )
  .refine(
    (flag) => !/^(-a|-W|--array|--wrap|--wait$)/.test(flag),
    'cannot be used: an attempt is one job, which allot follows.',
  );

export const slurmSchema = z.strictObject({
  partition: word.optional(),
  account: text.optional(),
  args: listOf(text.pipe(sbatchFlag)).default([]),
  maxJobs: z.int().min(1).default(100),
  pollInterval: timeLimit.default(15_000),
});

/** The config's `slurm` section. docs/slurm.md describes it. */
export type SlurmOptions = z.input<typeof slurmSchema>;

export type SlurmSettings = z.output<typeof slurmSchema>;

/** What `allot.config.{ts,js,yaml,json}` holds. */
export interface Config extends Pick<
  HostOptions,
  'causes' | 'strategy' | 'order' | 'hookTimeout' | 'strict'
> {
  /** Each is a plugin, a name, or a name with options. A name is a bundled plugin, a path or a package. */
  plugins?: readonly (Plugin | string | { name: string; options?: unknown })[];
  /** A cluster, its description, or the path of a file that holds one. */
  cluster?: HostOptions['cluster'];
  /** For `--executor slurm`. */
  slurm?: SlurmOptions;
  /** Short for the `sched` plugin with these options, placed first. */
  sched?: Readonly<Record<string, object>>;
  /** A folder of records, which is read into `history` at the start and added to. */
  remember?: string;
}

/** Gives a config file its types. */
export function defineConfig(config: Config): Config {
  return config;
}
