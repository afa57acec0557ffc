// The attempts that a run has started, each with its folder.
import { join } from 'node:path';
import { groupBy } from '../lib/group-by.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Row } from '../model/row.ts';
import { JournalState } from '../history/journal/state.ts';
import { hideSecretsOfRun } from './mask-file.ts';
import { matching } from './patterns.ts';

export interface TaskLog {
  readonly name: string;
  readonly tag?: string;
  readonly row?: Row;
  /** Why it was skipped or refused, if it has never started. */
  readonly reason?: string;
  /** The oldest first. One with no record has not been seen to end. */
  readonly attempts: readonly {
    number: number;
    image?: string;
    workdir: string;
    record?: TraceRecord;
  }[];
}

/** Of every task, or of those that a pattern names. From then on, this process masks the run's secrets. */
export async function readLogs(dir: string, pattern?: string): Promise<TaskLog[]> {
  const { starts, records, ends } = await JournalState.read(dir);
  hideSecretsOfRun(dir);
  const recordOf = new Map(records.map((record) => [record.id, record]));
  const started = groupBy(starts, ({ attempt }) => attempt.taskId);
  const logs: TaskLog[] = [
    ...Array.from(started.values(), (own) => {
      const { name, tag, row } = own.at(-1)!;
      const attempts = own.map(({ attempt: { id, number, image }, workdir }) => ({
        number,
        image,
        workdir: join(dir, workdir),
        record: recordOf.get(id),
      }));
      return { name, tag, row, attempts };
    }),
    ...ends
      .filter(({ taskId }) => !started.has(taskId))
      .map(({ name, tag, row, reason }) => ({ name, tag, row, reason, attempts: [] })),
  ];
  return pattern === undefined ? logs : matching(pattern, logs, (log) => log);
}
