// What went wrong in a run, with like failures put together.
import type { TraceRecord } from '../model/record.ts';
import type { TaskOutcome } from './outcomes.ts';

/** The attempts of one process that ended in one way. */
export interface FailureGroup {
  /** Of a task that was lost, if there is one. */
  example: TraceRecord;
  /** The example's task. */
  task: TaskOutcome;
  attempts: number;
  /** Tasks that ended this way for good. */
  lost: number;
  /** For each task that met this failure and recovered, the attempt that completed. */
  readonly cures: TraceRecord[];
}

/** Gravest first: what lost tasks, and then what cost the most attempts. */
export function failureGroups(outcomes: readonly TaskOutcome[]): FailureGroup[] {
  const groups = new Map<string, FailureGroup>();
  for (const task of outcomes) {
    const { attempts, fate } = task;
    const last = attempts.at(-1)!;
    const met = new Set<FailureGroup>();
    for (const record of attempts) {
      if (record.status !== 'FAILED') continue;
      const key = `${record.cause} ${record.exit} ${record.process}`;
      const group = groups.get(key) ?? { example: record, task, attempts: 0, lost: 0, cures: [] };
      groups.set(key, group);
      met.add(group);
      group.attempts++;
      if (fate === 'failed' && record === last && group.lost++ === 0)
        Object.assign(group, { example: record, task });
    }
    if (fate === 'retried') for (const group of met) group.cures.push(last);
  }
  return [...groups.values()].sort((a, b) => b.lost - a.lost || b.attempts - a.attempts);
}
