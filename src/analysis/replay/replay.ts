// What a recorded run cost, and what it would have cost under other policies. docs/reference/replay.md has the rules.
import { declaredIn } from '../../history/own-requests.ts';
import {
  type RecordedAttempt,
  type RecordedTask,
  sinceLastStart,
  type Skipped,
  type Trace,
} from '../../history/trace.ts';
import { defined } from '../../lib/plain.ts';
import { runtimeOf } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';
import type { Plugin } from '../../plugin/define.ts';
import { SAFETY, withinBounds } from '../../serve/engine/safety.ts';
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
import {
  type Finish,
  inSlots,
  type OnEnd,
  onRecordedTimes,
  type Policy,
  type Workload,
} from './drive.ts';
import { type Grouping, type GroupOf, groupsIn } from './groups.ts';
import { cluesIn, undeclared, withInferred } from './inference.ts';
import { watchingInputSize } from './input-size.ts';
import {
  declarations,
  isInTime,
  isMeasured,
  replayedOutcome,
  requestOf,
  whyLost,
  withoutAccidents,
} from './job.ts';
import { inputNotes, measuredTasks, notesOn } from './notes.ts';
import { type Pace, pacesOf } from './pace.ts';
import { readsCpusIn } from './reads-cpus.ts';
import { HISTORY_NOTES, samplesIn } from './samples.ts';

export interface Replay {
  readonly by?: Grouping;
  /** Every task of the trace. */
  readonly recorded: Accounts;
  /** The recorded figures of the tasks that were replayed: those that completed and were measured, less their accidents. */
  readonly baseline: Accounts & { readonly finish?: Finish };
  readonly policies: readonly PolicyReplay[];
  readonly skipped: readonly Skipped[];
  /** What was left out or assumed. */
  readonly notes: readonly string[];
}

/** Throws if no task of the trace can be replayed. */
export async function replay(trace: Trace, options: ReplayOptions = {}): Promise<Replay> {
  const { policies = [], cluster, prices, by, withArrivals, minMemory } = options;
  const { areJobs } = trace.source;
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
      const first = sinceLastStart(task)[0]!;
      const { process: name, tag, variant, inputSize, labels: own } = first;
      const readsCpus = readsCpusIn(first);
      // Where a policy sized the recorded run, the one that is tried takes its place.
      const asked = first.attempt === 1 && first.reasons.length > 0 && declaredIn(first);
      const resources = asked ? { ...declaredBy(task), ...asked } : declaredBy(task);
      const given = { labels: labels.get(name) ?? own, resources };
      return defined({ name, tag, variant, inputSize, readsCpus, ...given });
    },
    outcomeOf(task, { resources, declared }) {
      const limited = isInTime(task, resources, declared)
        ? { ...resources, time: Infinity }
        : resources;
      return replayedOutcome(task.at(-1)!, limited, areJobs ? 'least' : 'likely');
    },
  };
  const paceOn = pacesOf(trace, tasks, options.slots);
  const isTimed = (on: Policy['cluster']): boolean =>
    !withArrivals && (on !== undefined || (!areJobs && policies.length > 0));

  const replayed: PolicyReplay[] = [];
  const wantInputs = new Set<string>();
  const hasInputs = tasks.some(([first]) => first!.inputSize !== undefined);
  const watch = (plugin: Plugin): Plugin =>
    hasInputs ? plugin : watchingInputSize(plugin, () => void wantInputs.add(plugin.name));
  for (const { name, ...given } of policies) {
    const plugins = withEngineRules(given.plugins?.map(watch) ?? [], minMemory);
    const trial = undeclared(workload, { ...given, plugins }, clues, labels);
    const run = async (onEnd: OnEnd): Promise<Finish | undefined> => {
      if (!areJobs) return inSlots(...trial, paceOn(given.cluster), onEnd);
      await onRecordedTimes(...trial, onEnd);
      return isTimed(given.cluster) ? inSlots(...trial, paceOn(given.cluster)) : undefined;
    };
    const history = areJobs ? undefined : samplesIn(given.history ?? [], tasks);
    const historySize = given.history?.length || undefined;
    replayed.push({ ...(await replayPolicy(name, run, groupOf, prices)), history, historySize });
  }
  const finish = isTimed(cluster) ? await asRecorded(tasks, cluster, paceOn(cluster)) : undefined;
  const sums = accountsOf(trace.tasks, prices, groupOf);
  const recorded = areJobs ? rankedByUnused(sums, prices) : sums;
  const compared = tasks.map(withoutAccidents);
  const isWhole =
    tasks.length === trace.tasks.length &&
    compared.every((task, i) => task.length === tasks[i]!.length);
  const onHistory = new Set(
    replayed.flatMap(({ history = 'none' }) => HISTORY_NOTES[history] || []),
  );
  return {
    by,
    recorded: prices ? recorded : withBilled(recorded, trace.tasks, groupOf),
    baseline: { ...(isWhole ? recorded : accountsOf(compared, prices, groupOf)), finish },
    policies: replayed,
    skipped: trace.skipped,
    notes: [
      ...onHistory,
      ...notesOn(trace, tasks, { ...options, labels }, clues),
      ...inputNotes(wantInputs),
    ],
  };
}

