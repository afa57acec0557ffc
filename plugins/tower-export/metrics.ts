// The box plots of each process, which go with the last call.
import type { TraceRecord } from 'allot';
import { MOST_PROCESSES } from './progress.ts';

/** A host may serve for months, so past this many records a process keeps an even sample. */
const MOST_SAMPLES = 1000;

const percent = (used?: number, of?: number): number | undefined =>
  used === undefined || !of ? undefined : (100 * used) / of;

const SERIES: Record<string, (record: TraceRecord) => number | undefined> = {
  cpu: (record) => record.pcpu,
  mem: (record) => record.peakRss,
  vmem: (record) => record.peakVmem,
  time: (record) => record.realtime,
  reads: (record) => record.readBytes ?? record.rchar,
  writes: (record) => record.writeBytes ?? record.wchar,
  cpuUsage: ({ pcpu, cpus = 1 }) => percent(pcpu, 100 * cpus),
  memUsage: ({ peakRss, memory }) => percent(peakRss, memory),
  timeUsage: ({ realtime, time }) => percent(realtime, time),
};

const QUANTILES = { min: 0, q1: 0.25, q2: 0.5, q3: 0.75, max: 1 };

export class Metrics {
  readonly #samples = new Map<string, { records: TraceRecord[]; seen: number; stride: number }>();

  add(record: TraceRecord): void {
    if (!this.#samples.has(record.process) && this.#samples.size < MOST_PROCESSES)
      this.#samples.set(record.process, { records: [], seen: 0, stride: 1 });
    const sample = this.#samples.get(record.process);
    if (!sample || sample.seen++ % sample.stride !== 0) return;
    if (sample.records.push(record) < MOST_SAMPLES) return;
    sample.records = sample.records.filter((_, index) => index % 2 === 0);
    sample.stride *= 2;
  }

  get series(): object[] {
    return [...this.#samples].map(([process, { records }]) => ({
      process,
      ...Object.fromEntries(
        Object.entries(SERIES).map(([name, valueOf]) => [name, boxOf(records, valueOf)]),
      ),
    }));
  }
}

function boxOf(records: readonly TraceRecord[], valueOf: (typeof SERIES)[string]): object | null {
  const points = records
    .map((record) => ({ label: record.name, value: valueOf(record) ?? NaN }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => a.value - b.value);
  if (points.length === 0) return null;
  const marks = Object.entries(QUANTILES).flatMap(([name, quantile]) => {
    const { label, value } = points[Math.round(quantile * (points.length - 1))]!;
    return [
      [name, value],
      [`${name}Label`, label],
    ];
  });
  const mean = points.reduce((sum, { value }) => sum + value, 0) / points.length;
  return { mean, ...Object.fromEntries(marks) };
}
