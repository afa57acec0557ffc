// Where each attempt goes on the timeline: a lane for each process, and a time with idle gaps cut out.
import { groupBy } from '../../lib/group-by.ts';
import { Heap } from '../../lib/heap.ts';
import type { AttemptRow, TaskRow } from '../rows.ts';

/** Times count from the start of the run, without the gaps. */
export interface Bar {
  readonly task: TaskRow;
  readonly attempt: AttemptRow;
  readonly kind: 'completed' | 'aborted' | 'retried' | 'failed' | 'superseded';
  readonly submit: number;
  readonly start: number;
  readonly end: number;
  /** The attempt that this one retries. */
  readonly earlier?: Bar;
}

/** A spell in which nothing ran, and where it was cut out. */
export interface Gap {
  readonly at: number;
  readonly length: number;
}

export interface Layout {
  /** The bars of each lane, in order of start. The lane keyed by `undefined` takes further processes. */
  readonly lanes: ReadonlyMap<string | undefined, readonly Bar[]>;
  readonly gaps: readonly Gap[];
  readonly length: number;
  /** The date at a time of the timeline. */
  readonly dateAt: (time: number) => number;
}

const MOST_LANES = 120;

export function layOut(tasks: readonly TaskRow[]): Layout {
  const { clock, ...time } = withoutGaps(tasks.flatMap(({ attempts }) => attempts));
  const bars: Bar[] = [];
  const held = new Map<string, number>();
  for (const task of tasks) {
    task.attempts.forEach((attempt, index) => {
      const status = attempt.status.toLowerCase() as Bar['kind'];
      const kind = status === 'completed' && task.fate === 'retried' ? 'retried' : status;
      bars.push({
        task,
        attempt,
        kind: attempt.earlier ? 'superseded' : kind,
        submit: clock(attempt.submit),
        start: clock(attempt.start),
        end: clock(attempt.complete),
        earlier: index > 0 && !task.attempts[index - 1]!.earlier ? bars.at(-1) : undefined,
      });
      held.set(task.process, (held.get(task.process) ?? 0) + attempt.complete - attempt.start);
    });
  }
  bars.sort((a, b) => a.start - b.start);

  const named = new Map([...held].sort(([, a], [, b]) => b - a).slice(0, MOST_LANES));
  const lanes = groupBy(bars, ({ task }) => (named.has(task.process) ? task.process : undefined));
  return { lanes, ...time };
}

/** Gives each bar a row, so that none overlap. The bars must be in order of start. */
export function stack(bars: readonly Bar[]): { rows: Map<Bar, number>; count: number } {
  const ends = new Heap<{ row: number; end: number; index: number }>((a, b) => a.end - b.end);
  const rows = new Map<Bar, number>();
  let count = 0;
  for (const bar of bars) {
    const free = ends.first && ends.first.end <= bar.start ? ends.first : undefined;
    if (free) ends.remove(free);
    const row = free?.row ?? count++;
    ends.add({ row, end: bar.end, index: 0 });
    rows.set(bar, row);
  }
  return { rows, count };
}

/** A resumed run can stand idle for days, which would squeeze all its work into slivers. */
function withoutGaps(
  attempts: readonly AttemptRow[],
): Omit<Layout, 'lanes'> & { clock: (time: number) => number } {
  const sorted = attempts.toSorted((a, b) => a.submit - b.submit);
  const origin = sorted[0]!.submit;
  const idle: { from: number; length: number }[] = [];
  let end = origin;
  for (const { submit, complete } of sorted) {
    if (submit > end) idle.push({ from: end, length: submit - end });
    end = Math.max(end, complete);
  }
  const busy = idle.reduce((rest, { length }) => rest - length, end - origin);
  const cut = idle.filter(({ length }) => length > Math.max(busy / 4, (end - origin) / 100));
  const clock = (time: number): number =>
    cut.reduce((left, { from, length }) => (time > from ? left - length : left), time - origin);
  const gaps = cut.map(({ from, length }) => ({ at: clock(from), length }));
  const dateAt = (time: number): number =>
    gaps.reduce((date, { at, length }) => (time > at ? date + length : date), origin + time);
  return { clock, dateAt, gaps, length: Math.max(1, clock(end)) };
}
