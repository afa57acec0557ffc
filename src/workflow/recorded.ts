import type { Run, RunStatus } from '../plugin/events.ts';
import { invalid } from '../model/errors.ts';
import { defined } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Entry } from './entries.ts';
import { readJournal } from './journal.ts';

/** A run as its journal tells it. One that was resumed is one run, from its first start. */
export interface RecordedRun {
  readonly run: Run;
  readonly records: readonly TraceRecord[];
  /** The tasks that were skipped or refused since the run was last resumed, and have no record. */
  readonly unstarted: readonly Entry<'task'>[];
  /** Undefined if it still runs, or its driver was killed. */
  readonly end?: { readonly status: RunStatus; readonly time: number };
}

export async function readRecordedRun(dir: string): Promise<RecordedRun> {
  const records: TraceRecord[] = [];
  let ended: Entry<'task'>[] = [];
  let run: Run | undefined;
  let end: RecordedRun['end'];
  for await (const entry of readJournal(dir)) {
    if (entry.type === 'record') records.push(entry.record);
    else if (entry.type === 'task') ended.push(entry);
    else if (entry.type === 'end') end = entry;
    else if (entry.type === 'run') {
      run ??= defined({ id: entry.id, name: entry.name, start: entry.start });
      [ended, end] = [[], undefined];
    }
  }
  if (!run) throw invalid('its journal is empty: the run never started.', { file: dir });
  const recorded = new Set(records.map(({ taskId }) => taskId));
  return { run, records, unstarted: ended.filter(({ taskId }) => !recorded.has(taskId)), end };
}
