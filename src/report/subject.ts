import { basename, resolve } from 'node:path';
import type { Trace } from '../formats/trace-reader/read.ts';
import { type RecordedTask, tasksOf } from '../formats/trace-reader/records.ts';
import type { RunStatus } from '../plugin/events.ts';
import { maskSecrets } from '../model/secrets.ts';
import { hasJournal } from '../workflow/journal.ts';
import { readRecordedRun, type RecordedRun } from '../workflow/recorded.ts';

/** The run that a report is about. */
export interface Subject extends Pick<Trace, 'skipped' | 'timed'>, Pick<RecordedRun, 'unstarted'> {
  readonly title: string;
  readonly tasks: readonly RecordedTask[];
  /** Only a run folder says. */
  readonly status?: RunStatus | 'unfinished';
}

/** A run folder's journal has more than its trace: messages, reasons, and the tasks that never ran. */
export async function subjectAt(path: string, loadTrace: () => Promise<Trace>): Promise<Subject> {
  const title = basename(resolve(path));
  if (!hasJournal(path)) {
    const { tasks, skipped, timed } = await loadTrace();
    return maskSecrets({ title, tasks, skipped, timed, unstarted: [] });
  }
  const { run, records, unstarted, end } = await readRecordedRun(path);
  return maskSecrets({
    title: run.name ?? title,
    status: end?.status ?? 'unfinished',
    tasks: tasksOf(records),
    unstarted,
    skipped: [],
    timed: true,
  });
}
