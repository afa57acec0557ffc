// A replay on each of several clusters. For a cluster's own jobs, it says what becomes of the waits.
import { toClusterState } from '../../formats/cluster.ts';
import type { JobLog, Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { defined } from '../../lib/plain.ts';
import type { NamedCluster, PolicyReplay, ReplayOptions } from './api.ts';
import { type Simulated, simulateArrivals } from './arrivals.ts';
import type { Finish, Policy } from './drive.ts';
import { type Grouping, groupsIn } from './groups.ts';
import { queueAsRecorded, type Replay, replay } from './replay.ts';
import {
  arrivalOf,
  endOf,
  lengthOf,
  recordedSchedule,
  type Schedule,
  wholeFrom,
} from './schedule.ts';
import { queueNotes, runningNotes, undatedNotes } from './wait-notes.ts';
import {
  type Capacity,
  capacityOf,
  type Change,
  changeBetween,
  type Curves,
  curvesOf,
  type Waiting,
  waitingIn,
} from './waits.ts';

export interface WhatIfOptions extends Omit<ReplayOptions, 'cluster' | 'withArrivals'> {
  /** The first is the cluster as it was. With several, each policy is tried on each. */
  readonly clusters?: readonly NamedCluster[];
  /** How the site schedules, where that is not as the kind of history suggests. */
  readonly site?: Pick<Policy, 'backfill' | 'strategy'>;
  /** What the waits are grouped by. The default is the partition, if there are several. */
  readonly waitsBy?: Grouping;
}

/** What a simulated queue did. */
export interface Queued extends Waiting {
  readonly finish: Finish;
  /** The first job that it lost in the queue, and why. */
  readonly firstLossInQueue?: string;
}

/** A policy on a cluster, or the jobs as they were requested. */
export interface Scenario extends PolicyReplay, Partial<Queued> {
  /** Set if it has no policy, so that its accounts are those of the record. */
  readonly asRequested?: true;
  /** Set if it is the simulated present. */
  readonly isPresent?: true;
}

export interface WhatIf extends Replay {
  readonly recorded: Replay['recorded'] & Partial<Waiting>;
  readonly policies: readonly Scenario[];
  /** The jobs as they were requested, on the first cluster. `error` is its waits against the record's. */
  readonly present?: Queued & { readonly name: string; readonly error?: Change };
  readonly waitsBy?: Grouping;
  /** The record, the present and each other scenario, in steps of `step` milliseconds. */
  readonly overTime?: {
    readonly from: number;
    readonly step: number;
    readonly curves: readonly (Curves & { readonly name: string })[];
  };
}

/** A curve has fewer steps where there are so few jobs that most steps would have no arrival. */
const STEPS = { least: 24, most: 96, jobsInEach: 20 };

export async function whatIf(trace: Trace, options: WhatIfOptions = {}): Promise<WhatIf> {
  const { policies: given = [], prices, labels, by, slots, minMemory } = options;
  const clusters = clustersFor(trace, options);
  const [first] = clusters;
  const policies = given.flatMap((policy) =>
    clusters.length > 1
      ? clusters.map(({ name, cluster }) => ({
          ...policy,
          name: `${policy.name} on ${name}`,
          cluster,
        }))
      : { ...policy, cluster: policy.cluster ?? first?.cluster },
  );
  const log = trace.jobLog;
  const hasNodes = first !== undefined && toClusterState(first.cluster).hasTree;
  const withArrivals = log !== undefined && hasNodes;
  const cluster = first?.cluster;
  const fitted = withArrivals ? policies.map(withoutMemorylessCluster) : policies;
  const result = await replay(trace, {
    policies: fitted,
    cluster,
    prices,
    labels,
    by,
    withArrivals,
    slots,
    minMemory,
  });

  // Beside policies, the jobs as requested on the first cluster are the baseline, and no scenario.
  const others = policies.length > 0 || !withArrivals ? clusters.slice(1) : clusters;
  const asRequested = others.map(({ name }): Scenario => {
    const { total, processes } = result.recorded;
    const unchanged = processes.map((one) => ({ ...one, saving: {} }));
    return {
      name: `${withArrivals ? 'simulated' : 'recorded'} on ${name}`,
      asRequested: true,
      total,
      processes: unchanged,
      saving: {},
    };
  });
  if (!withArrivals)
    for (const [at, other] of others.entries()) {
      const finish = await queueAsRecorded(trace, other.cluster, slots);
      asRequested[at] = { ...asRequested[at]!, finish };
    }
  const whole = { ...result, policies: [...result.policies, ...asRequested] };
  if (!log) return { ...whole, notes: [...whole.notes, ...undatedNotes(trace, clusters)] };
  const queues = [...policies.map(({ name: _, ...policy }) => policy), ...others.map(onlyCluster)];
  return withWaits(whole, trace, log, withArrivals ? { clusters, queues } : undefined, options);
}

/** With none given, that of a policy, or else the machine that the log itself states. */
function clustersFor(
  { jobLog }: Trace,
  { clusters = [], policies = [] }: WhatIfOptions,
): readonly NamedCluster[] {
  if (clusters.length > 0 || !jobLog) return clusters;
  const own = policies.find(({ cluster }) => cluster !== undefined);
  const count = jobLog.processors;
  if (!count) return own ? [{ name: `the cluster of ${own.name}`, cluster: own.cluster! }] : [];
  const resources = { type: 'node', count, with: { type: 'core' } };
  return [{ name: counted(count, 'processor'), cluster: toClusterState({ resources }) }];
}

/** The queue books no memory on a cluster that states none, so the accounts must not refuse a job for it either. */
function withoutMemorylessCluster<Given extends Policy>(policy: Given): Given {
  const { memory } = capacityOf(toClusterState(policy.cluster!));
  return memory ? policy : { ...policy, cluster: undefined };
}

function onlyCluster({ cluster }: NamedCluster): Policy {
  return { cluster };
}

/** `queues` has the policy of each of the result's scenarios. */
async function withWaits(
  result: WhatIf,
  trace: Trace,
  log: JobLog,
  simulation: { clusters: readonly NamedCluster[]; queues: readonly Policy[] } | undefined,
  { site, ...options }: WhatIfOptions,
): Promise<WhatIf> {
  const jobs = trace.records
    .concat(trace.running ?? [])
    .sort((a, b) => arrivalOf(a) - arrivalOf(b) || a.submit - b.submit);
  const from = wholeFrom(jobs);
  const hasPartitions = jobs.some(({ queue }) => queue !== jobs[0]!.queue);
  const { waitsBy = hasPartitions ? 'partition' : undefined } = options;
  const taskGroup = waitsBy && groupsIn(trace, waitsBy);
  const groupOf = taskGroup && ((job: number): string => taskGroup([jobs[job]!]));
  const record = recordedSchedule(jobs);
  const first = simulation?.clusters[0];
  const capacity = first ? capacityOf(toClusterState(first.cluster)) : {};
  const notes = [...result.notes, ...runningNotes(trace)];
  const recorded = { ...result.recorded, ...waitingIn(record, capacity, from, groupOf) };
  const runs = recorded.waits ? [{ name: 'recorded', schedule: record, capacity }] : [];
  if (!simulation || !first)
    return { ...result, recorded, waitsBy, overTime: overTime(runs, jobs.map(arrivalOf)), notes };

  const simulate = async (
    name: string,
    policy: Policy,
    before?: Schedule,
  ): Promise<[Queued, Simulated]> => {
    const cluster = toClusterState(policy.cluster!);
    const settings = { ...site, ...defined(policy) };
    const simulated = await simulateArrivals(jobs, log, cluster, settings);
    const { schedule, lostTasks, firstLoss } = simulated;
    const run = { name, schedule, capacity: capacityOf(cluster) };
    runs.push(run);
    const finish = { time: lengthOf(schedule), lostTasks };
    const waiting = waitingIn(schedule, run.capacity, from, groupOf, before);
    return [{ ...waiting, finish, firstLossInQueue: firstLoss }, simulated];
  };
  const name = `simulated on ${first.name}`;
  const [present, simulated] = await simulate(name, onlyCluster(first));
  const { schedule } = simulated;
  const policies: Scenario[] = [];
  for (const [at, scenario] of result.policies.entries()) {
    const isPresent = at === 0 && scenario.asRequested;
    const queued = isPresent
      ? { ...present, isPresent }
      : (await simulate(scenario.name, simulation.queues[at]!, schedule))[0];
    policies.push({ ...scenario, ...queued });
  }
  return {
    ...result,
    recorded,
    baseline: { ...result.baseline, finish: present.finish },
    present: { name, ...present, error: changeBetween(record, schedule) },
    policies,
    waitsBy,
    overTime: overTime(runs, jobs.map(arrivalOf)),
    notes: [...notes, ...queueNotes(log, simulated, simulation.clusters, jobs, site)],
  };
}

function overTime(
  runs: readonly { name: string; schedule: Schedule; capacity: Capacity }[],
  arrivals: readonly number[],
): WhatIf['overTime'] {
  const from = arrivals[0]!;
  const to = Math.max(...runs.flatMap(({ schedule }) => schedule.map(endOf)));
  if (!(to > from)) return undefined;
  const wanted = Math.round(arrivals.length / STEPS.jobsInEach);
  const count = Math.min(STEPS.most, Math.max(STEPS.least, wanted));
  const steps = { from, step: (to - from) / count, count };
  const curves = runs.map(({ name, schedule, capacity }) => ({
    name,
    ...curvesOf(schedule, capacity, arrivals, steps),
  }));
  return { from, step: steps.step, curves };
}
