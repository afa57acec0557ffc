import type { NamedExecutor } from '../executors/define.ts';
import type { SlurmOptions } from '../executors/slurm/options.ts';
import type { HostOptions } from '../host/options.ts';
import type { PluginList } from '../plugin/define.ts';
import type { Checked } from '../plugin/spelling.ts';

/** What is looked for in the working directory, if no config is named. */
export const CONFIG_FILES: readonly string[] = ['ts', 'js', 'yaml', 'yml', 'json'].map(
  (extension) => `allot.config.${extension}`,
);

type PluginEntries = readonly (
  Exclude<PluginList[number], ''> | PluginEntries | string | { name: string; options?: unknown }
)[];

/** What `allot.config.{ts,js,yaml,json}` holds. */
export interface Config extends Pick<
  HostOptions,
  'causes' | 'strategy' | 'order' | 'backfill' | 'hookTimeout' | 'strict'
> {
  /** Each is a plugin, a name, or a name with options. A name is a bundled plugin, a path or a package. Lists may nest. */
  plugins?: PluginEntries;
  /** A cluster, its description, or the path of a file that holds one. */
  cluster?: HostOptions['cluster'];
  /**
   * Where tasks run: an executor, its name, or a name with options. A name is `local`, `slurm`, `kubernetes`, a path
   * or a package. The default is `local`, or on resuming, the run's own.
   */
  executor?: NamedExecutor | string | { name: string; options?: unknown };
  /** The options of the executor `slurm`. */
  slurm?: SlurmOptions;
  /** Short for the `sched` plugin with these options, placed first. */
  sched?: Readonly<Record<string, object>>;
  /** A folder of records, which is read into `history` at the start and added to. */
  remember?: string;
  /** Where plugins keep what must be exact: a folder or a `redis://` URL. The default is within `remember`. */
  store?: string;
}

/** Gives a config file its types. */
export function defineConfig<List = PluginEntries>(
  config: Omit<Config, 'plugins'> & { plugins?: Checked<List, PluginEntries> },
): Config {
  return config as Config;
}
