// A run as its journal tells it. One that was resumed is one run, from its first start.
import type { Run } from '../../plugin/events.ts';
import { invalid } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import type { Entry } from './entries.ts';
import { JournalState } from './state.ts';

export interface RecordedRun {
  readonly dir: string;
  readonly run: Run;
  readonly records: readonly TraceRecord[];
  /** The row of each task of a sweep, by the task's id, with secrets masked. */
  readonly rows: ReadonlyMap<string, Row>;
  /** The tasks that were skipped or refused since the run was last resumed, and have no record. */
  readonly unstarted: readonly Entry<'task'>[];
  /** Undefined if it still runs, or its driver was killed. */
  readonly end?: Entry<'end'>;
}

export async function readRecordedRun(dir: string): Promise<RecordedRun> {
  const { first, starts, records, ends, end } = await JournalState.read(dir);
  if (!first) throw invalid('its journal is empty: the run never started.', { file: dir });
  const rows = new Map<string, Row>();
  for (const { attempt, row } of starts) if (row) rows.set(attempt.taskId, row);
  for (const { taskId, row } of ends) if (row) rows.set(taskId, row);
  const names = [...first.tasks.map(({ name }) => name), ...records.map(({ process }) => process)];
  const { id, name, start } = first;
  const run = defined({ id, name, processes: [...new Set(names)], start });
  const recorded = new Set(records.map(({ taskId }) => taskId));
  const unstarted = ends.filter(({ taskId }) => !recorded.has(taskId));
  return { dir, run, records, rows, unstarted, end };
}
