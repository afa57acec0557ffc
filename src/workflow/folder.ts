// A run folder: the journal, the trace that follows from it, and a folder for each attempt's output.
import { closeSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createTraceFormatter } from '../formats/trace.ts';
import type { Run, RunStatus } from '../host/events.ts';
import type { Attempt } from '../model/attempt.ts';
import { invalid, messageOf } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { titleOf } from '../model/task.ts';
import type { TaskStatus } from './result.ts';

export const JOURNAL_VERSION = 1;

/** A line of `journal.jsonl`. docs/run-folder.md describes them. */
export type JournalEntry =
  | ({ type: 'run'; version: number } & Run)
  | { type: 'start'; id: string; taskId: string; workdir: string; pid: number; time: number }
  | { type: 'record'; record: TraceRecord }
  | { type: 'task'; taskId: string; status: TaskStatus; reason?: string }
  | { type: 'end'; status: RunStatus; time: number };

const JOURNAL = 'journal.jsonl';
const TRACE = 'trace.tsv';
const OWNER_ONLY = 0o600;

export class RunFolder {
  readonly dir: string;
  readonly #journal: number;
  readonly #trace: number;
  readonly #formatter = createTraceFormatter({ raw: true });
  #attempts = 0;

  /** For asking before any plugin is set up, since one may start to export. */
  static refuseUsed(dir: string): void {
    if ([JOURNAL, TRACE].some((file) => existsSync(join(dir, file)))) {
      throw invalid('this folder already holds a run. Name another.', { file: dir });
    }
  }

  constructor(dir: string) {
    this.dir = resolve(dir);
    try {
      mkdirSync(dir, { recursive: true });
      this.#journal = openSync(join(dir, JOURNAL), 'ax', OWNER_ONLY);
      this.#trace = openSync(join(dir, TRACE), 'ax');
      writeFileSync(this.#trace, this.#formatter.header);
    } catch (error) {
      throw invalid(`cannot be a run folder: ${messageOf(error)}. Name another.`, { file: dir });
    }
  }

  append(entry: JournalEntry): void {
    writeFileSync(this.#journal, `${JSON.stringify(entry)}\n`);
    if (entry.type === 'record') writeFileSync(this.#trace, this.#formatter.row(entry.record));
  }

  /** A name is only a hint in the path, so that no name can lead out of the run folder. */
  newWorkdir({ task }: Attempt): string {
    const hint = titleOf(task)
      .replace(/[^\w-]+/g, '-')
      .slice(0, 60)
      .replace(/^-|-$/g, '');
    return join(this.dir, 'attempts', `${String(++this.#attempts).padStart(4, '0')}-${hint}`);
  }

  close(): void {
    closeSync(this.#journal);
    closeSync(this.#trace);
  }
}

/** `allot-runs/20270105-093000-5f3a`: sorted by time, and never the same twice. */
export function newFolderName(): string {
  const time = new Date()
    .toISOString()
    .replace(/[-:]|\..*/g, '')
    .replace('T', '-');
  return join('allot-runs', `${time}-${crypto.randomUUID().slice(0, 4)}`);
}
