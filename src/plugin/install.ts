// From plugins as people write them to taps on a host's hooks.
import { suggest } from '../lib/suggest.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { isMap, type Path } from '../model/schema.ts';
import { normalize, type Plugin, type PluginContext, type PluginInput } from './define.ts';
import type { HookName } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { HOOK_NAMES, type Hooks } from './hooks.ts';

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

export async function install(
  plugin: Plugin,
  hooks: Hooks,
  context: PluginContext,
  deadline: Deadline,
): Promise<void> {
  const place = { plugin: plugin.name, hook: 'setup' };
  const taps = await guard((input) => plugin.setup(input), context, place, deadline);
  const fail = (problem: string): Error => new AllotError('plugin-failed', problem, place);
  if (!isMap(taps)) throw fail('must return its hooks, as in { beforeSubmit(attempt) { … } }.');

  for (const [key, fn] of Object.entries(taps)) {
    const hook = key as HookName;
    if (!HOOK_NAMES.includes(hook))
      throw fail(`there is no hook "${key}". ${suggest(key, HOOK_NAMES)}`);
    if (typeof fn === 'function')
      hooks.tap(hook, plugin.name, fn.bind(taps), plugin.enforce, plugin.amounts);
    else if (fn !== undefined) throw fail(`${key} must be a function.`);
  }
}
