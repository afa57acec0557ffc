// From the cells under Nextflow's headings, or the values of a JSON object, to a row.
import { blankRow, type Column, columnsOf, NO_EXIT, type TraceRow } from './columns.ts';
import { Fault } from '../source.ts';

const NO_VALUE = /^(N\/?A|NaN%?|null)$/i;

export function rowOf(
  headings: readonly string[],
  columns: readonly (Column | undefined)[],
  cells: readonly string[],
): TraceRow | Fault {
  const row: Record<string, unknown> = blankRow();
  for (let i = 0; i < cells.length; i++) {
    const column = columns[i];
    if (!column) continue;
    const cell = column.isText ? cells[i]! : cells[i]!.trim();
    if (cell === '-' || cell === '') continue;
    const value = column.read(cell);
    if (value === NO_EXIT && column.field === 'exit') continue;
    if (value !== undefined) row[column.field] = value;
    else if (!NO_VALUE.test(cell)) return new Fault(`${headings[i]} is not ${column.wanted}`, cell);
  }
  return row;
}

export function rowOfObject(object: Readonly<Record<string, unknown>>): TraceRow | Fault {
  const headings = Object.keys(object);
  const columns = columnsOf(headings);
  const cells = headings.map((heading, i) => (columns[i] ? asCell(object[heading]) : ''));
  return rowOf(headings, columns, cells);
}

/** A value of JSON as a separated file would spell it. */
function asCell(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'string') return value.replace(/\\|^-$/g, '\\$&');
  if (Array.isArray(value) && value.every((item) => typeof item === 'string'))
    return value.map((item) => item.replace(/[\\,]/g, '\\$&')).join(',');
  return asCell(JSON.stringify(value));
}
