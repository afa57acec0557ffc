import type { HostOptions } from '../host/options.ts';
import type { Plugin } from '../host/plugin.ts';

/** What `allot.config.{ts,js,yaml,json}` holds. */
export interface Config extends Pick<
  HostOptions,
  'causes' | 'strategy' | 'hookTimeout' | 'strict'
> {
  /** Each is a plugin, a name, or a name with options. A name is a bundled plugin, a path or a package. */
  plugins?: readonly (Plugin | string | { name: string; options?: unknown })[];
  /** A cluster, its description, or the path of a file that holds one. */
  cluster?: HostOptions['cluster'];
  /** Short for the `sched` plugin with these options, placed first. */
  sched?: Readonly<Record<string, object>>;
}

/** Gives a config file its types. */
export function defineConfig(config: Config): Config {
  return config;
}