/** A config that states its amounts takes the pipeline's place, and meets no rules of allot's. */
function withEngineRules(plugins: readonly Plugin[], minMemory?: number): readonly Plugin[] {
  if (minMemory === undefined || plugins.every(({ amounts }) => amounts === 'stated'))
    return plugins;
  const unbounded = { notLowered: {}, notChanged: {} };
  const rules: Plugin = {
    name: SAFETY,
    setup: () => ({ beforeSubmit: (attempt) => withinBounds(attempt, unbounded, minMemory) }),
  };
  return [...plugins, rules];
}

async function replayPolicy(
  name: string,
  run: (onEnd: OnEnd) => Promise<Finish | undefined>,
  groupOf: GroupOf,
  prices?: Prices,
): Promise<PolicyReplay> {
  const ledger = new Ledger();
  const saving: Savings = {};
  const byProcess = new Map<string, Savings>();
  let firstLoss: string | undefined;
  const finish = await run((task, result) => {
    const account = accountOf(result.attempts.map((record) => asChosen(record, task[0]!)));
    const process = groupOf(task);
    ledger.add(process, account);
    if (!byProcess.has(process)) byProcess.set(process, {});
    if (result.status !== 'completed')
      return void (firstLoss ??= `${task[0]!.name}: ${whyLost(result)}`);
    const before = accountOf(withoutAccidents(task));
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
    finish,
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

/** How long the trace's own requests take on another cluster. */
export function queueAsRecorded(
  trace: Trace,
  cluster: Policy['cluster'],
  slots?: number,
): Promise<Finish> {
  const tasks = measuredTasks(trace);
  return asRecorded(tasks, cluster, pacesOf(trace, tasks, slots)(cluster));
}

/** Each recorded attempt, failed ones too, holds its own request for its own runtime. */
function asRecorded(
  tasks: readonly RecordedTask[],
  cluster: Policy['cluster'],
  pace: Pace,
): Promise<Finish> {
  const workload: Workload = {
    tasks,
    declare(task) {
      const [resources, ...retries] = withoutAccidents(task).map(requestOf);
      return { name: task[0]!.process, resources, data: retries.length > 0 ? retries : undefined };
    },
    outcomeOf(task, { number }) {
      const attempts = withoutAccidents(task);
      const usage = { realtime: runtimeOf(attempts[number - 1]!) };
      return number < attempts.length ? { exitCode: 1, usage } : { usage };
    },
  };
  const retries: Plugin = {
    name: 'recorded',
    amounts: 'stated',
    setup: () => ({
      beforeSubmit: ({ task, number }) =>
        number > 1 ? { resources: (task.data as Resources[])[number - 2] } : undefined,
      onFailure: () => ({ action: 'retry' }),
    }),
  };
  return inSlots(workload, { cluster, plugins: [retries] }, pace);
}
