// Reads a Nextflow trace, or one of allot's, as people really have them.
import { invalid } from '../../model/errors.ts';
import { UnitDoubts } from './doubts.ts';
import { Fault, type FileSource, type Sink } from '../source.ts';
import { type Sheet, sheetAt } from './sheet.ts';
import { checkRowLength, eachLine, MOST_LINES_ABOVE_HEADER } from './text.ts';

const ALL_FIELDS =
  "trace.fields = 'task_id,hash,process,tag,name,status,exit,attempt,cpus,memory,time,submit,start,complete,duration,realtime,%cpu,peak_rss,rchar,wchar'";

export const table: FileSource = {
  unit: 'line',
  names: /^(execution_|pipeline_)?trace([-_.].*)?\.(txt|tsv|csv)(\.\d+)?(\.gz)?$/,
  toMeasure: `Nextflow measures them on Linux, given ps and ${ALL_FIELDS}.`,
  toRecordRequests: `To record requests, add cpus,memory,time to Nextflow's trace.fields.\n  ${ALL_FIELDS}`,
  recognizes: () => true,
  read,
};

/** Whole records in JSON Lines, as allot writes them for the run of an engine. */
export const ownRecords: FileSource = {
  unit: 'line',
  searched: 'own',
  recognizes: (start) => /^\{(?=.*"id": ?")(?=.*"taskId": ?")(?=.*"process": ?")/.test(start),
  read,
};

async function read(chunks: AsyncIterable<string>, sink: Sink): Promise<void> {
  const rows = new Rows(sink);
  rows.finish(await eachLine(chunks, sink.file, (line, number) => rows.take(line, number)));
}

function digitsAtEnd(row: string): number | undefined {
  return /[\t,;|]([1-9]\d*)$/.exec(row.slice(-20))?.[1]!.length;
}

/** Gathers lines into rows, since a script in a cell spans several. */
class Rows {
  readonly #sink: Sink;
  readonly #doubts = new UnitDoubts();
  #sheet?: Sheet;
  #headerLine = 0;
  #isEmpty = true;
  /** The row in hand, which the next line may carry on, and its line. */
  #text = '';
  #line = 0;
  /** Whether the last column holds sizes with units, so that a bare number there is cut short. */
  #endsInUnit = false;
  /** The fewest digits that a row has ended in, zeros aside. A last row with far fewer is cut short. */
  #fewestDigits = Infinity;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  take(line: string, number: number): void {
    if (!this.#sheet) {
      this.#isEmpty &&= line.trim() === '';
      this.#sheet = sheetAt(line, this.#doubts);
      if (!this.#sheet && number > MOST_LINES_ABOVE_HEADER) throw this.#noHeader();
      if (!this.#sheet) return;
      this.#headerLine = number;
    } else if (this.#line > this.#headerLine && this.#sheet.continues(line)) {
      this.#text += `\n${line}`;
      return checkRowLength(this.#text.length, this.#sink.file);
    }
    const row = this.#sheet.read(this.#text);
    if (row) this.#sink.add(row, this.#line);
    this.#endsInUnit ||= /\d [KMGT]?B$/.test(this.#text.slice(-4));
    this.#fewestDigits = Math.min(this.#fewestDigits, digitsAtEnd(this.#text) ?? Infinity);
    [this.#text, this.#line] = [line, number];
  }

  /** `rest` is what followed the last line break. */
  finish(rest: string): void {
    if (!this.#sheet) throw this.#noHeader();
    const last = this.#sheet.read(this.#text);
    const lacksUnit = this.#endsInUnit && /[\t,;|](?!0$)\d[\d.]* ?$/.test(rest);
    const lacksDigits =
      this.#fewestDigits < Infinity && digitsAtEnd(rest)! < this.#fewestDigits - 2;
    const isCut = rest !== '' && (last instanceof Fault || lacksUnit || lacksDigits);
    const row = isCut ? new Fault('it is cut short') : last;
    if (row) this.#sink.add(row, this.#line);
    this.#doubts.settle(this.#sink);
  }

  #noHeader(): Error {
    const problem = this.#isEmpty
      ? 'this is empty.'
      : "this is not a trace: it has no header with a name or process column, between tabs, commas or semicolons. Nor is it Nextflow's execution report, Seqera's task list or the output of sacct -P.";
    return invalid(problem, { file: this.#sink.file });
  }
}
