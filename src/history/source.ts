// What one kind of history must tell of itself, and how it is read. `sources.ts` lists the kinds.
import type { RecordedRun } from './journal/run.ts';
import type { TraceRow } from './readers/columns.ts';
import type { JobLog, Traits } from './trace.ts';

export type Warn = (message: string) => void;

/** Why a row cannot be used, in words that fit every row with the same fault. */
export class Fault {
  readonly reason: string;
  /** The cell at fault. */
  readonly example?: string;

  constructor(reason: string, example?: string) {
    this.reason = reason;
    this.example = example?.slice(0, 40);
  }
}

/** Takes what a reader finds in one file. */
export interface Sink {
  /** The name to give in errors. */
  readonly file?: string;
  /** Takes one attempt, or counts a row that cannot be used. `position` counts from 1. */
  add(row: TraceRow | Fault, position: number): void;
  /** Takes a run of a job that has not ended. */
  addRunning(row: TraceRow, position: number): void;
  /** Tells the user what was left out or assumed, in whole sentences. */
  note(text: string): void;
  /** Says that the rows are a cluster's jobs, with the times at which they arrived. */
  describe(log: JobLog): void;
  /** Tells the user why the figures may be wrong. The text follows the file's name. */
  warn(text: string): void;
}

/** A kind of history that is the text of one file. */
export interface FileSource extends Traits {
  /** What a position counts. */
  readonly unit: 'line' | 'task';
  /** What its files are called, where a folder that holds them stands for them. */
  readonly names?: RegExp;
  /** Set if its files may have any name and depth. A search gives allot's `own` only if it finds no `other`. */
  readonly searched?: 'own' | 'other';
  /** Judges by the start of the text, which may end in the middle of a row. */
  recognizes(start: string): boolean;
  /** It throws an `AllotError` if the text as a whole cannot be read. */
  read(chunks: AsyncIterable<string>, sink: Sink): Promise<void>;
}

/** A kind of history that is a folder of allot's own. */
export interface FolderSource extends Traits {
  /** What its files are called. Any one of them marks a folder as such a store. */
  readonly marks: RegExp;
  /** Whether all else in the folder belongs to the store too, and so is not searched. */
  readonly ownsFolder: boolean;
  read(dir: string, warn: Warn): Promise<Stored> | Stored;
}

/** What a folder holds. */
interface Stored {
  readonly records: readonly TraceRow[];
  readonly run?: RecordedRun;
}

export type Source = FileSource | FolderSource;
