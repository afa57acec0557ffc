import type { Run, RunStatus } from '../plugin/events.ts';
import { invalid } from '../model/errors.ts';
import { defined } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Row } from '../model/row.ts';
import type { Entry } from '../history/journal/entries.ts';
import { JournalState } from './journal-state.ts';

/** A run as its journal tells it. One that was resumed is one run, from its first start. */
export interface RecordedRun {
  readonly run: Run;
  readonly records: readonly TraceRecord[];
  /** The row of each task of a sweep, by the task's id, with secrets masked. */
  readonly rows: ReadonlyMap<string, Row>;
  /** The tasks that were skipped or refused since the run was last resumed, and have no record. */
  readonly unstarted: readonly Entry<'task'>[];
  /** Undefined if it still runs, or its driver was killed. */
  readonly end?: { readonly status: RunStatus; readonly time: number };
}

export async function readRecordedRun(dir: string): Promise<RecordedRun> {
  const { firstRun, records, ends, end, rows } = await JournalState.read(dir);
  if (!firstRun) throw invalid('its journal is empty: the run never started.', { file: dir });
  const names = [
    ...firstRun.tasks.map(({ name }) => name),
    ...records.map(({ process }) => process),
  ];
  const processes = [...new Set(names)];
  const run = defined({ id: firstRun.id, name: firstRun.name, processes, start: firstRun.start });
  const recorded = new Set(records.map(({ taskId }) => taskId));
  return { run, records, rows, unstarted: ends.filter(({ taskId }) => !recorded.has(taskId)), end };
}
