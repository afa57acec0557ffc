import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { ClusterState } from '../cluster/cluster.ts';
import type { Cluster } from '../cluster/api.ts';
import { STRATEGIES } from '../model/placement.ts';
import { readCluster } from '../formats/cluster.ts';
import { checkText, readDocument, type Source } from '../formats/document.ts';
import { causesSchema } from '../model/causes.ts';
import { backfillSchema, consoleWarn, type HostOptions, ORDERS } from '../host/options.ts';
import { normalize, type Plugin } from '../plugin/define.ts';
import { entriesIn, isPlugin } from '../plugin/install.ts';
import { isExecutor, type NamedExecutor } from '../executors/define.ts';
import { type SlurmOptions, slurmSchema } from '../executors/slurm/options.ts';
import { type Config, CONFIG_FILES } from './define-config.ts';
import { sourceOf } from './executors.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { duration, parse, type Path, within, word } from '../model/schema.ts';
import { loadCluster, readText, refuseNextflowConfig } from './files.ts';
import { importDefault, loaderIn } from './modules.ts';
import { loadPlugins } from './plugins.ts';
import { recall, rememberIn } from '../history/remember.ts';
import { isLocation, LOCATIONS, openStore, storeOf } from '../store/open.ts';

/** A config with its plugins made and its cluster built, ready for `createHost` or `runWorkflow`. */
export interface LoadedConfig extends Pick<
  HostOptions,
  'causes' | 'strategy' | 'order' | 'backfill' | 'hookTimeout' | 'strict' | 'history' | 'store'
> {
  plugins: Plugin[];
  cluster?: Cluster;
  executor?: Config['executor'];
  slurm?: SlurmOptions;
}

const namedPlugin = z.union(
  [word, z.strictObject({ name: word, options: z.unknown().optional() })],
  {
    error: 'must be a plugin, its name, or { name, options }. Call a factory, as in tower().',
  },
);

const executorSchema = z.union([z.custom<NamedExecutor>(isExecutor), ...namedPlugin.options], {
  error: 'must be an executor, its name, or { name, options }. Call a factory first.',
});

export const configSchema = z.strictObject({
  plugins: z.array(z.unknown()).default([]),
  cluster: z.unknown().optional(),
  causes: causesSchema.optional(),
  executor: executorSchema.optional(),
  slurm: slurmSchema.optional(),
  sched: z.unknown().optional(),
  remember: word.optional(),
  store: word.refine(isLocation, `${LOCATIONS}.`).optional(),
  strategy: z.enum(STRATEGIES).optional(),
  order: z.enum(ORDERS).optional(),
  backfill: backfillSchema.optional(),
  hookTimeout: duration.optional(),
  strict: z.boolean().optional(),
} satisfies Record<keyof Config, z.ZodType>);

/**
 * Loads a config file; by default, the `allot.config.*` of the working directory, if it has one.
 * Its `remember` becomes `history`, and a last plugin that adds to the folder.
 */
export async function loadConfig(file?: string): Promise<LoadedConfig> {
  const { remember, ...config } = await loadSettings(file);
  if (remember === undefined) return config;
  const plugins = [...config.plugins, rememberIn(remember)];
  const store = storeOf(config.store, remember);
  return { ...config, plugins, store, history: recall(remember, consoleWarn) };
}

/** As `loadConfig`, but `remember` is only resolved to a path, since a flag may replace it. */
export async function loadSettings(
  file = defaultFile(),
): Promise<LoadedConfig & Pick<Config, 'remember'>> {
  if (file === undefined) return { plugins: [] };
  const folder = dirname(resolve(file));
  const source = await readConfig(file, folder);
  const {
    plugins: entries,
    cluster,
    sched,
    store,
    ...given
  } = parse(configSchema, source.value, source.complain);
  const settings: typeof given & Pick<LoadedConfig, 'store'> = given;
  if (store) settings.store = openStore(store, folder);
  // The executor parses it again, and would not take 500 for the `500ms` that it was.
  settings.slurm &&= (source.value as { slurm: typeof settings.slurm }).slurm;
  settings.remember &&= resolve(folder, settings.remember);
  if (settings.executor && !isExecutor(settings.executor))
    settings.executor = sourceOf(settings.executor, folder);
  const part = (value: unknown, ...path: Path): Source => ({
    value,
    complain: within(source.complain, ...path),
  });

  const plugins: Plugin[] = [];
  if (sched !== undefined) plugins.push(...(await located('sched', part(sched, 'sched'), folder)));
  for (const [entry, path] of entriesIn(entries, ['plugins'])) {
    if (isPlugin(entry)) {
      plugins.push(normalize(entry));
      continue;
    }
    const named = parse(namedPlugin, entry, within(source.complain, ...path));
    const { name, options } =
      typeof named === 'string' ? { name: named, options: undefined } : named;
    plugins.push(...(await located(name, part(options, ...path), folder, ['options'])));
  }

  if (cluster === undefined || cluster instanceof ClusterState)
    return { ...settings, plugins, cluster };
  const built =
    typeof cluster === 'string'
      ? loadCluster(resolve(folder, cluster))
      : readCluster(part(cluster, 'cluster'));
  return { ...settings, plugins, cluster: built };
}

function defaultFile(): string | undefined {
  const found = CONFIG_FILES.filter((name) => existsSync(name));
  if (found.length > 1)
    throw invalid(`both ${found[0]} and ${found[1]} exist. Remove one, or choose with --config.`);
  return found[0];
}

async function readConfig(file: string, folder: string): Promise<Source> {
  refuseNextflowConfig(file);
  const text = readText(file);
  if (!/\.[cm]?[jt]s$/.test(file)) return readDocument(text, { file });
  checkText(text, file);
  const value = await importDefault(await loaderIn(folder), resolve(file), file);
  return { value, complain: (problem, path) => invalid(problem, { file, path }) };
}

/** Loads a plugin, and gives an error in its name or options the config's file and line. */
async function located(
  name: string,
  { value, complain }: Source,
  folder: string,
  toOptions: Path = [],
): Promise<Plugin[]> {
  try {
    return await loadPlugins(name, value, folder);
  } catch (error) {
    if (!(error instanceof AllotError) || error.file) throw error;
    const { file, line, path } = complain(
      '',
      error.path ? [...toOptions, ...error.path.slice(1)] : [],
    );
    throw new AllotError(error.code, error.problem, { file, line, path, plugin: error.plugin });
  }
}
