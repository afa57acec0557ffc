// Changes the policy of a command that goes on running.
import { isDeepStrictEqual } from 'node:util';
import { rememberedIn } from '../history/remember.ts';
import type { Host } from '../host/api.ts';
import { loadPlugins } from '../load/plugins.ts';
import type { Plugin } from '../plugin/define.ts';
import type { SetPolicy } from '../serve/methods.ts';
import { loadFlags, type LoadedPolicy, type PolicyFlags, withRemembered } from './policy.ts';
import { printWarning } from './print.ts';

const FIXED = [
  'causes',
  'strategy',
  'order',
  'backfill',
  'hookTimeout',
  'strict',
  'slurm',
] as const;

/** `first` is what the host was made with, and `own` are the command's own plugins, which stay. */
export function policySetter(
  host: Host,
  flags: PolicyFlags,
  first: LoadedPolicy,
  own: readonly Plugin[],
): SetPolicy {
  const folder = rememberedIn(first.plugins);
  const remembering = first.plugins.filter((plugin) => rememberedIn([plugin]));
  const [capacity, { history }] = [first.cluster?.usage(), first];

  const fromConfig = async (): Promise<Plugin[]> => {
    const next = await loadFlags(flags);
    const changed: string[] = FIXED.filter((key) => !isDeepStrictEqual(first[key], next[key]));
    if (!isDeepStrictEqual(capacity, next.cluster?.usage())) changed.push('cluster');
    if ((next.remember || undefined) !== folder) changed.push('remember');
    if (changed.length > 0)
      printWarning(
        `only plugins change while it runs. Restart it for the new ${changed.join(', ')}.`,
      );
    return next.plugins;
  };

  const set: SetPolicy = async (entries) => {
    const plugins = entries ? [] : await fromConfig();
    for (const entry of entries ?? []) {
      const { name, options } =
        typeof entry === 'string' ? { name: entry, options: undefined } : entry;
      plugins.push(...(await loadPlugins(name, options, process.cwd())));
    }
    const known = withRemembered({ plugins, history }, folder);
    await host.setPlugins([plugins, remembering, own], { history: known.history });
    return plugins.map(({ name }) => name);
  };

  // Loading takes its time, and the last call must still have the last word.
  let last: Promise<unknown> = Promise.resolve();
  return (entries) => {
    const change = last.then(() => set(entries));
    last = change.catch(() => {});
    return change;
  };
}
