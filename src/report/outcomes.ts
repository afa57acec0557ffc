// How each task of a run ended, and how many ended in each way.
import type { RecordedTask } from '../history/trace.ts';
import { groupBy } from '../lib/group-by.ts';
import type { Row } from '../model/row.ts';
import { titleOf } from '../model/task.ts';
import type { Fate } from './markup.ts';
import type { Subject } from './subject.ts';
import { fareOf } from './words.ts';

export interface TaskOutcome {
  /** Tasks of a sweep that share a name have it followed by the columns in which they differ. */
  name: string;
  readonly row?: Row;
  readonly process: string;
  readonly fate: Fate;
  /** The ending in words, such as `ran out of memory (exit 137)` or `never started: align failed`. */
  readonly fare: string;
  /** Empty if no attempt has ended. */
  readonly attempts: RecordedTask;
}

/** Every task that the run names. Those that wait in a live run are only counted. */
export function outcomesOf({ trace, rows, unstarted, progress, status }: Subject): TaskOutcome[] {
  const givenUp = progress && new Set(progress.unfinished.map(({ id }) => id));
  const recorded = trace.tasks.map((attempts): TaskOutcome => {
    const last = attempts.at(-1)!;
    const { name, process, taskId } = last;
    const goesOn = givenUp && last.status !== 'COMPLETED' && !givenUp.has(taskId);
    const fate = goesOn ? 'unfinished' : fateOf(attempts);
    return {
      name,
      row: rows.get(taskId),
      process,
      fate,
      fare: fareOf(last) + (goesOn ? ', to be retried' : ''),
      attempts,
    };
  });
  const skipped = unstarted.map((task) =>
    withoutRecord(task, 'unstarted', `never started${task.reason ? `: ${task.reason}` : ''}`),
  );
  const running = (progress?.running ?? [])
    .filter(({ attempt }) => attempt === 1)
    .map((task) =>
      withoutRecord(task, 'unfinished', status === 'running' ? 'running' : 'interrupted'),
    );
  const outcomes = [...recorded, ...skipped, ...running];
  const inSweeps = outcomes.filter(({ row }) => row);
  for (const alike of groupBy(inSweeps, ({ name }) => name).values()) tellApart(alike);
  return outcomes;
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

function withoutRecord(
  task: { name: string; tag?: string; row?: Row },
  fate: Fate,
  fare: string,
): TaskOutcome {
  return { name: titleOf(task), row: task.row, process: task.name, fate, fare, attempts: [] };
}

function fateOf(attempts: RecordedTask): Fate {
  const { status, attempt } = attempts.at(-1)!;
  if (status !== 'COMPLETED') return status === 'FAILED' ? 'failed' : 'aborted';
  return attempts.length > 1 || attempt > 1 ? 'retried' : 'completed';
}

/** How many failed attempts the attempt numbers imply, beyond those that have a record. */
export function unrecordedFailures(attempts: RecordedTask): number {
  return Math.max(0, (attempts.at(-1)?.attempt ?? 0) - attempts.length);
}

export interface FateCounts extends Record<Fate, number> {
  all: number;
}

export function tallyOf(outcomes: readonly TaskOutcome[], { progress }: Subject): FateCounts {
  const tally = { failed: 0, retried: 0, aborted: 0, unstarted: 0, unfinished: 0, completed: 0 };
  for (const { fate } of outcomes) tally[fate]++;
  if (progress) {
    // A resumed run may be repeating a task that has a completed record, so its own counts hold.
    const sum = (state: 'completed' | 'running' | 'waiting'): number =>
      progress.counts.reduce((total, counts) => total + counts[state], 0);
    tally.unfinished = sum('running') + sum('waiting');
    tally.retried = Math.min(tally.retried, sum('completed'));
    tally.completed = sum('completed') - tally.retried;
  }
  return { ...tally, all: Object.values(tally).reduce((a, b) => a + b) };
}
