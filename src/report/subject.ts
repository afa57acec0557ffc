import { basename, resolve } from 'node:path';
import type { AdviceOptions } from '../analysis/advise/replayed.ts';
import type { Prices } from '../analysis/replay/account.ts';
import { nameOf } from '../history/trace-files.ts';
import type { Trace } from '../history/trace.ts';
import { loadTraces } from '../history/traces.ts';
import { maskedFields } from '../model/secrets.ts';
import type { RecordedRun } from '../history/journal/run.ts';
import { readOverview, type RunOverview } from '../workflow/status.ts';

/** The run that a report is about. */
export interface Subject extends Pick<RecordedRun, 'unstarted' | 'rows'> {
  readonly title: string;
  readonly trace: Trace;
  /** What reading the history warned of, such as rows that could not be read. */
  readonly warnings: readonly string[];
  /** What the user has told of the pipeline behind a history. */
  readonly adviceOptions?: AdviceOptions;
  readonly prices?: Prices;
  /** Only a run folder has a status. */
  readonly status?: RunOverview['status'];
  /** Given for a run that has not ended, since its records leave out what runs and what waits. */
  readonly progress?: RunOverview;
}

export type LoadedHistory = Pick<Subject, 'trace' | 'warnings' | 'adviceOptions' | 'prices'>;

/** `paths` are those that the history was loaded from. */
export async function subjectOf(loaded: LoadedHistory, paths: readonly string[]): Promise<Subject> {
  const { source, run, ...trace } = loaded.trace;
  const progress = run && !run.end ? await readOverview(run.dir) : undefined;
  // The run ended between the two readings, so the first is out of date.
  if (progress?.complete !== undefined)
    return subjectOf(
      { ...loaded, trace: await loadTraces(paths, () => {}, { mayBeEmpty: true }) },
      paths,
    );
  const more = paths.length > 1 ? ` and ${paths.length - 1} more` : '';
  const title = run?.run.name ?? basename(resolve(nameOf(paths[0]!))) + more;
  // `records` and `tasks` hold the same records, which are masked once.
  const masked = maskedFields({ ...trace, records: [] });
  return {
    ...loaded,
    ...maskedFields({
      title,
      warnings: loaded.warnings,
      progress,
      unstarted: run?.unstarted ?? [],
    }),
    status: run?.end?.status ?? progress?.status,
    trace: { ...masked, source, records: masked.tasks.flat() },
    rows: run?.rows ?? new Map(),
  };
}
