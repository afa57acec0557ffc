// The policy and the history that the next run would use, for `history` and `preview`.
import { resolve } from 'node:path';
import { type NextRun, type NextTask, taskLikeLast } from '../analysis/next-run.ts';
import { HISTORY, RECORDS } from '../history/engine-runs.ts';
import { type LastRun, lastRunIn, wasStartedIn } from '../history/last-run.ts';
import { foldersIn, type Places, placesIn, type RememberedFolder } from '../history/places.ts';
import { recall } from '../history/remember.ts';
import { defined } from '../lib/plain.ts';
import { BUNDLED_PLUGINS } from '../load/bundled.ts';
import { loadSettings } from '../load/config.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { type EngineFlags, loadEnginePolicy, policyFlagsIn } from './engine-policy.ts';
import { withRemembered } from './policy.ts';
import { printWarning as warn } from './print.ts';

/** What the flags name, or else `dir`, or else where a run in this folder would look. */
export async function placesOf(flags: EngineFlags, dir?: string): Promise<Places> {
  const named = dir === undefined ? undefined : placesIn(dir);
  const isHere = !named || (named.records === RECORDS && named.remember === HISTORY);
  const usual = async (): Promise<string> => (await loadSettings(flags.config)).remember ?? HISTORY;
  return {
    remember: flags.remember || (isHere ? await usual() : named.remember),
    records: flags.records ?? (isHere ? RECORDS : named.records),
  };
}

/**
 * As `placesOf`. But where `dir` is a project that this user ran, it becomes the working directory, so that
 * its config and its plugins are found as its next run will find them. Flags with paths of their own rule that out.
 */
export async function enterProject(flags: EngineFlags, dir?: string): Promise<Places> {
  const places = await placesOf(flags, dir);
  const { remember, records } = places;
  const hasPaths = Object.keys(flags).some(
    (name) => !['json', 'price', 'minMemory'].includes(name),
  );
  if (hasPaths || records === undefined || records === RECORDS) return places;
  const project = resolve(records, '../..');
  if (!foldersIn(remember).some((folder) => wasStartedIn(project, folder.dir))) return places;
  process.chdir(project);
  return { remember: resolve((await placesOf(flags)).remember), records: resolve(RECORDS) };
}

/**
 * The last task of this name, which may be the last part of one, and the folder that it ran in last.
 * A process that has not run yet belongs to the pipeline that ran last.
 */
export function lastTaskNamed(
  name: string,
  folders: readonly RememberedFolder[],
): { folder: RememberedFolder; task?: NextTask } {
  const all = folders
    .flatMap((folder) => recall(folder.dir, () => {}).map((record) => ({ folder, record })))
    .sort((a, b) => a.record.complete - b.record.complete);
  const known = new Set(all.map(({ record }) => record.process));
  const meant = known.has(name) ? [name] : [...known].filter((one) => one.endsWith(`:${name}`));
  if (meant.length > 1)
    throw invalid(`--name: "${name}" may be ${meant.join(' or ')}. Give more of it.`);
  const own = all.filter(({ record }) => record.process === meant[0]);
  const { folder } = own.at(-1) ?? {
    folder: folders.find((one) => !one.isOfEngine) ?? all.at(-1)?.folder ?? folders[0]!,
  };
  const records = own.flatMap((one) => (one.folder === folder ? one.record : []));
  return { folder, task: records.length > 0 ? taskLikeLast(records) : undefined };
}

/** With no policy among the flags, it is the config's, with the flags of the last run in that folder. */
export async function nextRunIn(
  { dir, isOfEngine }: RememberedFolder,
  flags: EngineFlags,
): Promise<NextRun & { last?: LastRun }> {
  const last = lastRunIn(dir);
  const isGiven = Boolean(flags.plugin ?? flags.config ?? flags.nextflowConfig);
  const earlier = last ? flagsOf(dir, last) : {};
  const { minMemory: floor, cluster } = earlier;
  const kept = isGiven ? defined({ minMemory: floor, cluster }) : earlier;
  const { policy, minMemory } = await loadEnginePolicy({ ...kept, ...flags }).catch((error) => {
    if (!(error instanceof AllotError) || Object.keys(kept).length === 0) throw error;
    return loadEnginePolicy(flags).then((loaded) => {
      warn(`the flags of the last run are passed over: ${error.message}`);
      return loaded;
    });
  });
  const lacking = last?.policy.filter((name) => !policy.plugins.some((one) => one.name === name));
  if (!isGiven && lacking?.length)
    warn(
      `the last run in ${dir} also had ${lacking.join(', ')}. If the next will, name its policy with --config or --plugin.`,
    );
  const engine = isOfEngine ? { minMemory, bounds: last?.bounds ?? {} } : undefined;
  return { policy: withRemembered(policy, dir), engine, warn, last };
}

/** Looking at the history of someone else's run must not run code that it names, and its paths mean nothing here. */
function flagsOf(dir: string, last: LastRun): EngineFlags {
  const all = policyFlagsIn(last.flags) as EngineFlags;
  if (wasStartedIn('.', dir)) return all;
  const plugin = [all.plugin ?? []]
    .flat()
    .filter((one) => BUNDLED_PLUGINS.includes(one.split('=')[0]!));
  return defined({ plugin, minMemory: all.minMemory });
}
