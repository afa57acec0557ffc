// What the recorded tasks of one process show: what they asked for, and whether that was too little.
import type { RecordedTask } from '../../history/trace.ts';
import { mayBeLostMachine } from '../../model/causes.ts';
import { peakOf, runtimeOf } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';

export const AMOUNTS = ['cpus', 'memory', 'time'] as const;

export type Amounts = Pick<Resources, (typeof AMOUNTS)[number]>;

/** Up to this share of a process's tasks are exceptions, which do not decide what all the others get. */
export const RARE = 0.1;

/** The amounts that an attempt can run out of, each with its cause and its measurement. */
export const LIMITED = {
  memory: { cause: 'out-of-memory', useOf: peakOf },
  time: { cause: 'timeout', useOf: runtimeOf },
} as const;

export type Limited = keyof typeof LIMITED;

export interface Findings {
  readonly tasks: readonly RecordedTask[];
  readonly completed: readonly TraceRecord[];
  /** Whether an attempt shows the cpus and memory that its task uses. A job that ran to its time limit does. */
  readonly showsUse: (record: TraceRecord) => boolean;
  /** The first request of each task, in the order of `tasks`. */
  readonly requests: readonly Amounts[];
  /** The largest of those. */
  readonly declared: Amounts;
  /** The largest request of any attempt. */
  readonly given: Amounts;
  /** The tasks that ran out of memory or time. */
  readonly short: ReadonlySet<RecordedTask>;
  /** The amounts that are not lowered, because of those tasks. */
  readonly held: readonly (keyof Amounts)[];
}

/**
 * Jobs are the history of a cluster over weeks, where most names have run out of something once. For
 * them, a rare shortage holds only what ran out.
 */
export function findingsOn(
  tasks: readonly RecordedTask[],
  requests: readonly Amounts[],
  areJobs: boolean,
): Findings {
  const records = tasks.flat();
  const usual = largestOf(records.filter(({ attempt }) => attempt === 1));
  const short = tasks.filter((task) => ranOut(task, usual));
  const holding = short.map((task) => {
    const named = (['memory', 'time'] as const).filter((field) =>
      task.some(({ cause }) => cause === LIMITED[field].cause),
    );
    return areJobs && short.length <= RARE * tasks.length && named.length > 0 ? named : AMOUNTS;
  });
  const held = new Set(holding.flat());
  return {
    tasks,
    completed: records.filter(({ status }) => status === 'COMPLETED'),
    showsUse: ({ status, cause }) => status === 'COMPLETED' || (areJobs && cause === 'timeout'),
    requests,
    declared: largestOf(requests),
    given: largestOf(records),
    short: new Set(short),
    held: AMOUNTS.filter((field) => held.has(field)),
  };
}

/**
 * A failure of no known cause was a shortage if the retry then used more than the failure had. That
 * holds too where the trace shows only the retry. A lost machine is none, whatever its retry used.
 */
function ranOut(task: RecordedTask, usual: Amounts): boolean {
  const last = task.at(-1)!;
  const usedMoreThan = (had: Amounts): boolean =>
    last.status === 'COMPLETED' &&
    ((peakOf(last) ?? 0) > (had.memory ?? Infinity) || runtimeOf(last) > (had.time ?? Infinity));
  if (task[0]!.attempt > 1 && (usual.memory === undefined || usedMoreThan(usual))) return true;
  return task.some((record) => {
    const { status, cause, exit } = record;
    if (status !== 'FAILED') return false;
    if (cause === 'error') return !mayBeLostMachine(exit) && usedMoreThan(record);
    return cause === 'out-of-memory' || cause === 'timeout';
  });
}

/**
 * The memory that a completed task is taken to need. A retry that was given more for no shortage may
 * just have filled it, as a JVM does, so it counts for no more than the first request.
 */
export function memoryNeedOf(task: RecordedTask, findings: Findings): number | undefined {
  const last = task.at(-1)!;
  const peak = findings.showsUse(last) ? peakOf(last) : undefined;
  const { memory: asked = Infinity } = findings.declared;
  const mayBeInflated = peak && peak <= (last.memory ?? 0) && !findings.short.has(task);
  return mayBeInflated ? Math.min(peak, asked) : peak;
}

/** Whether some task's last attempt had more of an amount than the task first asked for. */
export function wasRaised(
  field: keyof Amounts,
  { tasks, requests }: Pick<Findings, 'tasks' | 'requests'>,
): boolean {
  return tasks.some((task, i) => (task.at(-1)![field] ?? 0) > (requests[i]![field] ?? Infinity));
}

export function largestOf(requests: readonly Amounts[]): Amounts {
  return {
    cpus: largest(requests, ({ cpus }) => cpus || undefined),
    memory: largest(requests, ({ memory }) => memory || undefined),
    time: largest(requests, ({ time }) => time || undefined),
  };
}

export function largest<Item>(
  items: readonly Item[],
  valueOf: (item: Item) => number | undefined,
): number | undefined {
  const most = items.reduce((so, item) => Math.max(so, valueOf(item) ?? -1), -1);
  return most < 0 ? undefined : most;
}
