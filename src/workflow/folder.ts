// A run folder: the journal, the trace that follows from it, and a folder for each attempt's output.
import {
  closeSync,
  existsSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { privateMode, withExecute } from '../executors/private-files.ts';
import { isFull } from '../executors/workdir.ts';
import { createTraceFormatter } from '../formats/trace.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { maskedFields } from '../model/secrets.ts';
import type { RunStatus } from '../plugin/events.ts';
import type { JournalEntry } from '../history/journal/entries.ts';
import { hasJournal, JOURNAL } from '../history/journal/read.ts';
import { liveDriverOf, Lock } from './lock.ts';
import { MaskFile } from './mask-file.ts';
import { JournalState } from '../history/journal/state.ts';

const RUNS = 'allot-runs';
const TRACE = 'trace.tsv';
const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];
const ROWS_PER_WRITE = 1000;

export class RunFolder {
  readonly dir: string;
  readonly past: JournalState;
  /** Of its files, which hold rows and the output of commands. */
  readonly mode: number;
  /** Once a write has failed nothing more is written, so that at most the last line is torn. */
  error?: AllotError;
  onError?: (error: AllotError) => void;
  readonly #lock: Lock;
  readonly #masks: MaskFile;
  readonly #formatter = createTraceFormatter({ raw: true });
  #files?: { journal: number; trace: number };

  private constructor(dir: string, lock: Lock, past: JournalState) {
    this.dir = resolve(dir);
    this.past = past;
    this.mode = privateMode(dir);
    this.#lock = lock;
    this.#masks = new MaskFile(dir);
  }

  /** Refuses a folder that holds a run, unless that is to be resumed. */
  static check(dir: string, resume: boolean): void {
    if (hasJournal(dir)) {
      if (resume) return;
      const driver = liveDriverOf(dir);
      const fix = driver
        ? `It is being driven by ${driver}`
        : 'Go on with it by --resume, or name another';
      throw invalid(`this folder already holds a run. ${fix}.`, { file: dir });
    }
    if (existsSync(join(dir, TRACE)))
      throw invalid(`this folder has a ${TRACE} of its own. Name another.`, { file: dir });
  }

