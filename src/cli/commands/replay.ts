import { basename } from 'node:path';
import { jobUseOf } from '../../analysis/job-use.ts';
import { namesOwners, type Owners } from '../../analysis/people.ts';
import { billedNotes } from '../../analysis/replay/billed.ts';
import type { Grouping } from '../../analysis/replay/groups.ts';
import { wasteNotes } from '../../analysis/replay/waste-notes.ts';
import { whatIf } from '../../analysis/replay/what-if.ts';
import { loadCluster } from '../../load/files.ts';
import type { Cluster } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import { invalid } from '../../model/errors.ts';
import { minMemoryOf } from '../engine-policy.ts';
import {
  type LoadedPolicy,
  loadFlags,
  loadPolicy,
  loadRival,
  type PolicyFlags,
  withRemembered,
} from '../policy.ts';
import { pricesOf } from '../prices.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { jobLines } from '../text/jobs.ts';
import { replayLines } from '../text/replay.ts';
import { loadHistory } from '../trace-flags.ts';

interface ReplayFlags extends Omit<PolicyFlags, 'cluster'>, Owners {
  cluster?: string[];
  by?: Grouping | 'job';
  labels?: string;
  price?: string;
  slots?: string;
  minMemory?: string;
  html?: string | true;
}

const NOT_BY_JOB = ['plugin', 'vs', 'cluster', 'price', 'html'] as const;

export default async function replay(paths: string[], flags: ReplayFlags): Promise<number> {
  const { by } = flags;
  if (by === 'job') return listJobs(paths, flags);
  const prices = flags.price === undefined ? undefined : pricesOf(flags.price);
  const given = clustersIn(flags.cluster ?? []);
  const { remember, ...flagged } = await loadFlags({ ...flags, cluster: undefined });
  const loaded = withRemembered(flagged, remember);
  const policy: LoadedPolicy = { ...loaded, cluster: given[0]?.cluster ?? loaded.cluster };
  const rivals: (LoadedPolicy & { name: string })[] = [];
  for (const flag of flags.vs ?? [])
    rivals.push({ ...(await loadRival(flag, policy, flags)), name: flag });
  if (paths.some((path) => flags.history?.includes(path)))
    printWarning('the trace is also in --history, so the policies know its future.');

  const { trace, warnings, labels } = await loadHistory(paths, { ...flags, causes: policy.causes });
  if (trace.jobLog && policy.cluster && namesOwners(flags))
    throw invalid(
      "the waits on a cluster depend on everyone's jobs. Leave out --user and --account, and give --by user or --by account.",
    );
  // An order alone changes nothing but the waits of a cluster's jobs.
  const name =
    policy.plugins.map((plugin) => plugin.name).join(' + ') || (trace.jobLog && policy.order);
  const policies = name ? [{ ...policy, name }, ...rivals] : rivals;
  // What is remembered may hold this very run, whose future a policy must not know.
  const own = new Set(trace.records.map(({ id }) => id));
  // Fixed amounts, such as those of `advise`, may be meant for a run with no allot in its engine.
  const guesses = policies.some(({ plugins }) =>
    plugins.some(({ amounts }) => amounts === 'guessed'),
  );
  const isOfEngine = !trace.source.areJobs && trace.source.adviceFormat !== 'allot';
  const result = await whatIf(trace, {
    policies: policies.map((one) => ({
      ...one,
      history: flags.history ? one.history : one.history?.filter(({ id }) => !own.has(id)),
      // A store has only the present, in which the trace's own use may be counted already.
      store: flags.store ? policy.store : undefined,
      warn: printWarning,
    })),
    clusters:
      given.length > 0 || !policy.cluster
        ? given
        : [{ name: "the config's cluster", cluster: policy.cluster }],
    site: defined({ backfill: policy.backfill, strategy: policy.strategy }),
    waitsBy: by,
    labels,
    prices,
    slots: slotsOf(flags.slots),
    minMemory: (isOfEngine && guesses) || flags.minMemory ? minMemoryOf(flags) : undefined,
    // The page ranks users and accounts beside its processes, whatever is asked.
    by: flags.html ? undefined : by,
  });

  const billed = prices ? [] : billedNotes(trace.tasks);
  const noted = { ...result, notes: [...trace.notes, ...billed, ...result.notes] };
  if (flags.html) {
    const { saveReport } = await import('../save-report.ts');
    const file = flags.html === true ? undefined : flags.html;
    const historyFrom = [...(flags.history ?? []), ...(remember ? [remember] : [])];
    await saveReport({ paths, trace, warnings, prices, historyFrom, replay: result }, file);
  } else if (flags.json) printJson(noted);
  else {
    const onWaste = wasteNotes(trace, result.recorded.total);
    printLines(replayLines({ ...noted, notes: [...onWaste, ...noted.notes] }, trace.source));
  }
  return 0;
}

async function listJobs(paths: string[], flags: ReplayFlags): Promise<number> {
  const other = NOT_BY_JOB.find((flag) => flags[flag] !== undefined);
  if (other) throw invalid(`--by job lists what was recorded, so it does not go with --${other}.`);
  const { causes } = await loadPolicy({ ...flags, cluster: undefined });
  const { trace } = await loadHistory(paths, { ...flags, causes });
  const jobs = trace.tasks.flat().map(jobUseOf);
  if (flags.json) printJson({ by: 'job', jobs, skipped: trace.skipped, notes: trace.notes });
  else printLines([...jobLines(jobs), ...(trace.notes.length > 0 ? ['', ...trace.notes] : [])]);
  return 0;
}

/** Each is named by its file, with the folder only where that tells two apart. */
function clustersIn(files: readonly string[]): { name: string; cluster: Cluster }[] {
  const areDistinct = new Set(files.map((file) => basename(file))).size === files.length;
  return files.map((file) => ({
    name: areDistinct ? basename(file) : file,
    cluster: loadCluster(file),
  }));
}

function slotsOf(flag?: string): number | undefined {
  if (flag === undefined) return undefined;
  if (/^[1-9]\d*$/.test(flag)) return Number(flag);
  throw invalid(`--slots: cannot read "${flag}". Write a whole number above 0, such as 100.`);
}
