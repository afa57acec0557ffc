// What a recorded run cost, and what it would have cost under other policies. docs/reference/replay.md has the rules.
import type { RecordedAttempt, Skipped, Trace } from '../../history/trace.ts';
import { defined } from '../../lib/plain.ts';
import { runtimeOf } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Plugin } from '../../plugin/define.ts';
import {
  type Account,
  accountOf,
  type Accounts,
  accountsOf,
  costOf,
  Ledger,
  MEASURES,
  type Prices,
  rankedByUnused,
} from './account.ts';
import type { PolicyReplay, ReplayOptions, Savings } from './api.ts';
import { withBilled } from './billed.ts';
import { type Finish, onCluster, onRecordedTimes, type Policy, type Workload } from './drive.ts';
import { type Grouping, type GroupOf, groupsIn } from './groups.ts';
import { cluesIn, undeclared, withInferred } from './inference.ts';
import { watchingInputSize } from './input-size.ts';
import { declarations, isMeasured, requestOf, whyLost } from './job.ts';
import { inputNotes, measuredTasks, notesOn } from './notes.ts';

export interface Replay {
  readonly by?: Grouping;
  /** Every task of the trace. */
  readonly recorded: Accounts;
  /** The recorded figures of the tasks that were replayed: those that completed and were measured. */
  readonly baseline: Accounts & { readonly finish?: Finish };
  readonly policies: readonly PolicyReplay[];
  readonly skipped: readonly Skipped[];
  /** What was left out or assumed. */
  readonly notes: readonly string[];
}

/** Throws if no task of the trace can be replayed. */
export async function replay(trace: Trace, options: ReplayOptions = {}): Promise<Replay> {
  const { policies = [], cluster, prices, by, withArrivals } = options;
  const groupOf = groupsIn(trace, by);
  const tasks = withArrivals
    ? trace.tasks.filter((task) => isMeasured(task.at(-1)!))
    : measuredTasks(trace);
  const declaredBy = declarations(trace.tasks);
  const clues = cluesIn(
    tasks,
    policies.flatMap(({ plugins = [] }) => plugins),
  );
  const labels = withInferred(options.labels, clues);
  const workload: Workload = {
    tasks,
    declare(task) {
      const { process: name, tag, inputSize, labels: own } = task[0]!;
      const given = labels.get(name) ?? own;
      return defined({ name, tag, inputSize, labels: given, resources: declaredBy(task) });
    },
  };

  const replayed: PolicyReplay[] = [];
  const wantInputs = new Set<string>();
  const hasInputs = tasks.some(([first]) => first!.inputSize !== undefined);
  const watch = (plugin: Plugin): Plugin =>
    hasInputs ? plugin : watchingInputSize(plugin, () => void wantInputs.add(plugin.name));
  for (const { name, ...given } of policies) {
    const policy = { ...given, plugins: given.plugins?.map(watch) };
    const trial = undeclared(workload, policy, clues, labels);
    const accounts = await replayPolicy(name, ...trial, groupOf, prices);
    const isQueued = policy.cluster !== undefined && !withArrivals;
    replayed.push({ ...accounts, finish: isQueued ? await onCluster(...trial) : undefined });
  }
  const finish =
    cluster === undefined || withArrivals ? undefined : await queueAsRecorded(trace, cluster);
  const sums = accountsOf(trace.tasks, prices, groupOf);
  const recorded = trace.source.areJobs ? rankedByUnused(sums, prices) : sums;
  const isWhole = tasks.length === trace.tasks.length;
  return {
    by,
    recorded: prices ? recorded : withBilled(recorded, trace.tasks, groupOf),
    baseline: { ...(isWhole ? recorded : accountsOf(tasks, prices, groupOf)), finish },
    policies: replayed,
    skipped: trace.skipped,
    notes: [...notesOn(trace, tasks, { ...options, labels }, clues), ...inputNotes(wantInputs)],
  };
}

async function replayPolicy(
  name: string,
  workload: Workload,
  policy: Policy,
  groupOf: GroupOf,
  prices?: Prices,
): Promise<PolicyReplay> {
  const ledger = new Ledger();
  const saving: Savings = {};
  const byProcess = new Map<string, Savings>();
  let firstLoss: string | undefined;
  await onRecordedTimes(workload, policy, (task, result) => {
    const account = accountOf(result.attempts.map((record) => asChosen(record, task[0]!)));
    const process = groupOf(task);
    ledger.add(process, account);
    if (!byProcess.has(process)) byProcess.set(process, {});
    if (result.status !== 'completed')
      return void (firstLoss ??= `${task[0]!.name}: ${whyLost(result)}`);
    const before = accountOf(task);
    addSaving(saving, before, account);
    addSaving(byProcess.get(process)!, before, account);
  });

  const { total, processes } = ledger.close(prices);
  return {
    name,
    total,
    processes: processes.map((one) => ({
      ...one,
      saving: withCost(byProcess.get(one.process)!, prices),
    })),
    saving: withCost(saving, prices),
    firstLoss,
  };
}

function withCost(saving: Savings, prices?: Prices): Savings {
  if (!prices || !MEASURES.some((measure) => prices[measure] && saving[measure])) return saving;
  const of = costOf(prices, (measure) => saving[measure]?.of);
  return { ...saving, cost: { of, saved: costOf(prices, (measure) => saving[measure]?.saved) } };
}

/** The host gives one cpu to a task that declares none, which says nothing of its real request. */
function asChosen(record: TraceRecord, recorded: RecordedAttempt): RecordedAttempt {
  const isKnown = recorded.cpus || record.reasons.some(({ field }) => field === 'cpus');
  const { nodeCount, busyGpus } = recorded;
  return isKnown && !nodeCount && busyGpus === undefined
    ? record
    : { ...record, nodeCount, busyGpus, cpus: isKnown ? record.cpus : undefined };
}

function addSaving(saving: Savings, before: Account, after: Account): void {
  for (const measure of MEASURES) {
    const was = before[measure];
    const is = after[measure];
    if (was.unknown || is.unknown || !was.reserved) continue;
    const sum = (saving[measure] ??= { of: 0, saved: 0 });
    sum.of += was.reserved;
    sum.saved += was.reserved - is.reserved!;
  }
}

/** Each recorded attempt, failed ones too, holds its own request for its own runtime. */
export function queueAsRecorded(trace: Trace, cluster: Policy['cluster']): Promise<Finish> {
  const attempts: Workload = {
    tasks: measuredTasks(trace).flatMap((task) => task.map((record) => [record])),
    declare: ([record]) => ({ name: record!.process, resources: requestOf(record!) }),
  };
  return onCluster(attempts, { cluster }, (record) => ({ usage: { realtime: runtimeOf(record) } }));
}
