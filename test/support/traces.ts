import { GB } from 'allot';
import { readTrace } from '../../src/history/readers/read.ts';
import { HOUR } from './hosts.ts';

/** A trace's text from rows, in raw units. A row is an hour of `align` with 1 of its 4 GB, unless it says otherwise. */
export function traceText(rows) {
  const full = rows.map((row) => ({
    process: 'align',
    status: 'COMPLETED',
    cpus: 2,
    memory: 4 * GB,
    realtime: HOUR,
    '%cpu': 100,
    peak_rss: GB,
    ...row,
  }));
  const header = [...new Set(full.flatMap((row) => Object.keys(row)))];
  const lines = [header, ...full.map((row) => header.map((column) => row[column] ?? '-'))];
  return lines.map((cells) => `${cells.join('\t')}\n`).join('');
}

export const traceOf = (rows) => readTrace([traceText(rows)]);

export const times = (count, row = {}) => Array.from({ length: count }, () => row);
