// What a record shows of an attempt's use. A measurement that cannot be true counts as none.
import type { TraceRecord } from './record.ts';
import { GB, MB, MINUTE } from './units.ts';

/** A shell that waits for a container or a remote job, which did the work unseen, stays within these. */
const IDLE_SHELL = { leastRuntime: 5 * MINUTE, mostCpus: 0.005, mostMemory: 16 * MB };
/** No program computes for so long in so little. Short tasks are exempt, since they are sampled badly. */
const WORK = { cpuTime: MINUTE, leastMemory: 2 * MB, memoryPerCpu: MB };
const LARGEST_NODE = { cpus: 4096, memory: 64 * 1024 * GB };
/** A peak at this share of its request, or above, may be the page cache filling what was free. */
export const AT_REQUEST = 0.95;
/** A pipeline's tool that keeps more cpus busy than this was seen to slow in proportion to its cpus. */
export const MOST_BUSY_IF_SERIAL = 2;

/** What a record shows to have been used of each amount that is measured. */
export const USE_OF = { cpus: busyCpusOf, memory: peakOf, time: runtimeOf };

/** What an attempt used, as far as that was measured and can be true. */
export interface Measurement {
  /** How long it ran. */
  readonly runtime: number;
  /** How long it held its resources, which a time limit counts. Files are staged in that time too. */
  readonly held: number;
  readonly peak?: number;
  /** The cpus that it had, and the mean number that it kept busy. */
  readonly cpus?: number;
  readonly busy?: number;
}

/** The one reading of a record that advice, replay and `learn` share. */
export function measurementOf(record: TraceRecord): Measurement {
  const { start, complete, cpus } = record;
  const runtime = runtimeOf(record);
  const held = Math.max(runtime, start === undefined ? 0 : complete - start);
  return { runtime, held, peak: peakOf(record), cpus, busy: busyCpusOf(record) };
}

/**
 * How many times as long an attempt would run on so many cpus. A mean load does not tell how the work
 * was spread over time. At `least`, it was even, and is shared among the cpus. At `most`, it came in
 * bursts, and all of it adds to the runtime. `likely` is what the tools of pipelines were seen to do: one that keeps
 * over two cpus busy slows in proportion to its cpus, and any other only for the share of its time that is parallel.
 */
export function slowdownOn(
  cpus: number,
  { cpus: had, busy = 0 }: Measurement,
): { least: number; likely: number; most: number } {
  if (had !== undefined && cpus >= had) return { least: 1, likely: 1, most: 1 };
  const least = Math.max(1, Math.min(had ?? 0, busy) / cpus);
  let likely = least;
  if (had !== undefined && had > 1 && busy > 1) {
    const parallel = busy > MOST_BUSY_IF_SERIAL ? 1 : Math.min(1, (busy - 1) / (had - 1));
    likely = Math.max(least, 1 + parallel * (had / cpus - 1));
  }
  return { least, likely, most: Math.max(likely, 1 + busy / cpus) };
}

/** How long an attempt ran. `duration` includes the wait, so it is the last resort. */
export function runtimeOf({ realtime, start, complete, duration, status }: TraceRecord): number {
  const waitedToo = status === 'COMPLETED' ? (duration ?? 0) : 0;
  return Math.max(0, realtime ?? (start === undefined ? waitedToo : complete - start));
}

/** An attempt's peak memory in bytes; undefined if it was not measured, or cannot be true. */
export function peakOf(record: TraceRecord): number | undefined {
  const { peakRss, pcpu = 0 } = record;
  if (!peakRss || peakRss > LARGEST_NODE.memory || sawOnlyShell(record)) return undefined;
  const busy = pcpu > 100 * LARGEST_NODE.cpus ? 0 : pcpu / 100;
  const isTooSmall = peakRss < Math.max(WORK.leastMemory, busy * WORK.memoryPerCpu);
  return isTooSmall && busy * runtimeOf(record) >= WORK.cpuTime ? undefined : peakRss;
}

/** The mean number of cpus that an attempt kept busy; undefined if it was not measured, or cannot be true. */
export function busyCpusOf(record: TraceRecord): number | undefined {
  const { pcpu } = record;
  // Some tools write a load of 0 where they measured none.
  if (!pcpu || pcpu > 100 * LARGEST_NODE.cpus) return undefined;
  return sawOnlyShell(record) ? undefined : pcpu / 100;
}

/** Whether a completed attempt has a measurement that {@link peakOf} or {@link busyCpusOf} leaves out. */
export function isImpossible(record: TraceRecord): boolean {
  if (record.status !== 'COMPLETED') return false;
  if (record.peakRss && peakOf(record) === undefined) return true;
  return Boolean(record.pcpu) && busyCpusOf(record) === undefined;
}

/** Whether all that was measured is a waiting shell. It was idle, or its work ran unseen. */
export function sawOnlyShell(record: TraceRecord): boolean {
  const { peakRss = Infinity, pcpu = Infinity } = record;
  return (
    peakRss < IDLE_SHELL.mostMemory &&
    pcpu < 100 * IDLE_SHELL.mostCpus &&
    runtimeOf(record) >= IDLE_SHELL.leastRuntime
  );
}
