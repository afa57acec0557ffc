// Attempts as the server's tasks: each has a number of its own, and counts toward the progress.
import type { OpenRecord, TraceRecord } from 'allot';
import { type Counts, Progress } from './progress.ts';

export interface TowerTask {
  readonly taskId: number;
  readonly hash: string;
  readonly status: 'NEW' | 'RUNNING' | TraceRecord['status'];
  readonly [field: string]: unknown;
}

interface Unended {
  readonly taskId: number;
  readonly record: OpenRecord;
  /** Undefined once it is withdrawn. */
  readonly state?: 'waiting' | 'running';
}

const UNKNOWN_EXIT = 2 ** 31 - 1;
// prettier-ignore
const WHOLE_NUMBERS = [
  'attempt', 'cpus', 'memory', 'disk', 'time', 'duration', 'realtime',
  'peakRss', 'peakVmem', 'rchar', 'wchar', 'readBytes', 'writeBytes',
] as const;
// prettier-ignore
const AS_THEY_ARE = [
  'name', 'process', 'tag', 'queue', 'nativeId', 'hostname', 'workdir', 'errorAction', 'pcpu',
] as const;

export class Tasks {
  readonly #unended = new Map<string, Unended>();
  readonly #withdrawnAt = new Map<string, number>();
  readonly #progress = new Progress();
  #lastId = 0;

  constructor(processes: readonly string[] = []) {
    this.#progress.declare(processes);
  }

  get progress(): Counts & { processes: Counts[] } {
    return this.#progress.snapshot;
  }

  get processNames(): string[] {
    return this.#progress.names;
  }

  advance(record: OpenRecord, state: 'waiting' | 'running', now: number): TowerTask {
    const taskId = this.#remove(record);
    this.#unended.set(record.id, { taskId, record, state });
    this.#progress.count(record, state, 1);
    return state === 'waiting'
      ? taskOf(taskId, 'NEW', record)
      : taskOf(taskId, 'RUNNING', { ...record, start: now });
  }

  end(record: TraceRecord): TowerTask {
    const taskId = this.#remove(record);
    this.#progress.end(record);
    return taskOf(taskId, record.status, record);
  }

  /** Its record may still follow, and the server takes nothing after an ending, so none is sent yet. */
  withdraw(record: OpenRecord, now: number): void {
    if (!this.#unended.has(record.id)) return;
    this.#unended.set(record.id, { taskId: this.#remove(record), record });
    this.#withdrawnAt.set(record.id, now);
  }

  abortWithdrawn(before: number): TowerTask[] {
    return [...this.#withdrawnAt]
      .filter(([, time]) => time < before)
      .map(([id]) => this.#abort(id));
  }

  abortAll(): TowerTask[] {
    return [...this.#unended.keys()].map((id) => this.#abort(id));
  }

  #abort(id: string): TowerTask {
    const { record } = this.#unended.get(id)!;
    this.#progress.end({ process: record.process, status: 'ABORTED' });
    return taskOf(this.#remove(record), 'ABORTED', record);
  }

  /** Takes an attempt out of the state that it was in, and gives its number. */
  #remove({ id }: OpenRecord): number {
    const known = this.#unended.get(id);
    if (!known) return ++this.#lastId;
    if (known.state) this.#progress.count(known.record, known.state, -1);
    this.#unended.delete(id);
    this.#withdrawnAt.delete(id);
    return known.taskId;
  }
}

function taskOf(
  taskId: number,
  status: TowerTask['status'],
  record: OpenRecord & Partial<TraceRecord>,
): TowerTask {
  const { id } = record;
  const amounts = WHOLE_NUMBERS.map((field) => [field, record[field] && Math.round(record[field])]);
  return {
    taskId,
    status,
    hash: `${id.slice(0, 2)}/${id.slice(2)}`,
    ...Object.fromEntries([...amounts, ...AS_THEY_ARE.map((field) => [field, record[field]])]),
    accelerator: record.accelerator ?? null,
    acceleratorType: record.acceleratorType ?? null,
    exit: record.exit ?? UNKNOWN_EXIT,
    submit: dateOf(record.submit),
    start: dateOf(record.start),
    complete: dateOf(record.complete),
    module: [],
  };
}

export function dateOf(time?: number): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}
