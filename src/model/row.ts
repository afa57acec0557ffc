import { digestOfSet } from '../lib/digest.ts';

/** One row of a sweep: a value for each column, by the name of its variable. The first is the tag. */
export type Row = Readonly<Record<string, string>>;

const PLACEHOLDER = /\{\{\s*(\w[\w -]*?)\s*\}\}/g;

/** A row is known by its content, whatever the order and letter case of its columns. */
export function keyOf(row: Row): string {
  return digestOfSet(Object.entries(row).map(([name, value]) => `${name.toLowerCase()}=${value}`));
}

/** `Sample ID` is the variable `Sample_ID`. */
export function variableFor(header: string): string {
  return header
    .replace(/^\W+|\W+$/g, '')
    .replace(/\W+/g, '_')
    .replace(/^\d/, '_$&');
}

export function cellOf(row: Row, column: string): string | undefined {
  const wanted = variableFor(column).toLowerCase();
  return Object.entries(row).find(([name]) => name.toLowerCase() === wanted)?.[1];
}

/** The columns that a text names as `{{column}}`. */
export function placeholdersIn(text: string): string[] {
  return Array.from(text.matchAll(PLACEHOLDER), ([, column]) => column!);
}

export function filledIn(
  text: string,
  row: Row,
  escape = (value: string): string => value,
): string {
  return text.replace(PLACEHOLDER, (whole, column: string) => escape(cellOf(row, column) ?? whole));
}
