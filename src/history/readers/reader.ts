// What a reader of one kind of history is given, and what it must do.
import type { TraceRow } from './columns.ts';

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
  /** Tells the user what was left out or assumed, in whole sentences. */
  note(text: string): void;
  /** Tells the user why the figures may be wrong. The text follows the file's name. */
  warn(text: string): void;
}

/** One kind of history. A new one is a file with one of these, and a row in `read.ts`. */
export interface Reader {
  readonly source: 'trace' | 'nextflow-report' | 'seqera' | 'sacct' | 'snakemake';
  /** What a position counts. */
  readonly unit: 'line' | 'task';
  /** Judges by the start of the text, which may end in the middle of a row. */
  recognizes(start: string): boolean;
  /** It throws an `AllotError` if the text as a whole cannot be read. */
  read(chunks: AsyncIterable<string>, sink: Sink): Promise<void>;
}
