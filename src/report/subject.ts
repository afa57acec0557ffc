import { basename, resolve } from 'node:path';
import type { AdviceOptions } from '../analysis/advise/replayed.ts';
import type { Prices } from '../analysis/replay/account.ts';
import { nameOf } from '../history/trace-files.ts';
import type { Trace } from '../history/trace.ts';
import { maskedFields } from '../model/secrets.ts';
import type { RecordedRun } from '../history/journal/run.ts';
import { JournalState } from '../history/journal/state.ts';
import type { TraceRecord } from '../model/record.ts';
import { liveDriverOf } from '../workflow/lock.ts';
import { type Standing, standingsIn } from '../workflow/standings.ts';
import { overviewOf, type RunOverview } from '../workflow/status.ts';

/** The run that a report is about. */
export interface Subject {
  readonly title: string;
  readonly trace: Trace;
  /** What reading the history warned of, such as rows that could not be read. */
  readonly warnings: readonly string[];
  /** What the user has told of the pipeline behind a history. */
  readonly adviceOptions?: AdviceOptions;
  readonly prices?: Prices;
  /** The files and folders from which a replay's policies had their history. */
  readonly historyFrom?: readonly string[];
  /** Only a run folder has this. */
  readonly run?: RunAccount;
}

/** A run as `allot status` tells it. */
export interface RunAccount extends Pick<RunOverview, 'status' | 'counts'> {
  readonly standings: readonly Standing[];
}

export type LoadedHistory = Pick<
  Subject,
  'trace' | 'warnings' | 'adviceOptions' | 'prices' | 'historyFrom'
>;

/** `paths` are those that the history was loaded from. */
export async function subjectOf(loaded: LoadedHistory, paths: readonly string[]): Promise<Subject> {
  const { source, run, ...trace } = loaded.trace;
  const more = paths.length > 1 ? ` and ${paths.length - 1} more` : '';
  const title = run?.run.name ?? basename(resolve(nameOf(paths[0]!))) + more;
  const tasks = run ? withoutWithdrawn(trace.tasks, run) : trace.tasks;
  // `records` and `tasks` hold the same records, which are masked once.
  const masked = maskedFields({ ...trace, tasks, records: [] });
  return {
    ...loaded,
    ...maskedFields({
      title,
      warnings: loaded.warnings,
      historyFrom: loaded.historyFrom,
      run: run && (await accountOf(run)),
    }),
    trace: { ...masked, source, records: masked.tasks.flat() },
  };
}

async function accountOf({ dir, journal, end }: RecordedRun): Promise<RunAccount> {
  // A run that has ended since its journal was read was live then, and did not die.
  const isLive = !end && Boolean(liveDriverOf(dir) ?? (await JournalState.read(dir)).end);
  const standings = standingsIn(journal, dir);
  const { status, counts } = overviewOf(journal, standings, isLive);
  return { status, counts, standings };
}

/** A task that was waiting for room when the run stopped has a record, though nothing was attempted. */
function withoutWithdrawn(tasks: Trace['tasks'], { journal }: RecordedRun): Trace['tasks'] {
  const started = new Set(journal.starts.map(({ attempt }) => attempt.id));
  const isAttempt = ({ id, status }: TraceRecord): boolean =>
    status !== 'ABORTED' || started.has(id);
  return tasks.map((task) => task.filter(isAttempt)).filter((task) => task.length > 0);
}
