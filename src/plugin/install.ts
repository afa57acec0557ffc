// From plugins as people write them to their taps for one host.
import { suggest } from '../lib/suggest.ts';
import { AllotError, invalid, type Place } from '../model/errors.ts';
import { isMap, type Path } from '../model/schema.ts';
import { checkVersion } from './compatibility.ts';
import { normalize, type Plugin, type PluginContext, type PluginInput } from './define.ts';
import type { HookName, Taps } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { HOOK_NAMES } from './hooks.ts';
import { Tenure } from './tenure.ts';

export function isPlugin(value: unknown): value is PluginInput {
  if (!isMap(value) || typeof value.name !== 'string') return false;
  return ['setup', ...HOOK_NAMES].some((key) => typeof value[key] === 'function');
}

/** The entries of a list that may nest, without the falsy ones, each with its place. */
export function entriesIn(list: unknown, path: Path = []): [entry: unknown, path: Path][] {
  if (!Array.isArray(list)) return list ? [[list, path]] : [];
  return list.flatMap((entry, at) => entriesIn(entry, [...path, at]));
}

export function toPlugins(list: unknown): Plugin[] {
  return entriesIn(list, ['options', 'plugins']).map(([entry, path]) => {
    if (isPlugin(entry)) return normalize(entry);
    const isFactory = typeof entry === 'function';
    throw invalid(isFactory ? 'is a factory. Call it, as in tower().' : 'is not a plugin.', {
      path,
    });
  });
}

/** A plugin that has been set up for a host. */
export interface Installed {
  readonly plugin: Plugin;
  readonly taps: Partial<Taps>;
  readonly tenure: Tenure;
}

export async function install(
  plugin: Plugin,
  context: PluginContext,
  deadline: Deadline,
): Promise<Installed> {
  if (plugin.allot !== undefined) await checkVersion(plugin);
  const place = { plugin: plugin.name, hook: 'setup' };
  const tenure = new Tenure(context);
  try {
    const given = await guard((input) => plugin.setup(input), tenure.context, place, deadline);
    return { plugin, taps: checkedTaps(given, place), tenure };
  } catch (error) {
    tenure.withdraw();
    throw error;
  }
}

function checkedTaps(given: unknown, place: Place): Partial<Taps> {
  const fail = (problem: string): Error => new AllotError('plugin-failed', problem, place);
  if (!isMap(given)) throw fail('must return its hooks, as in { beforeSubmit(attempt) { … } }.');
  const taps: Record<string, unknown> = {};
  for (const [key, fn] of Object.entries(given)) {
    if (!HOOK_NAMES.includes(key as HookName))
      throw fail(`there is no hook "${key}". ${suggest(key, HOOK_NAMES)}`);
    if (typeof fn === 'function') taps[key] = fn.bind(given);
    else if (fn !== undefined) throw fail(`${key} must be a function.`);
  }
  return taps;
}
