// What one host adds to the metrics.
import type { Progress, TraceRecord } from 'allot';
import type { Metrics } from './metrics.ts';

type Unended = Extract<Progress, { state: 'waiting' | 'running' }>;

const MOST_TYPES = 50;
const LONGEST_LABEL = 200;

export class HostMetrics {
  readonly #metrics: Metrics;
  readonly #most: Record<keyof Metrics['seen'], number>;
  readonly #unended = new Map<string, Unended>();

  constructor(metrics: Metrics, mostProcesses: number) {
    this.#metrics = metrics;
    this.#most = { process: mostProcesses, type: MOST_TYPES };
  }

  move(progress: Progress): void {
    const { id } = progress.record;
    const last = this.#unended.get(id);
    if (last) this.#count(last, -1);
    if (progress.state === 'waiting' || progress.state === 'running') {
      this.#unended.set(id, progress);
      this.#count(progress, 1);
    } else this.#unended.delete(id);
  }

  end(record: TraceRecord): void {
    const { status, cause = 'none', submit, start, realtime, nodes } = record;
    const process = this.#label('process', record.process);
    const metrics = this.#metrics;
    metrics.attempts_total.inc({ process, status: status.toLowerCase(), cause });
    if (start !== undefined && start > submit)
      metrics.wait_seconds_total.inc({ process }, (start - submit) / 1000);
    if (realtime === undefined || realtime < 0) return;

    const seconds = realtime / 1000;
    const nodeSeconds = seconds * Math.max(1, nodes.length);
    const { cpus, pcpu, memory, peakRss, time, accelerator, acceleratorType = 'any' } = record;
    if (cpus && pcpu !== undefined) {
      metrics.requested_cpu_seconds_total.inc({ process }, cpus * nodeSeconds);
      metrics.used_cpu_seconds_total.inc({ process }, (pcpu / 100) * seconds);
    }
    if (memory && peakRss) {
      metrics.requested_memory_byte_seconds_total.inc({ process }, memory * nodeSeconds);
      metrics.used_memory_byte_seconds_total.inc({ process }, peakRss * nodeSeconds);
    }
    if (time) {
      metrics.requested_time_seconds_total.inc({ process }, time / 1000);
      metrics.used_time_seconds_total.inc({ process }, seconds);
    }
    if (accelerator) {
      const type = this.#label('type', acceleratorType);
      metrics.requested_accelerator_seconds_total.inc({ process, type }, accelerator * nodeSeconds);
    }
  }

  /** Takes out of the gauges what will never be reported. */
  clear(): void {
    for (const progress of this.#unended.values()) this.#count(progress, -1);
    this.#unended.clear();
  }

  #count(progress: Unended, step: 1 | -1): void {
    const { cpus = 0, memory = 0, accelerator, acceleratorType = 'any' } = progress.record;
    const metrics = this.#metrics;
    const process = this.#label('process', progress.record.process);
    metrics[`tasks_${progress.state}`].inc({ process }, step);
    if (progress.state === 'waiting') return;
    const nodes = step * Math.max(1, progress.nodes.length);
    metrics.in_use_cpus.inc(cpus * nodes);
    metrics.in_use_memory_bytes.inc(memory * nodes);
    if (!accelerator) return;
    const type = this.#label('type', acceleratorType);
    metrics.in_use_accelerators.inc({ type }, accelerator * nodes);
  }

  /** Each new value is a new series for the server to keep, so only the first ones get their own. */
  #label(name: keyof Metrics['seen'], text: string): string {
    const seen = this.#metrics.seen[name];
    const value = text.slice(0, LONGEST_LABEL);
    if (seen.size < this.#most[name]) seen.add(value);
    return seen.has(value) ? value : '(other)';
  }
}
