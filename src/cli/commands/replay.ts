import { basename } from 'node:path';
import { billedNotes } from '../../analysis/replay/billed.ts';
import type { Grouping } from '../../analysis/replay/groups.ts';
import { whatIf } from '../../analysis/replay/what-if.ts';
import { loadCluster } from '../../load/files.ts';
import type { Cluster } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import { type LoadedPolicy, loadPolicy, loadRival, type PolicyFlags } from '../policy.ts';
import { pricesOf } from '../prices.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { replayLines } from '../text/replay.ts';
import { loadHistory } from '../trace-flags.ts';

interface ReplayFlags extends Omit<PolicyFlags, 'cluster'> {
  cluster?: string[];
  by?: Grouping;
  labels?: string;
  price?: string;
  html?: string | true;
}

export default async function replay(paths: string[], flags: ReplayFlags): Promise<number> {
  const prices = flags.price === undefined ? undefined : pricesOf(flags.price);
  const given = clustersIn(flags.cluster ?? []);
  const loaded = await loadPolicy({ ...flags, cluster: undefined });
  const policy: LoadedPolicy = { ...loaded, cluster: given[0]?.cluster ?? loaded.cluster };
  const rivals: (LoadedPolicy & { name: string })[] = [];
  for (const flag of flags.vs ?? [])
    rivals.push({ ...(await loadRival(flag, policy, flags)), name: flag });
  if (paths.some((path) => flags.history?.includes(path)))
    printWarning('the trace is also in --history, so the policies know its future.');

  const { trace, warnings, labels } = await loadHistory(paths, { ...flags, causes: policy.causes });
  // An order alone changes nothing but the waits of a cluster's jobs.
  const name =
    policy.plugins.map((plugin) => plugin.name).join(' + ') || (trace.jobLog && policy.order);
  const policies = name ? [{ ...policy, name }, ...rivals] : rivals;
  // What is remembered may hold this very run, whose future a policy must not know.
  const own = new Set(trace.records.map(({ id }) => id));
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
    waitsBy: flags.by,
    labels,
    prices,
    // The page ranks users and accounts beside its processes, whatever is asked.
    by: flags.html ? undefined : flags.by,
  });

  const billed = prices ? [] : billedNotes(trace.tasks);
  const noted = { ...result, notes: [...trace.notes, ...billed, ...result.notes] };
  if (flags.html) {
    const { saveReport } = await import('../save-report.ts');
    const file = flags.html === true ? undefined : flags.html;
    await saveReport({ paths, trace, warnings, prices, replay: result }, file);
  } else if (flags.json) printJson(noted);
  else printLines(replayLines(noted));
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
