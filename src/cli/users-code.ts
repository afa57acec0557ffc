// Tells, before allot is loaded, whether a command names only what is bundled.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { load } from 'js-yaml';
import { BUNDLED_EXECUTORS, BUNDLED_PLUGINS } from '../load/bundled.ts';
import { CONFIG_FILES } from '../load/define-config.ts';

const LIST = { type: 'string', multiple: true } as const;

/** In doubt it says yes, which costs only time. */
export function mayLoadUsersCode(args: string[]): boolean {
  const options = { plugin: LIST, executor: LIST, config: LIST };
  const { values, positionals } = parseArgs({ args, options, strict: false });
  // A run's journal may name an executor, and a rival policy may be anything.
  if (positionals[0] === 'cancel' || values.resume || values.vs) return true;

  const namesOf = (flags: unknown[] = []): string[] =>
    flags.map((flag) => String(flag).split('=')[0]!);
  const configs = values.config?.map(String) ?? CONFIG_FILES.filter((file) => existsSync(file));
  return !(
    areAmong(namesOf(values.plugin), BUNDLED_PLUGINS) &&
    areAmong(namesOf(values.executor), BUNDLED_EXECUTORS) &&
    configs.every(namesOnlyBundled)
  );
}

function namesOnlyBundled(config: string): boolean {
  try {
    // A pipe can be read only once.
    if (/\.[cm]?[jt]s$/.test(config) || !statSync(config).isFile()) return false;
    const { plugins, executor } = load(readFileSync(config, 'utf8')) as Record<string, unknown>;
    return areAmong(plugins, BUNDLED_PLUGINS) && areAmong(executor, BUNDLED_EXECUTORS);
  } catch {
    // The config's real reader will say what is wrong.
    return false;
  }
}

/** `entry` is nothing, a name, `{ name }`, or a list of entries. */
function areAmong(entry: unknown, names: readonly string[]): boolean {
  if (Array.isArray(entry)) return entry.every((one) => areAmong(one, names));
  return !entry || names.includes((entry as { name?: string }).name ?? (entry as string));
}
