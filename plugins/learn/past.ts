// Which records of earlier runs are learnt from.
import { runtimeOf, type TraceRecord } from 'allot';
import { MOST_SAMPLES } from './peaks.ts';
import { REAL_WORK } from './runs.ts';

/** The end of each process's history: enough to fill its samples, twice over. */
export function latestOf(history: readonly TraceRecord[]): TraceRecord[] {
  const counts = new Map<string, number>();
  const isRecent = ({ process, status }: TraceRecord): boolean => {
    const later = counts.get(process) ?? 0;
    if (status === 'COMPLETED') counts.set(process, later + 1);
    return later < 2 * MOST_SAMPLES;
  };
  return history.toReversed().filter(isRecent).reverse();
}

/**
 * A process whose tasks were all brief ran on toy data, or is too cheap to matter. Its peaks count
 * only where they have an input size, by which a real task is told from them.
 */
export function toysIn(history: readonly TraceRecord[]): (record: TraceRecord) => boolean {
  const completed = history.filter(({ status }) => status === 'COMPLETED');
  const real = new Set(
    completed.flatMap((record) => (runtimeOf(record) >= REAL_WORK ? record.process : [])),
  );
  const keyOf = ({ process, taskId }: TraceRecord): string => `${taskId} ${process}`;
  // The failure of a task that has yet to complete still counts, for when the run is resumed.
  const ended = new Set(completed.map(keyOf));
  return (record) => !real.has(record.process) && !record.inputSize && ended.has(keyOf(record));
}
