// What one host adds to the metrics.
import type { OpenRecord, Progress, TraceRecord } from 'allot';
import type { Metrics } from './metrics.ts';

type Unended = Extract<Progress, { state: 'waiting' | 'running' }>;

const MOST_TYPES = 50;
const LONGEST_LABEL = 200;

export class HostMetrics {
  readonly #metrics: Metrics;
  readonly #most: Record<keyof Metrics['seen'], number>;
  readonly #unended = new Map<string, Unended>();

  constructor(metrics: Metrics, mostProcesses: number, mostAccounts: number) {
    this.#metrics = metrics;
    this.#most = { process: mostProcesses, account: mostAccounts, type: MOST_TYPES };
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
    const labels = { process: this.#label('process', record.process), ...this.#accountOf(record) };
    const metrics = this.#metrics;
    metrics.attempts_total.inc({ ...labels, status: status.toLowerCase(), cause });
    if (start !== undefined && start > submit)
      metrics.wait_seconds_total.inc(labels, (start - submit) / 1000);
    if (realtime === undefined || realtime < 0) return;

    const seconds = realtime / 1000;
    const nodeSeconds = seconds * Math.max(1, nodes.length);
    const { cpus, pcpu, memory, peakRss, time, accelerator, acceleratorType = 'any' } = record;
    if (cpus && pcpu !== undefined) {
      metrics.requested_cpu_seconds_total.inc(labels, cpus * nodeSeconds);
      metrics.used_cpu_seconds_total.inc(labels, (pcpu / 100) * seconds);
    }
    if (memory && peakRss) {
      metrics.requested_memory_byte_seconds_total.inc(labels, memory * nodeSeconds);
      metrics.used_memory_byte_seconds_total.inc(labels, peakRss * nodeSeconds);
    }
    if (time) {
      metrics.requested_time_seconds_total.inc(labels, time / 1000);
      metrics.used_time_seconds_total.inc(labels, seconds);
    }
    if (accelerator) {
      const type = this.#label('type', acceleratorType);
      metrics.requested_accelerator_seconds_total.inc(
        { ...labels, type },
        accelerator * nodeSeconds,
      );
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
    const account = this.#accountOf(progress.record);
    const labels = { process: this.#label('process', progress.record.process), ...account };
    metrics[`tasks_${progress.state}`].inc(labels, step);
    if (progress.state === 'waiting') return;
    const nodes = step * Math.max(1, progress.nodes.length);
    metrics.in_use_cpus.inc(account, cpus * nodes);
    metrics.in_use_memory_bytes.inc(account, memory * nodes);
    if (!accelerator) return;
    const type = this.#label('type', acceleratorType);
    metrics.in_use_accelerators.inc({ type, ...account }, accelerator * nodes);
  }

  #accountOf({ account }: OpenRecord): { account?: string } {
    return account && this.#most.account > 0 ? { account: this.#label('account', account) } : {};
  }

  /** Each new value is a new series for the server to keep, so only the first ones get their own. */
  #label(name: keyof Metrics['seen'], text: string): string {
    const seen = this.#metrics.seen[name];
    const value = text.slice(0, LONGEST_LABEL);
    if (seen.size < this.#most[name]) seen.add(value);
    return seen.has(value) ? value : '(other)';
  }
}
