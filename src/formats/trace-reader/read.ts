// Reads a Nextflow trace, or one of allot's, as people really have them. docs/traces.md has the rules.
import { counted } from '../../lib/counted.ts';
import { invalid } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { ReadOptions } from '../document.ts';
import type { TraceRow } from './columns.ts';
import { type DraftRecord, type RecordedTask, recordOf, submitOf, tasksOf } from './records.ts';
import { Fault, type Sheet, sheetAt } from './sheet.ts';

/** Rows that could not be read, for one reason. */
export interface Skipped {
  readonly reason: string;
  readonly rows: number;
  /** The first of them, and its cell at fault. */
  readonly line: number;
  readonly example?: string;
}

/** A recorded run. */
export interface Trace {
  /** The name to give in errors. */
  readonly file?: string;
  /** In the order of the file. A cached row is a completed one. */
  readonly records: readonly TraceRecord[];
  /** The same records, with retries grouped, in order of submission. */
  readonly tasks: readonly RecordedTask[];
  readonly skipped: readonly Skipped[];
  /** False if no row has a date. Each is then taken to begin when the one above it ends. */
  readonly timed: boolean;
}

const MOST_LINES_ABOVE_HEADER = 100;

/** Reads a trace from its text, in chunks of any size. It throws if no row can be read. */
export async function readTrace(
  chunks: AsyncIterable<string> | Iterable<string>,
  { file }: ReadOptions = {},
): Promise<Trace> {
  const reader = new Reader(file);
  let rest = '';
  for await (const chunk of chunks) {
    if (chunk.includes('\0'))
      throw invalid('this is not UTF-8 text. Unpack it, or save it as UTF-8.', { file });
    // A carriage return at the very end may be half of a line break.
    const lines = (rest + chunk).split(/\r\n|\r(?!$)|\n/);
    rest = lines.pop()!;
    for (const line of lines) reader.take(line);
    reader.checkLength(rest);
  }
  return reader.finish(rest);
}

/** `3 rows, first at line 7: memory is not a size ("4 GiG")`. */
export function describeSkipped({ reason, rows, line, example }: Skipped): string {
  const cell = example === undefined ? '' : ` (${JSON.stringify(example)})`;
  return `${counted(rows, 'row')}, ${rows > 1 ? 'first ' : ''}at line ${line}: ${reason}${cell}`;
}

/** Refuses a trace of more lines than the limit, which leaves one for the header. */
export function checkLines(lines: number, file?: string): void {
  if (lines > LIMITS.traceRows + 1)
    throw invalid(`this has over ${LIMITS.traceRows.toLocaleString('en')} lines. Split it.`, {
      file,
    });
}

function digitsAtEnd(row: string): number | undefined {
  return /[\t,;|]([1-9]\d*)$/.exec(row.slice(-20))?.[1]!.length;
}

class Reader {
  readonly #file?: string;
  readonly #records: DraftRecord[] = [];
  readonly #skipped = new Map<string, Skipped>();
  #sheet?: Sheet;
  #lines = 0;
  #headerLine = 0;
  #timed = false;
  #isEmpty = true;
  /** The row in hand, which the next line may carry on, and its line. */
  #text = '';
  #line = 0;
  /** Whether the last column holds sizes with units, so that a bare number there is cut short. */
  #endsInUnit = false;
  /** The fewest digits that a row has ended in, zeros aside. A last row with far fewer is cut short. */
  #fewestDigits = Infinity;

  constructor(file?: string) {
    this.#file = file;
  }

  take(given: string): void {
    const line = given.startsWith('\uFEFF') ? given.slice(1) : given;
    checkLines(++this.#lines, this.#file);
    this.checkLength(line);
    if (!this.#sheet) {
      this.#isEmpty &&= line.trim() === '';
      this.#sheet = sheetAt(line);
      if (!this.#sheet && this.#lines > MOST_LINES_ABOVE_HEADER) throw this.#noHeader();
      if (!this.#sheet) return;
      this.#headerLine = this.#lines;
    } else if (this.#line > this.#headerLine && this.#sheet.continues(line)) {
      this.#text += `\n${line}`;
      return this.checkLength(this.#text);
    }
    this.#add(this.#sheet.read(this.#text));
    this.#endsInUnit ||= /\d [KMGT]?B$/.test(this.#text.slice(-4));
    this.#fewestDigits = Math.min(this.#fewestDigits, digitsAtEnd(this.#text) ?? Infinity);
    [this.#text, this.#line] = [line, this.#lines];
  }

  checkLength(text: string): void {
    if (text.length > LIMITS.traceRowLength)
      throw invalid('a row is over 1 MB, so this is no trace.', { file: this.#file });
  }

  finish(rest: string): Trace {
    if (rest !== '') this.take(rest.replace(/\r$/, ''));
    if (!this.#sheet) throw this.#noHeader();
    const last = this.#sheet.read(this.#text);
    const lacksUnit = this.#endsInUnit && /[\t,;|](?!0$)\d[\d.]* ?$/.test(rest);
    const lacksDigits =
      this.#fewestDigits < Infinity && digitsAtEnd(rest)! < this.#fewestDigits - 2;
    const isCut = rest !== '' && (last instanceof Fault || lacksUnit || lacksDigits);
    this.#add(isCut ? new Fault('it is cut short') : last);

    const records = this.#records;
    const skipped = [...this.#skipped.values()];
    if (records.length === 0) {
      const why = skipped.slice(0, 3).map(describeSkipped).join('; ');
      throw invalid(why ? `no row can be read. ${why}.` : 'this trace has a header but no rows.', {
        file: this.#file,
      });
    }
    return { file: this.#file, records, tasks: tasksOf(records), skipped, timed: this.#timed };
  }

  #add(row: TraceRow | Fault | undefined): void {
    if (!row) return;
    if (row instanceof Fault) return this.#skip(row);
    if (!row.process && !row.name) return this.#skip(new Fault('it has no name'));

    const submit = submitOf(row);
    this.#timed ||= submit !== undefined;
    this.#records.push(recordOf(row, this.#line, submit ?? this.#records.at(-1)?.complete ?? 0));
  }

  #skip({ reason, example }: Fault): void {
    const first = this.#skipped.get(reason) ?? { reason, rows: 0, line: this.#line, example };
    this.#skipped.set(reason, { ...first, rows: first.rows + 1 });
  }

  #noHeader(): Error {
    const problem = this.#isEmpty
      ? 'this is empty.'
      : 'this is not a trace: it has no header with a name or process column, between tabs, commas or semicolons.';
    return invalid(problem, { file: this.#file });
  }
}
