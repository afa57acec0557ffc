import { basename, resolve } from 'node:path';
import type { Trace } from '../formats/trace-reader/read.ts';
import { tasksOf } from '../formats/trace-reader/records.ts';
import { maskSecrets } from '../model/secrets.ts';
import { hasJournal } from '../workflow/journal.ts';
import { readRecordedRun, type RecordedRun } from '../workflow/recorded.ts';
import { type Standing, standingOf } from '../workflow/status.ts';

/** The run that a report is about. */
export interface Subject extends Pick<RecordedRun, 'unstarted' | 'rows'> {
  readonly title: string;
  readonly trace: Trace;
  /** Only a run folder has a status. */
  readonly status?: Standing['status'];
  /** Given for a run that has not ended, since its records leave out what runs and what waits. */
  readonly progress?: Standing;
}

/** A run folder's journal has more than its trace: messages, reasons, and the tasks that never ran. */
export async function subjectAt(path: string, loadTrace: () => Promise<Trace>): Promise<Subject> {
  const title = basename(resolve(path));
  if (!hasJournal(path))
    return maskSecrets({ title, trace: await loadTrace(), unstarted: [], rows: new Map() });
  const { run, records, rows, unstarted, end } = await readRecordedRun(path);
  const progress = end ? undefined : await standingOf(path);
  // The run ended between the two readings, so the first is out of date.
  if (progress?.complete !== undefined) return subjectAt(path, loadTrace);
  return maskSecrets({
    title: run.name ?? title,
    status: end?.status ?? progress?.status,
    progress,
    trace: {
      source: 'trace',
      records,
      tasks: tasksOf(records),
      skipped: [],
      notes: [],
      timed: true,
    },
    unstarted,
    rows,
  });
}
