// Requested against used, over the completed attempts of a process; and what accelerators were held.
import { groupBy } from '../lib/group-by.ts';
import { shareIn } from '../model/count.ts';
import { runtimeOf, USE_OF } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';

export type Gauge = keyof typeof USE_OF;

export interface Spread {
  readonly median: number;
  readonly most: number;
}

/** Each part is left out if no attempt gives it. */
export interface ProcessUsage {
  readonly used?: Spread;
  readonly requested?: Spread;
  /** Of each attempt's own request. */
  readonly share?: Spread;
  /** What the attempt that used the most had requested. */
  readonly requestOfLargest?: number;
}

export function usageOf(records: readonly TraceRecord[], gauge: Gauge): ProcessUsage {
  const used = USE_OF[gauge];
  const completed = completedOrAll(records);
  const measured = completed.filter((record) => used(record) !== undefined);
  const largest = measured.reduce((a, b) => (used(b)! > used(a!)! ? b : a), measured[0]);
  // Both medians are of the same attempts, or use could seem to pass a request that it never did.
  const compared = largest ? measured : completed;
  return {
    used: spreadOf(measured.map(used)),
    requested: spreadOf(compared.map((record) => record[gauge] || undefined)),
    requestOfLargest: largest?.[gauge],
    share: spreadOf(completed.map((record) => (used(record) ?? NaN) / (record[gauge] ?? NaN))),
  };
}

/** Jobs that all ran to their time limit were measured too. */
function completedOrAll(records: readonly TraceRecord[]): readonly TraceRecord[] {
  const completed = records.filter(({ status }) => status === 'COMPLETED');
  return completed.length > 0 ? completed : records.filter((record) => runtimeOf(record) > 0);
}

function spreadOf(values: readonly (number | undefined)[]): Spread | undefined {
  const sorted = Float64Array.from(values.filter(Number.isFinite) as number[]).sort();
  if (sorted.length === 0) return undefined;
  const [below, above] = [sorted[(sorted.length - 1) >> 1]!, sorted[sorted.length >> 1]!];
  return { median: (below + above) / 2, most: sorted.at(-1)! };
}

/** For how many milliseconds each device was held, by a name such as `node3 gpu 0`. A share counts as its part. */
export function deviceTimes(records: readonly TraceRecord[]): [device: string, held: number][] {
  const holds = records.flatMap((record) => {
    const { acceleratorIds, nodes, hostname } = record;
    // The ids of an attempt on several nodes do not say which is where.
    if (nodes.length > 1) return [];
    const place = nodes[0] ?? hostname ?? '';
    // The shared device is listed last.
    const shareAt = (at: number): number =>
      (at === acceleratorIds.length - 1 && shareIn(record.accelerator ?? 0)) || 1;
    return acceleratorIds.map((id, at) => ({
      device: `${place} gpu ${id}`.trim(),
      record,
      share: shareAt(at),
    }));
  });
  return [...groupBy(holds, ({ device }) => device)]
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([device, same]) => {
      const whole = same.filter(({ share }) => share === 1).map(({ record }) => record);
      const inShares = same.reduce(
        (sum, { record, share }) => sum + (share % 1) * runtimeOf(record),
        0,
      );
      return [device, timeCovered(whole) + inShares];
    });
}

/** Attempts that each had all of a device count once for the time that they overlap. */
function timeCovered(records: readonly TraceRecord[]): number {
  const spans = records.map(
    (record) => [record.complete - runtimeOf(record), record.complete] as const,
  );
  let [covered, reached] = [0, -Infinity];
  for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
    covered += Math.max(0, to - Math.max(from, reached));
    reached = Math.max(reached, to);
  }
  return covered;
}
