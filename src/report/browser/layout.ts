// Where each attempt goes on the timeline: a lane for each process, and a time with idle gaps cut out.
import { groupBy } from '../../lib/group-by.ts';
import { Heap } from '../../lib/heap.ts';
import type { AttemptRow, TaskRow } from '../rows.ts';

/** Times count from the start of the run, without the gaps. */
export interface Bar {
  readonly task: TaskRow;
  readonly attempt: AttemptRow;
  readonly kind: 'completed' | 'aborted' | 'retried' | 'failed';
  readonly submit: number;
  readonly start: number;
  readonly end: number;
  /** The attempt that this one retries. */
  readonly earlier?: Bar;
  top: number;
  height: number;
}

export interface Lane {
  /** Undefined for the lane that takes all further processes. */
  readonly first?: TaskRow;
  readonly top: number;
  readonly height: number;
}

export interface Layout {
  readonly bars: readonly Bar[];
  readonly lanes: readonly Lane[];
  readonly gaps: readonly { at: number; length: number }[];
  readonly length: number;
}

const MOST_LANES = 60;
const PADDING = 3;
const THICKEST_BAR = 14;
const HEIGHT_TO_SHARE = 640;

export function layOut(tasks: readonly TaskRow[]): Layout {
  const { clock, gaps, length } = withoutGaps(tasks.flatMap(({ attempts }) => attempts));
  const bars: Bar[] = [];
  for (const task of tasks) {
    task.attempts.forEach((attempt, index) => {
      const status = attempt.status.toLowerCase() as Bar['kind'];
      bars.push({
        task,
        attempt,
        kind: status === 'completed' && index > 0 ? 'retried' : status,
        submit: clock(attempt.submit),
        start: clock(attempt.start),
        end: clock(attempt.complete),
        earlier: index > 0 ? bars.at(-1) : undefined,
        top: 0,
        height: 0,
      });
    });
  }
  bars.sort((a, b) => a.start - b.start);

  const named = new Set([...new Set(bars.map(({ task }) => task.process))].slice(0, MOST_LANES));
  const groups = groupBy(bars, ({ task }) => named.has(task.process) && task.process);
  const tallest = Math.min(160, Math.max(20, HEIGHT_TO_SHARE / groups.size));
  let top = 0;
  const lanes = Array.from(groups, ([process, own]): Lane => {
    const height = stack(own, top + PADDING, tallest) + 2 * PADDING;
    top += height;
    return { first: process === false ? undefined : own[0]!.task, top: top - height, height };
  });
  return { bars, lanes, gaps, length };
}

/** Puts bars that overlap on different rows, which get thinner to fit. Gives the height taken. */
function stack(bars: readonly Bar[], top: number, tallest: number): number {
  const rows = new Heap<{ number: number; end: number; index: number }>((a, b) => a.end - b.end);
  let count = 0;
  const numbers = bars.map(({ start, end }) => {
    const free = rows.first && rows.first.end <= start ? rows.first : undefined;
    if (free) rows.remove(free);
    const number = free?.number ?? count++;
    rows.add({ number, end, index: 0 });
    return number;
  });
  const height = Math.min(THICKEST_BAR, tallest / count);
  bars.forEach((bar, i) => Object.assign(bar, { top: top + numbers[i]! * height, height }));
  return height * count;
}

/** A resumed run can stand idle for days, which would squeeze all its work into slivers. */
function withoutGaps(
  attempts: readonly AttemptRow[],
): Pick<Layout, 'gaps' | 'length'> & { clock: (time: number) => number } {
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
  return { clock, gaps, length: Math.max(1, clock(end)) };
}
