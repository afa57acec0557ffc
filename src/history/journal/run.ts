// A run as its journal tells it. One that was resumed is one run, from its first start.
import type { Run } from '../../plugin/events.ts';
import { invalid } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Entry } from './entries.ts';
import { JournalState } from './state.ts';

export interface RecordedRun {
  readonly dir: string;
  readonly run: Run;
  readonly records: readonly TraceRecord[];
  readonly journal: JournalState;
  /** Undefined if it still runs, or its driver was killed. */
  readonly end?: Entry<'end'>;
}

export async function readRecordedRun(dir: string): Promise<RecordedRun> {
  const journal = await JournalState.read(dir);
  const { first, records, end } = journal;
  if (!first) throw invalid('its journal is empty: the run never started.', { file: dir });
  const names = [...first.tasks.map(({ name }) => name), ...records.map(({ process }) => process)];
  const { id, name, start } = first;
  const run = defined({ id, name, processes: [...new Set(names)], start });
  return { dir, run, records, journal, end };
}
