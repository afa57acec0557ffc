// What a replay of a cluster's waits assumed, in words.
import type { ClusterState } from '../../cluster/cluster.ts';
import { toClusterState } from '../../formats/cluster.ts';
import type { JobLog, Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { formatHostlist } from '../../model/hostlist.ts';
import type { NamedCluster } from './api.ts';
import { depthFor, type Simulated, SLURM_BACKFILL } from './arrivals.ts';
import type { Policy } from './drive.ts';

export function undatedNotes({ source }: Trace, clusters: readonly NamedCluster[]): string[] {
  return source.areJobs && clusters.length > 0
    ? ["To replay the jobs' waits, add Submit, Eligible and Start to sacct's columns."]
    : [];
}

export function queueNotes(
  { scheduler, lacksEligible }: JobLog,
  { spread }: Simulated,
  clusters: readonly NamedCluster[],
  jobs: number,
  site: Policy = {},
): string[] {
  const usual = { slurm: 'as Slurm does by default', easy: 'with EASY backfill' }[scheduler];
  return [
    `The queue is simulated in order of arrival, ${site.backfill ? "with the config's backfill" : usual}. A site's priorities, limits, reservations and outages are not in its history.`,
    scheduler === 'slurm' &&
      !site.backfill &&
      depthFor(jobs) < SLURM_BACKFILL.depth &&
      `To save time, backfill plans for the first ${depthFor(jobs)} waiting jobs. For Slurm's own depth, put backfill: { depth: ${SLURM_BACKFILL.depth}, interval: 30s } in a config.`,
    lacksEligible &&
      "The history has no Eligible, so a job's wait counts from Submit, even if it was held or depended on another.",
    spread > 0 &&
      `${counted(spread, 'job')} of several nodes would not fit equal nodes, and took their cpus wherever some were free.`,
    ...clusters.map(({ name, cluster }) => downNote(name, toClusterState(cluster))),
  ].filter((note) => typeof note === 'string');
}

function downNote(name: string, { topology }: ClusterState): string | false {
  const down = Array.from(topology.values.get('slurm.down') ?? [], String);
  return (
    down.length > 0 &&
    `Down or drained in ${name}, and counted as up: ${formatHostlist(down)}. Remove from the file any that were out all along.`
  );
}
