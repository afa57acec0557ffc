// From plugins as people write them to taps on a host's hooks.
import { andThen } from '../lib/maybe-promise.ts';
import { defined } from '../lib/plain.ts';
import { meantBy, suggest } from '../lib/suggest.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { isMap, type Path } from '../model/schema.ts';
import type { Plugin, PluginContext, PluginInput } from './define.ts';
import type { Awaitable, HookName, Taps } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { HOOK_NAMES, type Hooks } from './hooks.ts';

/** What is named like this and is no hook is most likely a misspelt one. */
const LIKE_A_HOOK = /^(on|before|after)[A-Z]/;

const normalized = new WeakSet<object>();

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

/**
 * The same plugin as a plain object, whose `setup` gives all its hooks as a plain object: those that
 * it returns itself, and for the rest, those that stand beside it. `warnings` are said then.
 */
export function normalize(given: PluginInput, warnings: readonly string[] = []): Plugin {
  if (normalized.has(given)) return given as Plugin;
  const { name, enforce, labels, selectors } = given;
  const plugin: Plugin = defined({
    name,
    enforce,
    labels,
    selectors,
    check: given.check?.bind(given),
    inferLabels: given.inferLabels?.bind(given),
    setup(context: PluginContext): Awaitable<Partial<Taps>> {
      if (![undefined, 'pre', 'post'].includes(enforce))
        throw invalid(`enforce must be "pre" or "post", not "${enforce}".`);
      for (const warning of warnings) context.warn(warning);
      checkStrayHooks(given, context);
      const beside = hooksOf(given);
      const result = given.setup ? given.setup(context) : {};
      const isLater = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
      return andThen(isLater ? Promise.resolve(result) : (result as Partial<Taps>), (taps) => {
        if (!isMap(taps))
          return taps === undefined && Object.keys(beside).length > 0 ? beside : taps!;
        if (Object.getPrototypeOf(taps) === Object.prototype)
          return { ...beside, ...taps, ...hooksOf(taps) };
        checkStrayHooks(taps, context);
        return { ...beside, ...hooksOf(taps) };
      });
    },
  });
  normalized.add(plugin);
  return plugin;
}

function hooksOf(holder: Partial<Taps>): Partial<Taps> {
  const found = HOOK_NAMES.filter((hook) => typeof holder[hook] === 'function');
  return Object.fromEntries(found.map((hook) => [hook, holder[hook]!.bind(holder)]));
}

/** Refuses a misspelt hook. A name that is like none of them may be a method of the plugin's own. */
function checkStrayHooks(holder: object, context: PluginContext): void {
  const keys = new Set<string>();
  for (let at = holder; at && at !== Object.prototype; at = Object.getPrototypeOf(at))
    for (const key of Object.getOwnPropertyNames(at)) keys.add(key);
  for (const key of keys) {
    if (!LIKE_A_HOOK.test(key) || HOOK_NAMES.includes(key as HookName)) continue;
    const problem = `${key} is no hook, so allot never calls it. ${suggest(key, HOOK_NAMES)}`;
    if (meantBy(key, HOOK_NAMES)) throw invalid(problem);
    context.warn(problem);
  }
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
    if (typeof fn === 'function') hooks.tap(hook, plugin.name, fn.bind(taps), plugin.enforce);
    else if (fn !== undefined) throw fail(`${key} must be a function.`);
  }
}
