// How each task of a run ended, and how many ended in each way.
import type { RecordedAttempt, RecordedTask } from '../history/trace.ts';
import { groupBy } from '../lib/group-by.ts';
import { keyed } from '../lib/keyed.ts';
import type { Row } from '../model/row.ts';
import { titleOf } from '../model/task.ts';
import { type Standing, type State, STATES } from '../workflow/standings.ts';
import { type Fate, FATES } from './markup.ts';
import { attemptKey, type RunAccount, type Subject } from './subject.ts';
import { fareOf } from './words.ts';

export interface TaskOutcome {
  /** Tasks of a sweep that share a name have it followed by the columns in which they differ. */
  name: string;
  readonly row?: Row;
  readonly process: string;
  readonly fate: Fate;
  /** The ending in words, such as `ran out of memory (exit 137)`. */
  readonly fare: string;
  /** Those that led to its fate. Empty if none has ended. */
  readonly attempts: RecordedTask;
  /** Those from before it was edited, rerun or removed. */
  readonly earlier: Standing['earlier'];
  /** Set if a run folder tells of it. */
  readonly run?: RunAccount;
}

/** Every task that the history names. */
export function outcomesOf({ trace, runs }: Subject): TaskOutcome[] {
  if (runs.length === 0) return trace.tasks.map(recordedOutcome);
  const records = new Map(trace.records.map((record) => [attemptKey(record), record]));
  const outcomes = runs.flatMap((run) => outcomesIn(run, records));
  if (runs.length > 1) for (const task of outcomes) task.name += ` in ${task.run!.folder}`;

  const told = new Set(
    outcomes
      .flatMap(({ attempts, earlier }) => [...attempts, ...earlier.map(({ record }) => record)])
      .map(attemptKey),
  );
  const others = trace.tasks.filter((task) => !task.some((one) => told.has(attemptKey(one))));
  return [...outcomes, ...others.map(recordedOutcome)];
}

function outcomesIn(run: RunAccount, records: ReadonlyMap<string, RecordedAttempt>): TaskOutcome[] {
  const kept = (record: RecordedAttempt): RecordedAttempt | [] =>
    records.get(attemptKey(record)) ?? [];
  const outcomes = run.standings.flatMap((standing) => {
    const attempts = standing.attempts.flatMap(kept);
    const earlier = standing.earlier.filter(({ record }) => records.has(attemptKey(record)));
    if (standing.state === 'removed' && earlier.length === 0 && !standing.running) return [];
    const [fate, fare] = endingOf(standing, attempts, earlier.length > 0, run);
    const { name: process, row } = standing;
    return { name: titleOf(standing), row, process, fate, fare, attempts, earlier, run };
  });
  const inSweeps = outcomes.filter(({ row }) => row);
  for (const alike of groupBy(inSweeps, ({ name }) => name).values()) tellApart(alike);
  return outcomes;
}

function recordedOutcome(attempts: RecordedTask): TaskOutcome {
  const last = attempts.at(-1)!;
  const { name, process, status, attempt } = last;
  const completed = attempts.length > 1 || attempt > 1 ? 'retried' : 'completed';
  const fate = status === 'COMPLETED' ? completed : status === 'FAILED' ? 'failed' : 'aborted';
  return { name, process, fate, fare: fareOf(last), attempts, earlier: [] };
}

/** The states and the reasons are those of the terminal. */
function endingOf(
  { state, reason, running }: Standing,
  attempts: RecordedTask,
  ranEarlier: boolean,
  { status }: RunAccount,
): [Fate, string] {
  const last = attempts.at(-1);
  const because = reason ? ` because ${reason}` : '';
  const notStarted = last || ranEarlier ? 'not started again' : 'never started';
  switch (state) {
    case 'completed':
      return [attempts.length > 1 ? 'retried' : 'completed', 'completed'];
    case 'failed':
    case 'ignored': {
      const isRefused = last?.start === undefined;
      const refusal = `${attempts.length > 1 ? 'not started again' : 'never started'}: it was refused`;
      const words = isRefused ? refusal : fareOf(last);
      const ending = state === 'ignored' ? `${words}, and was ignored` : words;
      return [state, reason ? `${ending}. ${reason}` : ending];
    }
    case 'cancelled':
      return [state, `cancelled${because}`];
    case 'skipped':
      return ['unstarted', `${notStarted}: skipped${because}`];
    case 'running':
    case 'queued': {
      const why = running?.reason ? ` (${running.reason})` : '';
      return [state, `${state}${why}${status === 'running' ? '' : ' when its driver ended'}`];
    }
    case 'waiting':
      return [state, last ? `${fareOf(last)}, and waits to be retried` : 'waiting to run'];
    case 'removed':
      return [state, `no longer in the run${because}`];
  }
}

function tellApart(alike: readonly TaskOutcome[]): void {
  const first = alike[0]!.row!;
  const columns = Object.keys(first).filter((column) =>
    alike.some(({ row }) => row![column] !== first[column]),
  );
  if (columns.length === 0) return;
  for (const task of alike)
    task.name += ` ${columns.map((column) => task.row![column]).join(', ')}`;
}

/** How many failed attempts the attempt numbers imply, beyond those that have a record. */
export function unrecordedFailures(attempts: RecordedTask): number {
  return Math.max(0, (attempts.at(-1)?.attempt ?? 0) - attempts.length);
}

export interface FateCounts extends Record<Fate, number> {
  all: number;
}

/** A run's own counts hold, since its journal does not name the tasks that wait. */
export function tallyOf(outcomes: readonly TaskOutcome[], { runs }: Subject): FateCounts {
  const tally = keyed(Object.keys(FATES) as Fate[], () => 0);
  for (const { fate, run } of outcomes) if (!run) tally[fate]++;
  for (const run of runs) {
    const sum = (state: State): number => run.counts.reduce((all, one) => all + one[state], 0);
    for (const state of STATES) tally[fateFor(state)] += sum(state);
    const having = (fate: Fate): number =>
      outcomes.filter((one) => one.run === run && one.fate === fate).length;
    const retried = Math.min(having('retried'), sum('completed'));
    tally.retried += retried;
    tally.completed -= retried;
    tally.removed += having('removed');
  }
  return { ...tally, all: Object.values(tally).reduce((a, b) => a + b) - tally.removed };
}

export function fateFor(state: State): Fate {
  return state === 'skipped' ? 'unstarted' : state;
}
