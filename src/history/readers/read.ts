// Reads a history of any kind into the same records. docs/reference/histories.md has the rules.
import { counted } from '../../lib/counted.ts';
import { invalid } from '../../model/errors.ts';
import type { ReadOptions } from '../../formats/document.ts';
import type { RecordedRun } from '../journal/run.ts';
import { Fault, type FolderSource, type Sink, type Warn } from '../source.ts';
import { FILE_SOURCES } from '../sources.ts';
import type { JobLog, Skipped, Trace, Traits } from '../trace.ts';
import type { TraceRow } from './columns.ts';
import { type DraftRecord, recordOf, submitOf, tasksOf } from './records.ts';

/** How much of a text the readers judge by. */
const START_LENGTH = 64 * 1024;

/** Reads a history from its text, in chunks of any size. It throws if no row can be read. */
export async function readTrace(
  chunks: AsyncIterable<string> | Iterable<string>,
  { file, warn = () => {} }: ReadOptions & { readonly warn?: Warn } = {},
): Promise<Trace> {
  const rest = checked(chunks, file);
  try {
    let start = '';
    while (start.length < START_LENGTH) {
      const { done, value } = await rest.next();
      if (done) break;
      start += value;
    }
    start = start.replace(/^\uFEFF/, '');
    const source = FILE_SOURCES.find((one) => one.recognizes(start.slice(0, START_LENGTH)))!;
    const collector = new Collector(source, warn, file);
    await source.read(joined(start, rest), collector);
    return collector.finish();
  } finally {
    await rest.return();
  }
}

/** Reads a folder of allot's own. Only a run may have no records. */
export async function readStore(source: FolderSource, dir: string, warn: Warn): Promise<Trace> {
  const { records, run } = await source.read(dir, warn);
  const collector = new Collector(source, warn, dir);
  records.forEach((record, i) => collector.add(record, i + 1));
  return collector.finish(run);
}

async function* checked(
  chunks: AsyncIterable<string> | Iterable<string>,
  file?: string,
): AsyncGenerator<string, void> {
  for await (const chunk of chunks) {
    if (chunk.includes('\0'))
      throw invalid('this is not UTF-8 text. Unpack it, or save it as UTF-8.', { file });
    yield chunk;
  }
}

async function* joined(start: string, rest: AsyncIterable<string>): AsyncIterable<string> {
  yield start;
  yield* rest;
}

/** `3 rows, first at line 7: memory is not a size ("4 GiG")`. */
export function describeSkipped({ reason, rows, line, example, unit }: Skipped): string {
  const cell = example === undefined ? '' : ` (${JSON.stringify(example)})`;
  const place = `${rows > 1 ? 'first ' : ''}at ${unit ?? 'line'} ${line}`;
  return `${counted(rows, 'row')}, ${place}: ${reason}${cell}`;
}

class Collector implements Sink {
  readonly file?: string;
  readonly warn: Warn;
  readonly #source: Traits & { unit?: 'line' | 'task' };
  readonly #records: DraftRecord[] = [];
  readonly #running: DraftRecord[] = [];
  readonly #skipped = new Map<string, Skipped>();
  readonly #notes: string[] = [];
  #timed = false;
  #jobLog?: JobLog;

  constructor(source: Traits, warn: Warn, file?: string) {
    this.warn = warn;
    this.#source = source;
    this.file = file;
  }

  add(row: TraceRow | Fault, position: number): void {
    if (row instanceof Fault) return this.#skip(row, position);
    if (!row.process && !row.name) return this.#skip(new Fault('it has no name'), position);

    const submit = submitOf(row);
    this.#timed ||= submit !== undefined;
    this.#records.push(recordOf(row, position, submit ?? this.#records.at(-1)?.complete ?? 0));
  }

  addRunning(row: TraceRow, position: number): void {
    this.#running.push(recordOf(row, position, submitOf(row) ?? 0));
  }

  note(text: string): void {
    this.#notes.push(text);
  }

  describe(log: JobLog): void {
    this.#jobLog = log;
  }

  finish(run?: RecordedRun): Trace {
    const [file, source, timed] = [this.file, this.#source, this.#timed || !!run];
    const [records, notes, skipped] = [this.#records, this.#notes, [...this.#skipped.values()]];
    const [jobLog, running, tasks] = [this.#jobLog, this.#running, tasksOf(records)];
    const runs = run && [run];
    if (records.length > 0 || run)
      return { file, source, runs, jobLog, records, tasks, running, skipped, notes, timed };

    const why = skipped.slice(0, 3).map(describeSkipped).join('; ');
    if (why) throw invalid(`no row can be read. ${why}.`, { file });
    const hasHeader = source.unit === 'line' && notes.length === 0;
    const problem = hasHeader ? 'this trace has a header but no rows.' : 'this has no tasks.';
    throw invalid([problem, ...notes].join(' '), { file });
  }

  #skip({ reason, example }: Fault, line: number): void {
    const unit = this.#source.unit === 'task' ? 'task' : undefined;
    const first = this.#skipped.get(reason) ?? { reason, rows: 0, line, example, unit };
    this.#skipped.set(reason, { ...first, rows: first.rows + 1 });
  }
}