  /** Takes the folder and reads its journal, which stays as it is until the first `append`. */
  static async open(dir: string, resume: boolean): Promise<RunFolder> {
    let lock: Lock;
    try {
      lock = new Lock(dir);
    } catch (error) {
      throw error instanceof AllotError ? error : unwritable(dir, error);
    }
    try {
      RunFolder.check(dir, resume);
      return new RunFolder(
        dir,
        lock,
        hasJournal(dir) ? await JournalState.read(dir) : new JournalState(),
      );
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** False once another driver has taken the folder over. */
  get isHeld(): boolean {
    return this.#lock.isHeld;
  }

  /** Fires when `allot cancel` asks for that. */
  get cancelled(): AbortSignal {
    return this.#lock.cancelled;
  }

  /** False if it was not written. With `durably`, the entry outlasts a crash of this machine. */
  append(given: JournalEntry, durably = false): boolean {
    if (this.error) return false;
    try {
      if (!this.isHeld)
        throw new AllotError('run-folder', 'another driver has taken this run over.', {
          file: this.dir,
        });
      const { journal, trace } = (this.#files ??= this.#openFiles());
      this.#masks.update();
      const entry = maskedFields(given);
      writeFileSync(journal, `${JSON.stringify(entry)}\n`);
      if (durably) fdatasyncSync(journal);
      if (entry.type === 'record') writeFileSync(trace, this.#formatter.row(entry.record));
      return true;
    } catch (error) {
      this.#fail(error instanceof AllotError ? error : unwritable(this.dir, error));
      return false;
    }
  }

  /** Makes an attempt's folder, and gives its path. A run folder that has been moved is not made anew. */
  makeWorkdir(workdir: string): string {
    const path = join(this.dir, workdir);
    // After a power cut, the journal may have lost an attempt of the same number.
    if (existsSync(path)) rmSync(path, { recursive: true });
    mkdirSync(path, withExecute(this.mode));
    return path;
  }

  /** If an attempt could not start because of this folder, stops all writing and returns true. */
  failFor(error: unknown): boolean {
    const { code = '' } = error as NodeJS.ErrnoException;
    const isOurs = code === 'run-folder' || NO_ROOM.includes(code) || !existsSync(this.dir);
    if (isOurs) this.#fail(unwritable(this.dir, error));
    return isOurs;
  }

  #fail(error: AllotError): void {
    if (this.error) return;
    this.error = error;
    this.onError?.(error);
  }

  /** Notes the trace's size too, by which the next driver knows that the trace is whole. */
  end(status: RunStatus): void {
    const traceBytes = this.#files && fstatSync(this.#files.trace).size;
    this.append({ type: 'end', status, time: Date.now(), traceBytes });
  }

  close(): void {
    for (const file of Object.values(this.#files ?? {})) closeSync(file);
    this.#lock.release();
  }

  #openFiles(): { journal: number; trace: number } {
    mkdirSync(join(this.dir, 'attempts'), { recursive: true, mode: withExecute(this.mode) });
    const journal = openSync(join(this.dir, JOURNAL), 'a', this.mode);
    ftruncateSync(journal, this.past.intactBytes);
    return {
      journal,
      trace: this.#isTraceWhole ? openSync(join(this.dir, TRACE), 'a') : this.#remakeTrace(),
    };
  }

  /** A crash may have come between the journal and the trace, and another release may have other columns. */
  get #isTraceWhole(): boolean {
    const file = join(this.dir, TRACE);
    const { size = -1 } = statSync(file, { throwIfNoEntry: false }) ?? {};
    if (size !== this.past.end?.traceBytes) return false;
    const header = Buffer.from(this.#formatter.header);
    const found = Buffer.alloc(header.length);
    const trace = openSync(file, 'r');
    readSync(trace, found);
    closeSync(trace);
    return found.equals(header);
  }

  #remakeTrace(): number {
    const draft = join(this.dir, `.${TRACE}`);
    const trace = openSync(draft, 'w', this.mode);
    writeFileSync(trace, this.#formatter.header);
    const { records } = this.past;
    for (let at = 0; at < records.length; at += ROWS_PER_WRITE) {
      const rows = records
        .slice(at, at + ROWS_PER_WRITE)
        .map((record) => this.#formatter.row(record));
      writeFileSync(trace, rows.join(''));
    }
    renameSync(draft, join(this.dir, TRACE));
    return trace;
  }
}

function unwritable(dir: string, error: unknown): AllotError {
  const hasNoRoom = NO_ROOM.includes((error as NodeJS.ErrnoException).code ?? '') || isFull(dir);
  const fix = hasNoRoom
    ? 'Its disk or quota is full. Make room, and go on with --resume'
    : existsSync(join(dir, '..'))
      ? 'Mend that, or name another folder'
      : 'If it has been moved, go on with --resume from where it is now';
  const why = error instanceof AllotError ? error.problem : messageOf(error);
  return new AllotError(
    'run-folder',
    `the run folder cannot be written: ${why.replace(/\.$/, '')}. ${fix}.`,
    { file: dir },
  );
}

/** A name is only a hint in the path, so that no name can lead out of the run folder. */
export function workdirFor(number: number, title: string): string {
  const hint = title
    .replace(/[^\w-]+/g, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '');
  return `attempts/${String(number).padStart(4, '0')}-${hint}`;
}

/** `20270105-093000`, in UTC. */
export function timestamp(): string {
  return new Date()
    .toISOString()
    .replace(/[-:]|\..*/g, '')
    .replace('T', '-');
}

/** `allot-runs/20270105-093000-5f3a`: sorted by time, and never the same twice. */
export function newFolderName(): string {
  return join(RUNS, `${timestamp()}-${crypto.randomUUID().slice(0, 4)}`);
}

/** Of the folders that `newFolderName` gave, the one that was driven last. */
export function lastFolder(): string | undefined {
  const folders = (existsSync(RUNS) ? readdirSync(RUNS) : []).map((name) => join(RUNS, name));
  const timeOf = (dir: string): number => statSync(join(dir, JOURNAL)).mtimeMs;
  return folders.filter(hasJournal).sort((a, b) => timeOf(b) - timeOf(a))[0];
}

/** A path as a person would type it from the working directory. */
export function shortestPath(path: string): string {
  const near = relative('.', path) || '.';
  return near.startsWith('..') ? path : near;
}
