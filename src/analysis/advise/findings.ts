// What the recorded tasks of one process show: what they asked for, and whether that was too little.
import type { RecordedTask } from '../../formats/trace-reader/records.ts';
import { mayBeLostMachine } from '../../model/causes.ts';
import { peakOf, runtimeOf } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';

export type Amounts = Pick<Resources, 'cpus' | 'memory' | 'time'>;

/** The amounts that an attempt can run out of, each with its cause and its measurement. */
export const LIMITED = {
  memory: { cause: 'out-of-memory', useOf: peakOf },
  time: { cause: 'timeout', useOf: runtimeOf },
} as const;

export type Limited = keyof typeof LIMITED;

export interface Findings {
  readonly tasks: readonly RecordedTask[];
  readonly completed: readonly TraceRecord[];
  /** The first request of each task, in the order of `tasks`. */
  readonly requests: readonly Amounts[];
  /** The largest of those. */
  readonly declared: Amounts;
  /** The largest request of any attempt. */
  readonly given: Amounts;
  /** The tasks that ran out of memory or time. */
  readonly short: ReadonlySet<RecordedTask>;
}

export function findingsOn(tasks: readonly RecordedTask[], requests: readonly Amounts[]): Findings {
  const records = tasks.flat();
  const usual = largestOf(records.filter(({ attempt }) => attempt === 1));
  return {
    tasks,
    completed: records.filter(({ status }) => status === 'COMPLETED'),
    requests,
    declared: largestOf(requests),
    given: largestOf(records),
    short: new Set(tasks.filter((task) => ranOut(task, usual))),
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
  const peak = last.status === 'COMPLETED' ? peakOf(last) : undefined;
  const { memory: asked = Infinity } = findings.declared;
  const mayBeInflated = peak && peak <= (last.memory ?? 0) && !findings.short.has(task);
  return mayBeInflated ? Math.min(peak, asked) : peak;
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
