// Nextflow's trace file: a header, and a row for each attempt.
import { z } from 'zod';
import { DIMENSIONS, FLAT_FIELDS } from '../model/dimensions.ts';
import { invalid } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { orShort, reading } from '../model/schema.ts';
import { suggest } from '../lib/suggest.ts';
import { formatDuration, formatSize } from '../model/units.ts';

type Cell = string | number | undefined;

/** `get` gives a cell in raw units, and its `row` counts from 1. */
type Column = readonly [
  get: (record: TraceRecord, row: number) => Cell,
  human?: (raw: number) => string,
];

const DEFAULT_FIELDS =
  `task_id hash native_id process tag name status exit attempt cause error_action
  ${FLAT_FIELDS.join(' ')} accelerator accelerator_type accelerator_ids queue submit start complete duration
  realtime %cpu peak_rss peak_vmem rchar wchar input_size labels nodes hostname workdir task`.split(
    /\s+/,
  );

/** Columns that show the record's field of the same name, in camelCase. */
function named(headings: string, human?: Column[1]): [string, Column][] {
  return headings.split(' ').map((heading) => {
    const field = heading.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
    return [heading, [(record) => cellOf(record[field as keyof TraceRecord]), human]];
  });
}

/** A list of words has commas between them, and any other list or map is JSON. */
function cellOf(value: TraceRecord[keyof TraceRecord]): Cell {
  if (typeof value === 'boolean') return String(value);
  if (typeof value !== 'object') return value;
  const isWords = Array.isArray(value) && typeof value[0] !== 'object';
  return isWords ? (value.length > 0 ? value.join(',') : undefined) : JSON.stringify(value);
}

const COLUMNS = new Map<string, Column>([
  ['task_id', [(_, row) => row]],
  ['hash', [({ id }) => `${id.slice(0, 2)}/${id.slice(2)}`]],
  ['task', [({ taskId }) => taskId]],
  ['%cpu', [({ pcpu }) => pcpu, (percent) => `${percent.toFixed(1)}%`]],
  ['accelerator_request', [({ accelerator }) => accelerator]],
  ['container', [({ image }) => image]],
  ...FLAT_FIELDS.flatMap((field) => named(field, DIMENSIONS[field].format)),
  ...named('process tag name labels variant attempt account annotations priority declared reasons'),
  ...named('status exit signal cause message error_action error_reason error_plugin'),
  ...named('accelerator accelerator_type accelerator_ids queue nodes hostname native_id workdir'),
  ...named('reads_cpus'),
  ...named('submit start complete', formatDate),
  ...named('duration realtime cpu_time', formatDuration),
  ...named('peak_rss peak_vmem input_size accelerator_memory', formatSize),
  ...named('rchar wchar read_bytes write_bytes', formatSize),
  // Nextflow's fields that allot has no value for. They are known so that any `trace.fields` works.
  ...named('module script scratch env cpu_model %mem rss vmem'),
  ...named('syscr syscw vol_ctxt inv_ctxt'),
]);

function columnOf(field: string): Column {
  const column = COLUMNS.get(field);
  if (!column) throw invalid(`there is no field "${field}". ${suggest(field, COLUMNS.keys())}`);
  return column;
}

/** The schema of a choice of trace fields, for a plugin's options: a list, or names between commas. */
export const traceFields = orShort<string, z.ZodType<string[], readonly string[]>>(
  z.array(z.string().transform(reading((field) => (columnOf(field), field)))).min(1),
  { type: 'string' },
  (given) => (typeof given === 'string' ? (given.match(/[^\s,]+/g) ?? []) : given),
);

/** Turns records into the lines of one trace file. Each line ends with a newline. */
export interface TraceFormatter {
  readonly header: string;
  row(record: TraceRecord): string;
}

interface TraceFormat {
  readonly fields?: readonly string[];
  /** Sizes are bytes, durations are milliseconds and dates are milliseconds since 1970. */
  readonly raw?: boolean;
  /** The default is a tab. */
  readonly sep?: string;
  /** `jsonl` is always raw and has no header. Without `fields`, a line is the whole record. */
  readonly format?: 'table' | 'jsonl';
  /** How many rows the file has already, from which `task_id` counts on. */
  readonly rowsBefore?: number;
}

/** The formatter of the `trace-file` plugin, and of a run folder's `trace.tsv`. */
export function createTraceFormatter(options: TraceFormat = {}): TraceFormatter {
  const { fields = DEFAULT_FIELDS, raw = false, sep = '\t' } = options;
  const columns = fields.map(columnOf);
  let rows = options.rowsBefore ?? 0;

  if (options.format === 'jsonl') {
    const chosen = (record: TraceRecord, row: number): object =>
      Object.fromEntries(columns.map(([get], i) => [fields[i], get(record, row) ?? null]));
    return {
      header: '',
      row: (record) => `${JSON.stringify(options.fields ? chosen(record, ++rows) : record)}\n`,
    };
  }

  const line = (cells: readonly string[]): string =>
    `${(sep === '\t' ? cells : cells.map((cell) => quoted(cell, sep))).join(sep)}\n`;
  return {
    header: line(fields),
    row(record) {
      rows++;
      return line(
        columns.map(([get, human]) => {
          const cell = get(record, rows);
          if (typeof cell !== 'number') return cell === undefined ? '-' : escapeText(cell);
          return human && !raw ? human(cell) : String(cell);
        }),
      );
    },
  };
}

/** As in CSV, which is how a spreadsheet reads any separator but a tab. */
function quoted(cell: string, sep: string): string {
  return cell.includes(sep) || cell.includes('"') ? `"${cell.replaceAll('"', '""')}"` : cell;
}

const ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** A backslash keeps text on its row and in its cell. */
export function withinCell(text: string): string {
  return text.replace(/[\\\t\n\r]/g, (char) => ESCAPES[char] ?? `\\${char}`);
}

/** And out of a spreadsheet's formulas. */
function escapeText(text: string): string {
  return withinCell(text).replace(/^[=+\-@"]/, '\\$&');
}

function formatDate(time: number): string {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return local.toISOString().replace('T', ' ').replace('Z', '');
}
