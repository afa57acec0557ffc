import { basename, resolve } from 'node:path';
import type { AdviceOptions } from '../analysis/advise/replayed.ts';
import type { Prices } from '../analysis/replay/account.ts';
import { nameOf } from '../history/trace-files.ts';
import type { Trace } from '../history/trace.ts';
import { groupBy } from '../lib/group-by.ts';
import { keyed } from '../lib/keyed.ts';
import { maskedFields } from '../model/secrets.ts';
import type { RecordedRun } from '../history/journal/run.ts';
import { JournalState } from '../history/journal/state.ts';
import type { TraceRecord } from '../model/record.ts';
import { liveDriverOf } from '../workflow/lock.ts';
import { type Standing, standingsIn, STATES } from '../workflow/standings.ts';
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
  /** One for each run folder in the history. */
  readonly runs: readonly RunAccount[];
}

/** A run as `allot status` tells it. */
export interface RunAccount extends Pick<RunOverview, 'status' | 'counts'> {
  /** The name of its folder. */
  readonly folder: string;
  readonly standings: readonly Standing[];
}

export type LoadedHistory = Pick<
  Subject,
  'trace' | 'warnings' | 'adviceOptions' | 'prices' | 'historyFrom'
>;

/** `paths` are those that the history was loaded from. */
export async function subjectOf(loaded: LoadedHistory, paths: readonly string[]): Promise<Subject> {
  const { source, runs = [], ...trace } = loaded.trace;
  const more = paths.length > 1 ? ` and ${paths.length - 1} more` : '';
  const name = runs.length === 1 ? runs[0]!.run.name : undefined;
  const title = (name ?? basename(resolve(nameOf(paths[0]!)))) + more;
  const tasks = withoutWithdrawn(trace.tasks, runs);
  const whole = await Promise.all(runs.map(accountOf));
  // `records` and `tasks` hold the same records, which are masked once.
  const masked = maskedFields({ ...trace, tasks, records: [] });
  return {
    ...loaded,
    ...maskedFields({
      title,
      warnings: loaded.warnings,
      historyFrom: loaded.historyFrom,
      runs: trace.isPart ? partsOf(whole, trace.records) : whole,
    }),
    trace: { ...masked, source, records: masked.tasks.flat() },
  };
}

async function accountOf({ dir, journal, end }: RecordedRun): Promise<RunAccount> {
  // A run that has ended since its journal was read was live then, and did not die.
  const isLive = !end && Boolean(liveDriverOf(dir) ?? (await JournalState.read(dir)).end);
  const standings = standingsIn(journal, dir);
  const { status, counts } = overviewOf(journal, standings, isLive);
  return { status, counts, standings, folder: basename(resolve(dir)) };
}

/** Tells an attempt from those of other runs too. */
export function attemptKey({ id, submit }: TraceRecord): string {
  return `${id} ${submit}`;
}

/** The runs as far as they have these records. A task that never started has none, so its owner is unknown. */
function partsOf(runs: readonly RunAccount[], records: readonly TraceRecord[]): RunAccount[] {
  const keys = new Set(records.map(attemptKey));
  const isKept = (record: TraceRecord): boolean => keys.has(attemptKey(record));
  return runs.flatMap((run) => {
    const standings = run.standings.filter(({ attempts, earlier }) =>
      attempts.length > 0 ? attempts.some(isKept) : earlier.some(({ record }) => isKept(record)),
    );
    const counts = Array.from(
      groupBy(
        standings.filter(({ state }) => state !== 'removed'),
        ({ name }) => name,
      ),
      ([name, own]) => ({
        name,
        ...keyed(STATES, (state) => own.filter((one) => one.state === state).length),
      }),
    );
    return standings.length > 0 ? { ...run, standings, counts } : [];
  });
}

/** A task that was waiting for room when the run stopped has a record, though nothing was attempted. */
function withoutWithdrawn(tasks: Trace['tasks'], runs: readonly RecordedRun[]): Trace['tasks'] {
  const withdrawn = new Set(
    runs.flatMap(({ journal, records }) => {
      const started = new Set(journal.starts.map(({ attempt }) => attempt.id));
      return records
        .filter(({ id, status }) => status === 'ABORTED' && !started.has(id))
        .map(attemptKey);
    }),
  );
  if (withdrawn.size === 0) return tasks;
  return tasks
    .map((task) => task.filter((record) => !withdrawn.has(attemptKey(record))))
    .filter((task) => task.length > 0);
}
