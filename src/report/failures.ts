// What went wrong in a run, with like failures put together.
import type { RecordedTask } from '../formats/trace-reader/records.ts';
import type { TraceRecord } from '../model/record.ts';

/** Later attempts settle a task: `retried` completed in the end. */
export type Fate = 'failed' | 'aborted' | 'retried' | 'completed';

/** The attempts of one process that ended in one way. */
export interface FailureGroup {
  /** Of a task that was lost, if there is one. */
  example: TraceRecord;
  attempts: number;
  /** Tasks that ended this way for good. */
  lost: number;
  /** Tasks that met it, and completed later. */
  recovered: number;
  /** The attempt with which the example's task completed, if it did. */
  cure?: TraceRecord;
}

export function fateOf(task: RecordedTask): Fate {
  const { status } = task.at(-1)!;
  if (status === 'COMPLETED') return task.length > 1 ? 'retried' : 'completed';
  return status === 'FAILED' ? 'failed' : 'aborted';
}

/** Gravest first: what lost tasks, and then what cost the most attempts. */
export function failureGroups(tasks: readonly RecordedTask[]): FailureGroup[] {
  const groups = new Map<string, FailureGroup>();
  for (const task of tasks) {
    const last = task.at(-1)!;
    const met = new Map<FailureGroup, TraceRecord>();
    for (const record of task) {
      if (record.status !== 'FAILED') continue;
      const key = `${record.cause} ${record.exit} ${record.process}`;
      const group = groups.get(key) ?? { example: record, attempts: 0, lost: 0, recovered: 0 };
      groups.set(key, group);
      met.set(group, record);
      group.attempts++;
      if (record === last && group.lost++ === 0)
        Object.assign(group, { example: record, cure: undefined });
    }
    if (last.status !== 'COMPLETED') continue;
    for (const [group, record] of met) {
      group.recovered++;
      if (!group.cure && group.lost === 0) Object.assign(group, { example: record, cure: last });
    }
  }
  return [...groups.values()].sort((a, b) => b.lost - a.lost || b.attempts - a.attempts);
}
