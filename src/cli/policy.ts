// The flags that every command takes, and the host options that they make.
import type { Strategy } from '../cluster/core.ts';
import { type LoadedConfig, loadConfig } from '../config/config.ts';
import { loadCluster } from '../config/files.ts';
import { loadPlugin } from '../config/plugins.ts';
import type { Plugin } from '../host/plugin.ts';
import { invalid } from '../model/errors.ts';
import { defined } from '../model/plain.ts';

export interface PolicyFlags {
  plugin?: string[];
  config?: string;
  cluster?: string;
  strategy?: Strategy;
  json?: boolean;
}

/** The config, with the flags' plugins after its own, and their cluster and strategy in place of its. */
export async function loadPolicy(flags: PolicyFlags): Promise<LoadedConfig> {
  // Results own stdout, so what a plugin logs goes to stderr.
  globalThis.console = new console.Console(process.stderr);

  const config = await loadConfig(flags.config);
  const plugins = [...config.plugins];
  for (const flag of flags.plugin ?? []) plugins.push(await pluginOf(flag));
  const cluster = flags.cluster === undefined ? undefined : loadCluster(flags.cluster);
  return { ...config, plugins, ...defined({ cluster, strategy: flags.strategy }) };
}

function pluginOf(flag: string): Promise<Plugin> {
  const [name = '', json] = flag.split(/=(.*)/s);
  let options: unknown;
  try {
    options = json === undefined ? undefined : JSON.parse(json);
  } catch {
    throw invalid(
      `--plugin ${name}: options must be JSON in single quotes, as in '${name}={"key":1}'.`,
    );
  }
  return loadPlugin(name, options, process.cwd());
}
