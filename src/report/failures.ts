// What went wrong in a run, with like failures put together.
import type { RecordedAttempt } from '../history/trace.ts';
import type { TaskOutcome } from './outcomes.ts';
import { errorIn } from './stderr.ts';

/** The attempts of one process and one user that ended in one way, with one error. */
export interface FailureGroup {
  /** Of a task that was lost, if there is one. */
  example: RecordedAttempt;
  /** The example's task. */
  task: TaskOutcome;
  readonly attempts: RecordedAttempt[];
  /** Tasks that ended this way for good. */
  lost: number;
  /** For each task that met this failure and recovered, the attempt that completed. */
  readonly cures: RecordedAttempt[];
  /** Why these attempts no longer count, if they are from before an edit, a rerun or a removal. */
  readonly earlier?: string;
}

/** Gravest first: what lost tasks, and then what cost the most attempts. */
export function failureGroups(outcomes: readonly TaskOutcome[]): FailureGroup[] {
  const groups = new Map<string, FailureGroup>();
  const add = (task: TaskOutcome, record: RecordedAttempt, earlier?: string): FailureGroup => {
    const { process, user, cause, exit, signal } = record;
    const own = [record.tag ?? '', ...Object.values(task.row ?? {})];
    const key = [process, user, cause, exit, signal, errorIn(record, own), earlier].join('\n');
    if (!groups.has(key))
      groups.set(key, { example: record, task, attempts: [], lost: 0, cures: [], earlier });
    const group = groups.get(key)!;
    group.attempts.push(record);
    return group;
  };
  for (const task of outcomes) {
    const { attempts, fate } = task;
    const last = attempts.at(-1)!;
    for (const { record, why } of task.earlier)
      if (record.status === 'FAILED') add(task, record, why);
    const met = attempts.filter(({ status }) => status === 'FAILED').map((one) => add(task, one));
    if (fate === 'retried') for (const group of new Set(met)) group.cures.push(last);
    if (isLost(task) && last?.status === 'FAILED' && met.at(-1)!.lost++ === 0)
      Object.assign(met.at(-1)!, { example: last, task });
  }
  return [...groups.values()].sort(
    (a, b) => b.lost - a.lost || b.attempts.length - a.attempts.length,
  );
}

export function isLost({ fate }: TaskOutcome): boolean {
  return fate === 'failed' || fate === 'ignored';
}
