// Nextflow's trace file: a header, and a row for each attempt.
import { z } from 'zod';
import { keyed } from '../lib/keyed.ts';
import { DIMENSIONS, FLAT_FIELDS } from '../model/dimensions.ts';
import { invalid } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { orShort, reading } from '../model/schema.ts';
import { suggest } from '../lib/suggest.ts';
import { formatDuration, formatSize } from '../model/units.ts';

type Cell = string | number | undefined;

/** Gives a cell in raw units. `row` counts from 1. */
type Column = readonly [
  get: (record: TraceRecord, row: number) => Cell,
  human?: (raw: number) => string,
];

const list = (items: readonly string[]): Cell => (items.length > 0 ? items.join(',') : undefined);

const DEFAULT_COLUMNS: Record<string, Column> = {
  task_id: [(_, row) => row],
  hash: [({ id }) => `${id.slice(0, 2)}/${id.slice(2)}`],
  native_id: [(record) => record.nativeId],
  process: [(record) => record.process],
  tag: [(record) => record.tag],
  name: [(record) => record.name],
  status: [(record) => record.status],
  exit: [(record) => record.exit],
  attempt: [(record) => record.attempt],
  cause: [(record) => record.cause],
  error_action: [(record) => record.errorAction],
  ...keyed(FLAT_FIELDS, (field): Column => [(record) => record[field], DIMENSIONS[field].format]),
  accelerator: [(record) => record.accelerator],
  accelerator_type: [(record) => record.acceleratorType],
  accelerator_ids: [(record) => list(record.acceleratorIds)],
  queue: [(record) => record.queue],
  submit: [(record) => record.submit, formatDate],
  start: [(record) => record.start, formatDate],
  complete: [(record) => record.complete, formatDate],
  duration: [(record) => record.duration, formatDuration],
  realtime: [(record) => record.realtime, formatDuration],
  '%cpu': [(record) => record.pcpu, (percent) => `${percent.toFixed(1)}%`],
  peak_rss: [(record) => record.peakRss, formatSize],
  peak_vmem: [(record) => record.peakVmem, formatSize],
  rchar: [(record) => record.rchar, formatSize],
  wchar: [(record) => record.wchar, formatSize],
  input_size: [(record) => record.inputSize, formatSize],
  labels: [(record) => list(record.labels)],
  nodes: [(record) => list(record.nodes)],
  hostname: [(record) => record.hostname],
  workdir: [(record) => record.workdir],
  task: [(record) => record.taskId],
};

/** Nextflow's fields that allot has no value for. They are known so that any `trace.fields` works. */
const UNRECORDED =
  'module container script scratch env cpu_model %mem rss vmem syscr syscw vol_ctxt inv_ctxt';

const COLUMNS = new Map<string, Column>([
  ...Object.entries<Column>({
    ...DEFAULT_COLUMNS,
    accelerator_request: [(record) => record.accelerator],
    accelerator_memory: [(record) => record.acceleratorMemory, formatSize],
    read_bytes: [(record) => record.readBytes, formatSize],
    write_bytes: [(record) => record.writeBytes, formatSize],
    cpu_time: [(record) => record.cpuTime, formatDuration],
    signal: [(record) => record.signal],
    message: [(record) => record.message],
    error_reason: [(record) => record.errorReason],
    error_plugin: [(record) => record.errorPlugin],
    priority: [(record) => record.priority],
    account: [(record) => record.account],
    annotations: [({ annotations }) => annotations && JSON.stringify(annotations)],
    declared: [({ declared }) => declared && JSON.stringify(declared)],
    reasons: [({ reasons }) => (reasons.length > 0 ? JSON.stringify(reasons) : undefined)],
  }),
  ...UNRECORDED.split(' ').map((field): [string, Column] => [field, [() => undefined]]),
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
  const { fields = Object.keys(DEFAULT_COLUMNS), raw = false, sep = '\t' } = options;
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
