import { basename, resolve } from 'node:path';
import type { AdviceOptions } from '../analysis/advise/replayed.ts';
import { nameOf } from '../history/trace-files.ts';
import type { Trace } from '../history/readers/read.ts';
import { tasksOf } from '../history/readers/records.ts';
import { maskSecrets } from '../model/secrets.ts';
import { hasJournal } from '../history/journal/read.ts';
import { readRecordedRun, type RecordedRun } from '../workflow/recorded.ts';
import { readOverview, type RunOverview } from '../workflow/status.ts';

/** The run that a report is about. */
export interface Subject extends Pick<RecordedRun, 'unstarted' | 'rows'> {
  readonly title: string;
  readonly trace: Trace;
  /** What reading the history warned of, such as rows that could not be read. */
  readonly warnings: readonly string[];
  /** What the user has told of the pipeline behind a history. */
  readonly adviceOptions?: AdviceOptions;
  /** Only a run folder has a status. */
  readonly status?: RunOverview['status'];
  /** Given for a run that has not ended, since its records leave out what runs and what waits. */
  readonly progress?: RunOverview;
}

export type LoadedHistory = Pick<Subject, 'trace' | 'warnings' | 'adviceOptions'>;

/** A run folder's journal has more than its trace: messages, reasons, and the tasks that never ran. */
export async function subjectAt(
  paths: readonly string[],
  loadTrace: () => Promise<LoadedHistory>,
): Promise<Subject> {
  const path = paths[0]!;
  const title =
    basename(resolve(nameOf(path))) + (paths.length > 1 ? ` and ${paths.length - 1} more` : '');
  if (paths.length > 1 || !hasJournal(path)) {
    const { trace, warnings, adviceOptions } = await loadTrace();
    return {
      ...maskSecrets({ title, warnings }),
      trace: maskedTrace(trace),
      adviceOptions,
      unstarted: [],
      rows: new Map(),
    };
  }
  const { run, records, rows, unstarted, end } = await readRecordedRun(path);
  const progress = end ? undefined : await readOverview(path);
  // The run ended between the two readings, so the first is out of date.
  if (progress?.complete !== undefined) return subjectAt(paths, loadTrace);
  const tasks = tasksOf(records);
  return {
    ...maskSecrets({ title: run.name ?? title, progress, unstarted }),
    status: end?.status ?? progress?.status,
    trace: maskedTrace({ source: 'trace', records, tasks, skipped: [], notes: [], timed: true }),
    warnings: [],
    rows,
  };
}

/** `records` and `tasks` hold the same records, which are masked once. */
function maskedTrace(given: Trace): Trace {
  const trace = maskSecrets({ ...given, records: [] });
  return { ...trace, records: trace.tasks.flat() };
}
