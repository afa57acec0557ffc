// A resumed engine starts again each task that failed or was aborted. Only its name and its input show that it is the same task.
import { RANDOM_ID_LENGTH } from '../../lib/random-id.ts';
import type { RecordedAttempt, RecordedTask, Trace } from '../trace.ts';

/** `tasks` are those of the traces, in order of submission. A journal links its own attempts, and a cluster's jobs have no resumes. */
export function withResumesJoined(
  tasks: readonly RecordedTask[],
  traces: readonly Trace[],
): readonly RecordedTask[] {
  const runOf = new Map<RecordedAttempt, string>();
  /** A name that also stands for a completed task of the same run does not tell tasks apart. */
  const ambiguous = new Set<string>();
  for (const [at, { source, runs, records }] of traces.entries())
    for (const record of source.areJobs || runs ? [] : records) {
      // A remembered folder holds many runs. An id of allot's begins with that of its host.
      const run = record.declared ? record.id.slice(0, RANDOM_ID_LENGTH) : String(at);
      runOf.set(record, run);
      if (record.status === 'COMPLETED') ambiguous.add(`${run} ${keyOf(record)}`);
    }
  if (runOf.size === 0) return tasks;

  const joined: RecordedAttempt[][] = [];
  const unfinished = new Map<string, RecordedAttempt[][]>();
  for (const task of tasks) {
    const [key, run] = [keyOf(task[0]!), runOf.get(task[0]!)];
    const waiting = unfinished.get(key) ?? [];
    const isResume = run && waiting[0] && runOf.get(waiting[0].at(-1)!) !== run;
    const attempts = isResume ? waiting.shift()! : [];
    if (!isResume) joined.push(attempts);
    attempts.push(...task);
    if (!run || task.at(-1)!.status === 'COMPLETED' || ambiguous.has(`${run} ${key}`)) continue;
    waiting.push(attempts);
    unfinished.set(key, waiting);
  }
  return joined;
}

function keyOf({ inputSize, name }: RecordedAttempt): string {
  return `${inputSize} ${name}`;
}
