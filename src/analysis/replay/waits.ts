// The figures of a schedule: its waits and utilisation, in all, by group and over time.
import type { ClusterState } from '../../cluster/cluster.ts';
import { groupBy } from '../../lib/group-by.ts';
import { type Measure, MEASURES } from './account.ts';
import { endOf, type Schedule, type Stay } from './schedule.ts';

export const STATISTICS = ['mean', 'median', 'p95'] as const;

/** In milliseconds. A job's wait is the sum over its attempts. */
export type Waits = Record<(typeof STATISTICS)[number], number>;

/** As a share: -0.2 is a fifth shorter. A change from no wait to some has no share, and is left out. */
export type Change = Partial<Waits>;

/** Of the cpus, bytes and GPUs that a cluster has. */
export type Capacity = Partial<Record<Measure, number>>;

export interface QueueFigures {
  /** How many jobs started. */
  readonly jobs: number;
  /** Left out if none did. */
  readonly waits?: Waits;
  /** The share of the whole cluster that the jobs held, from the start of the history to the schedule's last end. */
  readonly utilisation: Partial<Record<Measure, number>>;
  /** A scenario's waits against the simulated present's, over the jobs that started in both. */
  readonly change?: Change;
}

export interface Waiting extends QueueFigures {
  /** The same for each user, account, partition or process. Those that waited longest in all come first. */
  readonly groups: readonly (QueueFigures & { readonly group: string })[];
}

/** A schedule in steps of equal length. */
export interface Curves {
  /** The mean wait of the jobs that arrived in each step; null if none did. */
  readonly wait: readonly (number | null)[];
  /** The mean number of jobs in the queue. */
  readonly waiting: readonly number[];
  /** The mean share of the cluster's cpus that were held. */
  readonly utilisation?: readonly number[];
}

export interface Steps {
  readonly from: number;
  readonly step: number;
  readonly count: number;
}

export function capacityOf(cluster: ClusterState): Capacity {
  const { resources } = cluster.usage();
  const of = (leaf: string): number | undefined =>
    resources.find(({ type }) => type === leaf)?.capacity;
  return { cpu: of('core'), memory: of('memory'), gpu: of('gpu') };
}

/** What was held before `from` does not count. */
export function waitingIn(
  schedule: Schedule,
  capacity: Capacity,
  from: number,
  groupOf?: (job: number) => string,
  present?: Schedule,
): Waiting {
  const time = schedule.reduce((sum, stays) => sum + Math.max(0, endOf(stays) - from), 0);
  const timeOf = ({ start, end }: Stay): number => Math.max(0, end - Math.max(start, from));
  const before = present && waitsByJob(present);
  const figuresOf = (part: Schedule): QueueFigures => {
    const [stays, waits] = [part.flat(), waitsByJob(part)];
    const shares = MEASURES.flatMap((measure) => {
      const held = stays.reduce((sum, stay) => sum + stay[measure] * timeOf(stay), 0);
      const whole = capacity[measure];
      return whole && held > 0 ? [[measure, held / whole / time] as const] : [];
    });
    return {
      jobs: waits.size,
      waits: statisticsOf([...waits.values()].flat()),
      utilisation: Object.fromEntries(shares),
      change: before && changeOf(before, waits),
    };
  };
  const grouped = groupOf ? schedule.map((stays) => groupBy(stays, ({ job }) => groupOf(job))) : [];
  const groups = Array.from(new Set(grouped.flatMap((run) => [...run.keys()])), (group) => ({
    group,
    ...figuresOf(grouped.map((run) => run.get(group) ?? [])),
  }));
  const inAll = ({ jobs, waits }: QueueFigures): number => jobs * waits!.mean;
  return { ...figuresOf(schedule), groups: groups.sort((a, b) => inAll(b) - inAll(a)) };
}

/** Over the jobs that started in both. Undefined if there are none. */
export function changeBetween(before: Schedule, after: Schedule): Change | undefined {
  return changeOf(waitsByJob(before), waitsByJob(after));
}

/** Each job's wait in each run. */
type JobWaits = ReadonlyMap<number, readonly number[]>;

function changeOf(before: JobWaits, after: JobWaits): Change | undefined {
  const common = [...after.keys()].filter((job) => before.has(job));
  const [was, is] = [before, after].map((all) =>
    statisticsOf(common.flatMap((job) => all.get(job)!)),
  );
  if (!was || !is) return undefined;
  return Object.fromEntries(
    STATISTICS.filter((key) => was[key] > 0 || is[key] === 0).map((key) => [
      key,
      was[key] > 0 ? is[key] / was[key] - 1 : 0,
    ]),
  );
}

function waitsByJob(schedule: Schedule): JobWaits {
  const all = new Map<number, number[]>();
  for (const stays of schedule)
    for (const [job, own] of groupBy(stays, (stay) => stay.job)) {
      const wait = own.reduce((sum, { queued, start }) => sum + start - queued, 0);
      all.set(job, [...(all.get(job) ?? []), wait]);
    }
  return all;
}

/** The 95th percentile is the shortest wait that 95% of the jobs do not pass. */
function statisticsOf(waits: readonly number[]): Waits | undefined {
  const sorted = Float64Array.from(waits).sort();
  const { length } = sorted;
  if (length === 0) return undefined;
  return {
    mean: sorted.reduce((sum, wait) => sum + wait) / length,
    median: (sorted[(length - 1) >> 1]! + sorted[length >> 1]!) / 2,
    p95: sorted[Math.ceil((95 * length) / 100) - 1]!,
  };
}

export function curvesOf(
  schedule: Schedule,
  { cpu: cpus }: Capacity,
  arrivals: readonly number[],
  { from, step, count }: Steps,
): Curves {
  const stepAt = (time: number): number => Math.min(count - 1, Math.floor((time - from) / step));
  const zeros = (): number[] => Array.from({ length: count }, () => 0);
  const cover = (curve: number[], begin: number, end: number, height: number): void => {
    for (let at = stepAt(begin); at <= stepAt(end); at++) {
      const overlap = Math.min(end, from + (at + 1) * step) - Math.max(begin, from + at * step);
      curve[at]! += (height * Math.max(0, overlap)) / step / schedule.length;
    }
  };
  const [waiting, utilisation, sums, arrived] = [zeros(), zeros(), zeros(), zeros()];
  for (const { queued, start, end, cpu } of schedule.flat()) {
    cover(waiting, queued, start, 1);
    if (cpus) cover(utilisation, start, end, cpu / cpus);
  }
  for (const [job, waits] of waitsByJob(schedule)) {
    sums[stepAt(arrivals[job]!)]! += waits.reduce((sum, wait) => sum + wait);
    arrived[stepAt(arrivals[job]!)]! += waits.length;
  }
  return {
    wait: sums.map((sum, at) => (arrived[at] ? sum / arrived[at] : null)),
    waiting,
    utilisation: cpus ? utilisation : undefined,
  };
}
