// The flags that every command takes, and the host options that they make.
import { Console } from 'node:console';
import type { Strategy } from '../model/placement.ts';
import type { Order } from '../host/options.ts';
import { type LoadedConfig, loadSettings } from '../load/config.ts';
import { sourceOf } from '../load/executors.ts';
import { loadCluster } from '../load/files.ts';
import { loadPlugins } from '../load/plugins.ts';
import { recall, rememberIn } from '../history/remember.ts';
import { isLocation, LOCATIONS, openStore, storeOf } from '../store/open.ts';
import type { Plugin } from '../plugin/define.ts';
import { invalid } from '../model/errors.ts';
import { defined } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import { isNextflowConfig, type NextflowFlags, nextflowOf } from './nextflow-config.ts';
import { printWarning } from './print.ts';

export interface PolicyFlags extends NextflowFlags {
  plugin?: string[];
  config?: string;
  cluster?: string;
  history?: string[];
  /** False under `--no-remember`. */
  remember?: string | false;
  store?: string;
  strategy?: Strategy;
  order?: Order;
  json?: boolean;
}

export type LoadedPolicy = LoadedConfig;

/** The policy for a command that runs nothing. What is remembered is read, and never added to. */
export async function loadPolicy(flags: PolicyFlags): Promise<LoadedPolicy> {
  const { remember, ...policy } = await loadFlags(flags);
  return withRemembered(policy, remember);
}

/** The policy for a command that runs tasks, whose records are then remembered. */
export async function loadLivePolicy(flags: PolicyFlags): Promise<LoadedPolicy> {
  const { remember, ...policy } = await loadFlags(flags);
  if (!remember) return policy;
  return withRemembered(
    { ...policy, plugins: [...policy.plugins, rememberIn(remember)] },
    remember,
  );
}

/** The config, with the flags' plugins after its own, and their other settings in place of its. */
export async function loadFlags(
  flags: PolicyFlags,
): Promise<LoadedPolicy & Pick<PolicyFlags, 'remember'>> {
  // Results own stdout, so what a plugin logs goes to stderr.
  globalThis.console = new Console(process.stderr);

  const { strategy, order, remember } = flags;
  if (remember === '') throw invalid('--remember: name a folder.');
  if (flags.store !== undefined && !isLocation(flags.store)) throw invalid(`--store ${LOCATIONS}.`);
  const store = flags.store === undefined ? undefined : openStore(flags.store);
  const config = await loadSettings(flags.config);
  const plugins = [...config.plugins, ...(await nextflowOf(flags))];
  for (const flag of flags.plugin ?? []) plugins.push(...(await pluginsOf(flag)));
  const cluster = flags.cluster === undefined ? undefined : loadCluster(flags.cluster);
  const history = flags.history && (await historyOf(flags.history));
  return { ...config, plugins, ...defined({ cluster, history, strategy, order, remember, store }) };
}

/** Adds a folder's records to the history, and its store. A record that `--history` has too is given once. */
export function withRemembered(policy: LoadedPolicy, dir?: string | false): LoadedPolicy {
  if (!dir) return policy;
  const remembered = recall(dir, printWarning);
  const ids = new Set(remembered.map(({ id }) => id));
  const given = policy.history?.filter(({ id }) => !ids.has(id)) ?? [];
  const history = [...given, ...remembered].sort((a, b) => a.complete - b.complete);
  return { ...policy, history, store: storeOf(policy.store, dir) };
}

/** The policy that a `--vs` names, with the history and the cluster of the one that it is set against. */
export async function loadRival(
  flag: string,
  first: LoadedPolicy,
  flags: NextflowFlags,
): Promise<LoadedPolicy> {
  const { cluster, strategy, history } = first;
  return { ...(await rivalOf(flag, flags)), ...defined({ cluster, strategy, history }) };
}

async function rivalOf(flag: string, flags: NextflowFlags): Promise<LoadedConfig> {
  if (/^[^=]*\.(ya?ml|json|config\.[cm]?[jt]s)$/.test(flag)) return loadPolicy({ config: flag });
  if (isNextflowConfig(flag))
    return { plugins: await nextflowOf({ ...flags, nextflowConfig: [flag], profile: undefined }) };
  const plugins: Plugin[] = [];
  // A comma in a plugin's options has a closing brace after it, before the next plugin's `=`.
  for (const one of flag.split(/,(?![^=]*\})/)) plugins.push(...(await pluginsOf(one)));
  return { plugins };
}

async function historyOf(paths: readonly string[]): Promise<TraceRecord[]> {
  const { loadTraces } = await import('../history/traces.ts');
  const { records } = await loadTraces(paths, printWarning);
  return records.toSorted((a, b) => a.complete - b.complete);
}

function pluginsOf(flag: string): Promise<Plugin[]> {
  const { name, options } = namedIn('--plugin', flag);
  return loadPlugins(name, options, process.cwd());
}

/** What `--executor` names. With no options of its own, it takes those that the config gives it. */
export function executorOf(
  flag: string | undefined,
  { executor }: LoadedConfig,
): LoadedConfig['executor'] {
  if (flag === undefined) return executor;
  const named = sourceOf(namedIn('--executor', flag));
  const isConfigured = typeof executor === 'object' && executor.name === named.name;
  return isConfigured && named.options === undefined ? executor : named;
}

/** Reads `name` or `name={"key":1}`. */
function namedIn(flag: string, value: string): { name: string; options?: unknown } {
  const [name = '', json] = value.split(/=(.*)/s);
  try {
    return json === undefined ? { name } : { name, options: JSON.parse(json) };
  } catch {
    throw invalid(
      `${flag} ${name}: options must be JSON in single quotes, as in '${name}={"key":1}'.`,
    );
  }
}
