// From what rows state to whole records, and from records to tasks.
import { causeOf } from '../../model/causes.ts';
import { Heap } from '../../lib/heap.ts';
import { titleOf } from '../../model/task.ts';
import type { RecordedAttempt, RecordedTask } from '../trace.ts';
import type { TraceRow } from './columns.ts';

export type DraftRecord = { -readonly [Field in keyof RecordedAttempt]: RecordedAttempt[Field] };

const NONE: readonly never[] = Object.freeze([]);
/** Human units round a duration, so a retry can seem to begin before the failure ends. */
const ROUNDING = 1000;

/** When a row was submitted, if it says. */
export function submitOf({
  submit,
  start,
  complete,
  duration,
  realtime,
}: TraceRow): number | undefined {
  if (submit !== undefined) return submit;
  if (complete === undefined) return start;
  return duration === undefined ? (start ?? complete - (realtime ?? 0)) : complete - duration;
}

/**
 * Fills in what a row leaves out, in place, since a copy of each would double the cost of reading.
 * An unknown `attempt` or `taskId` is left blank for {@link tasksOf}.
 */
export function recordOf(row: TraceRow, line: number, submit: number): DraftRecord {
  const {
    name,
    start,
    realtime = 0,
    time = Infinity,
    exit,
    signal,
    message,
    cause,
    duration,
  } = row;
  if (row.process === undefined) {
    const [, process = name, tag] = /^(.*?) \((.*)\)$/s.exec(name!) ?? [];
    row.process = process;
    if (tag !== undefined) row.tag ??= tag;
  }
  row.name ??= titleOf({ name: row.process!, tag: row.tag });
  row.id ??= `line ${line}`;
  row.taskId ??= '';
  row.attempt ??= 0;
  row.status ??= exit || cause ? 'FAILED' : 'COMPLETED';
  if (row.status === 'FAILED')
    row.cause ??= causeOf({ exitCode: exit || 1, signal, message }, realtime, time);

  row.submit = submit;
  row.complete ??= duration === undefined ? (start ?? submit) + realtime : submit + duration;
  row.duration ??= row.complete - submit;
  row.labels ??= NONE;
  row.reasons ??= NONE;
  row.nodes ??= NONE;
  row.acceleratorIds ??= NONE;
  return row as DraftRecord;
}

interface Unfinished {
  readonly attempts: DraftRecord[];
  readonly complete: number;
  index: number;
}

/**
 * Groups retries into tasks, in order of submission, and settles `taskId` and `attempt`. Nextflow
 * does not link them, and names repeat: a row retries the failure of its name that ended first.
 */
export function tasksOf(records: readonly DraftRecord[]): RecordedTask[] {
  const tasks: RecordedTask[] = [];
  const unfinished = new Map<string, Heap<Unfinished>>();

  for (const record of records.toSorted((a, b) => a.submit - b.submit)) {
    const { name, taskId, attempt, status, errorAction, submit, complete } = record;
    // An engine numbers the tasks of each run afresh, and a remembered folder holds many runs.
    const keyOf = (number: number): string =>
      taskId ? `task ${taskId} ${name}` : `${number} ${name}`;
    const waiting = unfinished.size > 0 ? unfinished.get(keyOf(attempt)) : undefined;
    const earlier = waiting?.first;
    const isRetry = earlier && (taskId || earlier.complete <= submit + ROUNDING);
    const attempts = isRetry ? earlier.attempts : [record];
    if (isRetry) {
      waiting.remove(earlier);
      attempts.push(record);
    } else tasks.push(attempts);
    if (!taskId) record.taskId = attempts[0]!.id;
    if (attempt < 1) record.attempt = attempts.length;

    // A resumed run takes up any task that did not complete.
    const mayGoOn = errorAction ? errorAction === 'RETRY' : status === 'FAILED';
    if (taskId ? status !== 'COMPLETED' : mayGoOn) {
      // An attempt that the host preempted is repeated under the same number.
      const key = keyOf(attempt && status === 'FAILED' ? attempt + 1 : attempt);
      if (!unfinished.has(key)) unfinished.set(key, new Heap((a, b) => a.complete - b.complete));
      unfinished.get(key)!.add({ attempts, complete, index: 0 });
    }
  }
  return tasks;
}
