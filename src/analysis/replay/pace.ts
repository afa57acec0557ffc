// When a replayed task may start: after those that it depends on, and when a slot is free.
import { toClusterState } from '../../formats/cluster.ts';
import type { RecordedTask, Trace } from '../../history/trace.ts';
import type { HostOptions } from '../../host/options.ts';
import { SECOND } from '../../model/units.ts';
import { type Prerequisites, prerequisitesIn } from './dependencies.ts';

export interface Pace {
  /** How many tasks are handed over at once, as by Nextflow's `queueSize`. */
  readonly slots: number;
  /** Set if it is a cluster's nodes that hold tasks back, and not the slots. */
  readonly isQueued: boolean;
  /** The milliseconds that an attempt takes beyond its runtime, to be started and collected. */
  readonly overhead: number;
  readonly prerequisitesOf: Prerequisites;
}

const OVERHEAD = 10 * SECOND;
/** So many tasks wait for a cluster at once, and the rest follow as they end. It bounds the memory. */
const MOST_QUEUED = 50_000;

/** Makes the pace of a trace's tasks, on a cluster or with only the slots to limit them. */
export function pacesOf(
  { source, timed }: Trace,
  tasks: readonly RecordedTask[],
  slots?: number,
): (cluster: HostOptions['cluster']) => Pace {
  const overhead = source.areJobs ? 0 : OVERHEAD;
  let prerequisitesOf: Prerequisites | undefined;
  return (cluster) => {
    prerequisitesOf ??= timed && !source.areJobs ? prerequisitesIn(tasks) : () => [];
    const isQueued =
      slots === undefined && cluster !== undefined && toClusterState(cluster).hasTree;
    const count = slots ?? (isQueued ? MOST_QUEUED : mostAtOnce(tasks));
    return { slots: count, isQueued, overhead, prerequisitesOf };
  };
}

/** Nextflow dates a submission when the task takes a slot. allot's own records date it before the wait for one. */
function mostAtOnce(tasks: readonly RecordedTask[]): number {
  const records = tasks.flat();
  const starts = Float64Array.from(records, ({ declared, submit, start = submit }) =>
    declared ? start : submit,
  ).sort();
  const ends = Float64Array.from(records, ({ complete }) => complete).sort();
  let [most, ended] = [1, 0];
  for (const [started, time] of starts.entries()) {
    while (ends[ended]! <= time) ended++;
    most = Math.max(most, started + 1 - ended);
  }
  return most;
}

/** Gives out a number of slots, first come, first served. */
export class Slots {
  #free: number;
  readonly #waiting: ((() => void) | undefined)[] = [];
  #served = 0;

  constructor(count: number) {
    this.#free = count;
  }

  take(onTurn: () => void): void {
    if (this.#free === 0) return void this.#waiting.push(onTurn);
    this.#free--;
    onTurn();
  }

  release(): void {
    const next = this.#waiting[this.#served];
    if (next) this.#waiting[this.#served++] = undefined;
    else this.#free++;
    next?.();
  }
}

/** Tells when each task has nothing left to wait for. A task is noted under one prerequisite at a time. */
export class Readiness {
  readonly #prerequisitesOf: Prerequisites;
  readonly #ended = new Set<RecordedTask>();
  readonly #waiting = new Map<RecordedTask, (() => void)[]>();
  /** For each long list, how many tasks at its head may not have ended. */
  readonly #left = new WeakMap<readonly RecordedTask[], number>();

  constructor(prerequisitesOf: Prerequisites) {
    this.#prerequisitesOf = prerequisitesOf;
  }

  whenReady(task: RecordedTask, onReady: () => void): void {
    const lists = this.#prerequisitesOf(task)[Symbol.iterator]();
    let list = lists.next();
    const look = (): void => {
      for (; !list.done; list = lists.next()) {
        const awaited = this.#lastUnended(list.value);
        if (!awaited) continue;
        if (!this.#waiting.get(awaited)?.push(look)) this.#waiting.set(awaited, [look]);
        return;
      }
      onReady();
    };
    look();
  }

  end(task: RecordedTask): void {
    this.#ended.add(task);
    for (const look of this.#waiting.get(task) ?? []) look();
    this.#waiting.delete(task);
  }

  #lastUnended(list: readonly RecordedTask[]): RecordedTask | undefined {
    let left = this.#left.get(list) ?? list.length;
    while (left > 0 && this.#ended.has(list[left - 1]!)) left--;
    if (list.length > 1) this.#left.set(list, left);
    return list[left - 1];
  }
}
