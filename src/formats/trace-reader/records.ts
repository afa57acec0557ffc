// From what rows state to whole records, and from records to tasks.
import { causeOf } from '../../host/causes.ts';
import { Heap } from '../../model/heap.ts';
import { defined } from '../../model/plain.ts';
import type { TraceRecord } from '../../model/record.ts';
import { titleOf } from '../../model/task.ts';
import type { Row } from './columns.ts';

/** The attempts of one task, first to last. There is at least one. */
export type RecordedTask = readonly TraceRecord[];

export type DraftRecord = { -readonly [Field in keyof TraceRecord]: TraceRecord[Field] };

/** Nextflow's exit code for a job that was killed before it could leave one. */
export const NO_EXIT = 2 ** 31 - 1;
const NONE: readonly never[] = Object.freeze([]);
/** Human units round a duration, so a retry can seem to begin before the failure ends. */
const ROUNDING = 1000;

/** When a row was submitted, if it says. */
export function submitOf({ submit, start, complete, duration, realtime }: Row): number | undefined {
  if (submit !== undefined) return submit;
  if (complete === undefined) return start;
  return duration === undefined ? (start ?? complete - (realtime ?? 0)) : complete - duration;
}

/** Fills in what a row leaves out. An unknown `attempt` or `taskId` is blank, for {@link tasksOf}. */
export function recordOf(row: Row, line: number, submit: number): DraftRecord {
  const { name, hash, rss, vmem, start, realtime, time = Infinity } = row;
  const [, prefix, suffix] = /^(.*?) \((.*)\)$/s.exec(name ?? '') ?? [];
  const process = row.process ?? prefix ?? name!;
  const tag = row.tag ?? (row.process === undefined ? suffix : undefined);
  const exit = row.exit === NO_EXIT ? undefined : row.exit;
  const status = statusOf(row.status ?? (exit || row.cause ? 'FAILED' : 'COMPLETED'));
  const ran = realtime ?? 0;
  const complete =
    row.complete ?? (row.duration === undefined ? (start ?? submit) + ran : submit + row.duration);
  const id = row.id ?? hash?.replace('/', '') ?? `line ${line}`;

  return defined({
    ...row,
    hash: undefined,
    rss: undefined,
    vmem: undefined,
    id,
    taskId: row.taskId ?? '',
    process,
    tag,
    name: name ?? titleOf({ name: process, tag }),
    attempt: Math.max(row.attempt ?? 0, 0),
    status,
    exit,
    cause:
      row.cause ??
      (status === 'FAILED' ? causeOf({ exitCode: exit || 1 }, ran >= time, {}) : undefined),
    submit,
    complete,
    duration: row.duration ?? complete - submit,
    peakRss: row.peakRss ?? rss,
    peakVmem: row.peakVmem ?? vmem,
    labels: row.labels ?? NONE,
    reasons: row.reasons ?? NONE,
    nodes: row.nodes ?? NONE,
    acceleratorIds: row.acceleratorIds ?? NONE,
  });
}

function statusOf(status: NonNullable<Row['status']>): TraceRecord['status'] {
  if (status === 'CACHED') return 'COMPLETED';
  return status === 'COMPLETED' || status === 'FAILED' ? status : 'ABORTED';
}

interface Unfinished {
  readonly attempts: DraftRecord[];
  readonly complete: number;
  index: number;
}

/**
 * Groups retries into tasks, in order of submission, and settles `taskId` and `attempt`. A trace
 * does not link them, and names repeat: a row retries the failure of its name that ended first.
 */
export function tasksOf(records: readonly DraftRecord[]): RecordedTask[] {
  const tasks: RecordedTask[] = [];
  const unfinished = new Map<string, Heap<Unfinished>>();

  for (const record of records.toSorted((a, b) => a.submit - b.submit)) {
    const { name, taskId, attempt, status, errorAction, submit, complete } = record;
    const keyOf = (number: number): string => `${number} ${taskId} ${name}`;
    const waiting = unfinished.size > 0 ? unfinished.get(keyOf(attempt)) : undefined;
    const earlier = waiting?.first;
    const isRetry = earlier && earlier.complete <= submit + ROUNDING;
    const attempts = isRetry ? earlier.attempts : [record];
    if (isRetry) {
      waiting.remove(earlier);
      attempts.push(record);
    } else tasks.push(attempts);
    record.taskId ||= attempts[0]!.id;
    record.attempt ||= attempts.length;

    if (errorAction ? errorAction === 'RETRY' : status === 'FAILED') {
      // An attempt that the host preempted is repeated under the same number.
      const key = keyOf(attempt && status === 'FAILED' ? attempt + 1 : attempt);
      if (!unfinished.has(key)) unfinished.set(key, new Heap((a, b) => a.complete - b.complete));
      unfinished.get(key)!.add({ attempts, complete, index: 0 });
    }
  }
  return tasks;
}
