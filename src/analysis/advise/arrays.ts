// The elements of job arrays that ran out of memory or time, and what they need.
import type { RecordedAttempt, RecordedTask } from '../../history/trace.ts';
import { groupBy } from '../../lib/group-by.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { largest, LIMITED, type Limited } from './findings.ts';
import { indexList, sbatchFlag } from './sbatch.ts';
import { roundSize, roundTime } from './sizing.ts';

export interface ArrayShortage {
  /** The array's job id. */
  readonly array: string;
  readonly field: Limited;
  readonly indexes: readonly number[];
  /** The most that they had. */
  readonly had: number;
  readonly needs: number;
  /** Set if a later array ran just these again, and they completed. `needs` is otherwise a guess. */
  readonly usedLater?: number;
}

/** Above a measured use, and above a request that was too little. */
const ROOM = { measured: 1.25, guessed: 1.5 };

/** A rerun is looked for among so many of the next arrays. */
const RERUN_WITHIN = 5;
/** Older shortages are of no more use. */
const MOST_KEPT = 10;

/** The latest, in order. `jobs` are one user's of one name, in order of submission. */
export function arrayShortages(jobs: readonly RecordedTask[]): ArrayShortage[] {
  const elements = jobs.map((job) => job.at(-1)!).filter(({ arrayJobId }) => arrayJobId);
  const arrays = [...groupBy(elements, ({ arrayJobId }) => arrayJobId!)];
  const shortages = arrays.flatMap(([array, all], at) =>
    (['memory', 'time'] as const).flatMap((field): ArrayShortage | [] => {
      const { cause, useOf } = LIMITED[field];
      const short = all.filter((one) => one.cause === cause);
      const had = largest(short, (one) => one[field]);
      if (!had) return [];
      const rerun = arrays
        .slice(at + 1, at + 1 + RERUN_WITHIN)
        .find(([, later]) => isRerun(later, all, short))?.[1];
      const usedLater = rerun && largest(rerun, useOf);
      // A sampled peak may be under the request that was too little.
      const needs =
        usedLater && usedLater > had
          ? ROOM.measured * usedLater
          : ROOM.guessed * Math.max(had, largest(short, useOf) ?? 0);
      const round = field === 'memory' ? roundSize : roundTime;
      return { array, field, indexes: short.map(indexOf), had, needs: round(needs), usedLater };
    }),
  );
  return shortages.slice(-MOST_KEPT);
}

/** A later array with an element that had completed is other work, on other inputs. */
function isRerun(
  later: readonly RecordedAttempt[],
  all: readonly RecordedAttempt[],
  short: readonly RecordedAttempt[],
): boolean {
  if (later.length < short.length || !later.every(isCompleted)) return false;
  const again = new Set(later.map(indexOf));
  return (
    short.every((one) => again.has(indexOf(one))) &&
    !all.some((one) => isCompleted(one) && again.has(indexOf(one)))
  );
}

function isCompleted({ status }: RecordedAttempt): boolean {
  return status === 'COMPLETED';
}

function indexOf({ arrayTaskId }: RecordedAttempt): number {
  return arrayTaskId!;
}

/** The flags that run just those elements again. */
export function rerunFlags({ indexes, field, needs }: ArrayShortage): string {
  return `--array=${indexList(indexes)} ${sbatchFlag(field, needs)}`;
}

export function describeShortage(shortage: ArrayShortage): string {
  const { array, field, indexes, had, needs, usedLater } = shortage;
  const format = field === 'memory' ? formatSize : formatDuration;
  const which = `${indexes.length > 1 ? 'elements' : 'element'} ${indexList(indexes)} of array ${array}`;
  const next = usedLater
    ? `a later run completed with a use of ${format(usedLater)}, so ask for ${format(needs)}`
    : `the need is unknown, so try sbatch ${rerunFlags(shortage)}`;
  return `${which} ran out of ${field} at ${format(had)}; ${next}`;
}
