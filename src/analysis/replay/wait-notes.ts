// What a replay of a cluster's waits assumed, in words.
import { toClusterState } from '../../formats/cluster.ts';
import type { JobLog, RecordedAttempt, Trace } from '../../history/trace.ts';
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

export function runningNotes({ running = [] }: Trace): string[] {
  return running.length > 0
    ? [
        `The waits and the utilisation also count ${counted(running.length, 'run')} of jobs that had not ended, each for as long as it had run.`,
      ]
    : [];
}

export function queueNotes(
  { scheduler, lacksEligible }: JobLog,
  { spread }: Simulated,
  clusters: readonly NamedCluster[],
  jobs: readonly RecordedAttempt[],
  site: Policy = {},
): string[] {
  const depth = depthFor(jobs.length);
  const usual = { slurm: 'as Slurm does by default', easy: 'with EASY backfill' }[scheduler];
  return [
    `The queue is simulated in order of arrival, ${site.backfill ? "with the config's backfill" : usual}. A site's priorities, limits, reservations and outages are not in its history.`,
    scheduler === 'slurm' &&
      !site.backfill &&
      depth < SLURM_BACKFILL.depth &&
      `To save time, backfill plans for the first ${depth} waiting jobs. For Slurm's own depth, put backfill: { depth: ${SLURM_BACKFILL.depth}, interval: 30s } in a config.`,
    lacksEligible &&
      "The history has no Eligible, so a job's wait counts from Submit, even if it was held or depended on another.",
    spread > 0 &&
      `${counted(spread, 'job')} of several nodes would not fit equal nodes, and took their cpus wherever some were free.`,
    downNote(clusters),
    ...(scheduler === 'slurm' ? unusedNotes(clusters, jobs) : []),
  ].filter((note) => typeof note === 'string');
}

function downNote(clusters: readonly NamedCluster[]): string | false {
  const down = new Set(clusters.flatMap((one) => valuesIn(one, 'slurm.down')));
  return (
    down.size > 0 &&
    `Down or drained, and counted as up: ${formatHostlist([...down])}. Remove from the file any that were out all along.`
  );
}

/** New nodes in a new or misspelt partition change nothing, which would pass for a finding. */
function unusedNotes(
  [first, ...others]: readonly NamedCluster[],
  jobs: readonly RecordedAttempt[],
): string[] {
  const used = new Set(jobs.flatMap(({ queue }) => queue ?? []));
  const known = new Set([...used, ...valuesIn(first!, 'queue')]);
  return (used.size > 0 ? others : []).flatMap((other) => {
    const unused = valuesIn(other, 'queue').filter((queue) => !known.has(queue));
    return unused.length > 0
      ? `No job of the history asks for the partition ${unused.join(' or ')} of ${other.name}. New nodes help only in a partition that the jobs have, such as ${[...used][0]}.`
      : [];
  });
}

function valuesIn({ cluster }: NamedCluster, attribute: string): string[] {
  return Array.from(toClusterState(cluster).topology.values.get(attribute) ?? [], String);
}
