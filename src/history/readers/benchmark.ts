// Reads one of Snakemake's benchmark files: a table or JSON Lines, plain or extended.
import { defined, parsedJson } from '../../lib/plain.ts';
import { isMap } from '../../model/schema.ts';
import { MB, MINUTE, SECOND } from '../../model/units.ts';
import { layoutOf } from '../../formats/separated.ts';
import { columnsOf, keyOf, type TraceRow } from './columns.ts';
import { Fault, type FileSource } from '../source.ts';
import { splitter } from './sheet.ts';
import { checkRowLength, eachLine } from './text.ts';

/** Both headings are on one line, in a header and in a row of JSON alike. */
const HEADINGS = /^(?=.*\bmax[_ ]?rss\b)(.*[\t,;|"])? *h:m:s *([\t,;|"]|$)/i;

/**
 * The field of each measurement, and its unit in bytes or milliseconds. Snakemake's MB is 2²⁰ bytes.
 * `max_pss` replaces `max_rss`, which counts a shared page once for each process. It is 0 off Linux.
 */
const MEASURES = [
  ['s', 'realtime', SECOND],
  ['max_rss', 'peakRss', MB],
  ['max_pss', 'peakRss', MB],
  ['max_vms', 'peakVmem', MB],
  ['io_in', 'readBytes', MB],
  ['io_out', 'writeBytes', MB],
  ['mean_load', 'pcpu', 1],
  ['cpu_time', 'cpuTime', SECOND],
  ['threads', 'cpus', 1],
] as const;

const MOST_LINES_OF_ROW = 200;
const UNKNOWN = /^(-|N\/?A|None|null|)$/i;
/** It reads a bare number, with a decimal point or comma. */
const [NUMBER] = columnsOf(['cpus']);

/** A plain file names no rule, so whoever has its path names its rows. */
export const benchmark: FileSource = {
  unit: 'line',
  searched: 'other',
  adviceFormat: 'snakemake',
  toMeasure: 'Snakemake measures nothing of a job that ends within a moment.',
  toAdviseFully: 'Run Snakemake with --benchmark-extended.',
  recognizes: (start) => start.split(/[\r\n]/, 100).some((line) => HEADINGS.test(line)),
  async read(chunks, sink) {
    let header: { keys: string[]; split: (text: string) => string[] } | undefined;
    /** A row that is short so far. A param whose value prints on several lines breaks its row. */
    let open: { text: string; line: number } | undefined;
    const add = (cells: Map<string, string>, line: number): void => sink.add(rowOf(cells), line);
    const dropOpen = (): void => {
      if (open) sink.add(new Fault('it has fewer cells than the header'), open.line);
      open = undefined;
    };

    await eachLine(chunks, sink.file, (text, line) => {
      if (!header && text.startsWith('{')) {
        const object = parsedJson(text);
        if (!isMap(object)) return sink.add(new Fault('it is not a JSON object'), line);
        const cellOf = (value: unknown): string =>
          typeof value === 'string' ? value : JSON.stringify(value);
        return add(new Map(Object.entries(object).map(([k, v]) => [keyOf(k), cellOf(v)])), line);
      }
      if (HEADINGS.test(text)) {
        const { separator } = layoutOf(text);
        const split = splitter(separator, text.includes(`${separator} `));
        header = { keys: split(text.trimEnd()).map(keyOf), split };
        return dropOpen();
      }
      if (!header || /^[\s",;|]*$/.test(text)) return;
      const { keys, split } = header;
      const startsRow = /^(\d+ days?, )?\d+:\d\d:\d\d/.test(
        split(text)[keys.indexOf('h:m:s')] ?? '',
      );
      if (startsRow || line - (open?.line ?? line) >= MOST_LINES_OF_ROW) dropOpen();
      open = open ? { ...open, text: `${open.text}\n${text}` } : { text, line };
      checkRowLength(open.text.length, sink.file);
      const cells = split(open.text);
      if (cells.length <= keys.findLastIndex(Boolean)) return;
      if (cells.slice(keys.length).some((cell) => cell.trim()))
        sink.add(new Fault('it has more cells than the header'), open.line);
      else add(new Map(keys.map((key, at) => [key, cells[at] ?? ''])), open.line);
      open = undefined;
    });
    dropOpen();
  },
};

function rowOf(cells: ReadonlyMap<string, string>): TraceRow | Fault {
  const cellOf = (heading: string): string => cells.get(keyOf(heading))?.trim() ?? '';
  const row: TraceRow = {};
  for (const [heading, field, unit] of MEASURES) {
    const cell = cellOf(heading);
    if (UNKNOWN.test(cell)) continue;
    const value = NUMBER!.read(cell) as number | undefined;
    if (value === undefined) return new Fault(`${heading} is not a number`, cell);
    if (value === 0 && row[field] !== undefined) continue;
    row[field] = unit === 1 ? value : Math.round(value * unit);
  }
  if (row.realtime === undefined) return new Fault('it has no run time in s');
  // `mean_load` misses what each process used before its first sample, which `cpu_time` has.
  // But that of a `run:` block includes Snakemake's own start, which would swamp a short job.
  if (row.cpuTime && row.realtime >= MINUTE)
    row.pcpu = Math.max(row.pcpu ?? 0, Math.round((100 * row.cpuTime) / row.realtime));
  const rule = cellOf('rule_name');
  if (UNKNOWN.test(rule)) return { ...row, process: UNNAMED };

  // These are dictionaries, as Python prints them or as JSON.
  const wildcards = cellOf('wildcards').matchAll(/['"](\w+)['"]: ?(['"])(.*?)\2(?=[,}])/g);
  const sizes = [...cellOf('input_size_mb').matchAll(/['"]: ?(\d[\d.e+-]*)(?=[,}])/g)];
  return defined({
    ...row,
    ...requestIn(cellOf('resources')),
    process: rule,
    tag: Array.from(wildcards, ([, name, , value]) => `${name}=${value}`).join(', ') || undefined,
    inputSize: Math.round(MB * sizes.reduce((sum, [, size]) => sum + Number(size), 0)) || undefined,
  });
}

/** The `process` of a row that names no rule. No rule can have this name. */
export const UNNAMED = 'unnamed rule';

/** From a job's resources, as a benchmark file or Snakemake's log lists them. */
export function requestIn(
  resources: string,
): Pick<TraceRow, 'memory' | 'disk' | 'time' | 'accelerator'> {
  const amountOf = (name: string, unit: number): number | undefined => {
    const [, amount] =
      new RegExp(`(?:^|[ '"])${name}(?:['"]: ?['"]?|=)(\\d+)(?=['",}]|$)`).exec(resources) ?? [];
    return Number(amount) * unit || undefined;
  };
  return defined({
    memory: amountOf('mem_mb', MB),
    disk: amountOf('disk_mb', MB),
    time: amountOf('runtime', MINUTE),
    accelerator: amountOf('gpu', 1),
  });
}
