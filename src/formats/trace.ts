// Nextflow's trace file: tab-separated, a header, and a row for each attempt.
import type { TraceRecord } from '../model/record.ts';
import { formatDuration, formatSize } from '../model/units.ts';

type Cell = string | number | undefined;

/** Gives a cell in raw units. `row` counts from 1. */
type Column = readonly [
  get: (record: TraceRecord, row: number) => Cell,
  human?: (raw: number) => string,
];

const list = (items: readonly string[]): Cell => (items.length > 0 ? items.join(',') : undefined);

const COLUMNS = {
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
  cpus: [(record) => record.cpus],
  memory: [(record) => record.memory, formatSize],
  disk: [(record) => record.disk, formatSize],
  time: [(record) => record.time, formatDuration],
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
} satisfies Record<string, Column>;

/** Turns records into the lines of one trace file. Each line ends with a newline. */
export interface TraceFormatter {
  readonly header: string;
  row(record: TraceRecord): string;
}

/** With `raw`, sizes are bytes, durations are milliseconds and dates are milliseconds since 1970. */
export function createTraceFormatter({ raw = false }: { raw?: boolean } = {}): TraceFormatter {
  const columns: readonly Column[] = Object.values(COLUMNS);
  let rows = 0;
  return {
    header: `${Object.keys(COLUMNS).join('\t')}\n`,
    row(record) {
      rows++;
      const cells = columns.map(([get, human]) => {
        const cell = get(record, rows);
        if (typeof cell !== 'number') return cell === undefined ? '-' : escapeText(cell);
        return human && !raw ? human(cell) : String(cell);
      });
      return `${cells.join('\t')}\n`;
    },
  };
}

const ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** A backslash keeps text on its row and in its cell, and out of a spreadsheet's formulas. */
function escapeText(text: string): string {
  return text.replace(/^[=+\-@"]|[\\\t\n\r]/g, (char) => ESCAPES[char] ?? `\\${char}`);
}

function formatDate(time: number): string {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return local.toISOString().replace('T', ' ').replace('Z', '');
}
