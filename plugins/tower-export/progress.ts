// The counts that go with every call, for the run and for each process.
import type { OpenRecord, TraceRecord } from 'allot';

/** Each call lists every process, so further ones count only toward the totals. */
export const MOST_PROCESSES = 1000;

// prettier-ignore
const NOTHING = {
  pending: 0, submitted: 0, running: 0, succeeded: 0, failed: 0, cached: 0, ignored: 0, retries: 0,
  aborted: 0, stored: 0, loadCpus: 0, loadMemory: 0, peakRunning: 0, peakCpus: 0, peakMemory: 0,
};

export type Counts = typeof NOTHING;

const ENDINGS = { COMPLETED: 'succeeded', FAILED: 'failed', ABORTED: 'aborted' } as const;

export class Progress {
  readonly #total = { ...NOTHING };
  readonly #processes = new Map<string, Counts>();

  /** Lists processes before any of their tasks has come. */
  declare(names: readonly string[]): void {
    for (const name of names) this.#countsOf(name);
  }

  get names(): string[] {
    return [...this.#processes.keys()];
  }

  get snapshot(): Counts & { processes: Counts[] } {
    const processes = [...this.#processes].map(([name, counts], index) => ({
      ...counts,
      index,
      name,
      terminated: false,
    }));
    return { ...this.#total, processes };
  }

  /** Counts an attempt into a state, or out of it. */
  count(record: OpenRecord, state: 'waiting' | 'running', step: 1 | -1): void {
    for (const counts of this.#countsOf(record.process)) {
      if (state === 'waiting') {
        counts.pending += step;
        continue;
      }
      counts.running += step;
      counts.loadCpus += step * (record.cpus ?? 0);
      counts.loadMemory += step * (record.memory ?? 0);
      counts.peakRunning = Math.max(counts.peakRunning, counts.running);
      counts.peakCpus = Math.max(counts.peakCpus, counts.loadCpus);
      counts.peakMemory = Math.max(counts.peakMemory, counts.loadMemory);
    }
  }

  end({
    process,
    status,
    errorAction,
  }: Pick<TraceRecord, 'process' | 'status' | 'errorAction'>): void {
    for (const counts of this.#countsOf(process)) {
      counts[ENDINGS[status]]++;
      if (errorAction === 'RETRY') counts.retries++;
      if (errorAction === 'IGNORE') counts.ignored++;
    }
  }

  #countsOf(process: string): Counts[] {
    if (!this.#processes.has(process) && this.#processes.size < MOST_PROCESSES)
      this.#processes.set(process, { ...NOTHING });
    const own = this.#processes.get(process);
    return own ? [this.#total, own] : [this.#total];
  }
}
