import { BoundedCache } from '../lib/cache.ts';
import { digestOfSet } from '../lib/digest.ts';
import { titleOf } from './task.ts';

/** One row of a sweep: a value for each column, by the name that {@link columnFor} gives it. */
export type Row = Readonly<Record<string, string>>;

const PLACEHOLDER = /\{\{\s*([\p{L}\p{N}_][\p{L}\p{M}\p{N}_ -]*?)\s*\}\}/gu;
const NOT_ASCII_LETTER = /(?![ -~])[\p{L}\p{M}]/u;

/** The Latin letters that are no other letter with an accent. */
const SPELLED = new Map(
  'ßss æae ÆAE œoe ŒOE øo ØO łl ŁL đd ĐD ðd ÐD þth ÞTh ıi µu'
    .split(' ')
    .map((pair) => [pair[0]!, pair.slice(1)]),
);

interface Names {
  /** The same for all the ways to write the column in `{{…}}`. */
  readonly folded: string;
  /** Its variable. A name in another alphabet has none. */
  readonly variable?: string;
  /** The variable without its accented letters. Stored ids are made from it, and scripts may use it. */
  readonly short: string;
}

const names = new BoundedCache<Names>(10_000);
const keys = new WeakMap<Row, string>();

function namesOf(column: string): Names {
  return names.get(column, () => {
    const joined = (text: string, gap: RegExp): string =>
      text.split(gap).filter(Boolean).join('_').replace(/^\d/, '_$&');
    const plain = column
      .normalize('NFD')
      .replace(/(?<=[a-z])\p{M}+/giu, '')
      .replace(/\p{L}/gu, (letter) => SPELLED.get(letter) ?? letter);
    const name = joined(plain, /[^\p{L}\p{M}\p{Nd}_]+/u);
    const variable = /^\w+$/.test(name) ? name : undefined;
    return { folded: name.toLowerCase(), variable, short: joined(column, /\W+/) };
  });
}

/** The header `Sample ID` names the column `Sample_ID`. One with letters beyond ASCII is kept as it is. */
export function columnFor(header: string): string {
  return NOT_ASCII_LETTER.test(header) ? header : namesOf(header).short;
}

/** Equal for two names of the same column, whatever their letter case, accents and spaces. */
export function foldedName(column: string): string {
  return namesOf(column).folded;
}

/** `Größe` is the variable `Grosse`. */
export function variableFor(column: string): string | undefined {
  return namesOf(column).variable;
}

/** The variables that hold a column, the lower-case ones included. */
export function variablesFor(column: string): string[] {
  const { short, variable = '' } = namesOf(column);
  return [...new Set([short, variable].filter(Boolean).flatMap((one) => [one.toLowerCase(), one]))];
}

/** Those of a row's variables that only spell an accented column in full. Fingerprints leave them out. */
export function respelledIn(row: Row): string[] {
  const respelled: string[] = [];
  for (const column in row) {
    const { short, variable = short } = namesOf(column);
    if (variable !== short) respelled.push(variable, variable.toLowerCase());
  }
  return respelled;
}

/** A row is known by its content, whatever the order and letter case of its columns. */
export function keyOf(row: Row): string {
  let key = keys.get(row);
  if (key === undefined) {
    const cell = (column: string): string =>
      `${(namesOf(column).short || column).toLowerCase()}=${row[column]}`;
    keys.set(row, (key = digestOfSet(Object.keys(row).map(cell))));
  }
  return key;
}

/** Whether two sweeps have the same rows, in any order. */
export function areSameRows(a: readonly Row[], b: readonly Row[]): boolean {
  if (a.length === b.length && a.every((row, at) => row === b[at])) return true;
  const [ours, theirs] = [new Set(a.map(keyOf)), new Set(b.map(keyOf))];
  return ours.size === theirs.size && [...ours].every((key) => theirs.has(key));
}

/** Whether it stands for a file that an `each` glob matched. */
export function isGlobRow(row: Row): boolean {
  return 'item' in row && 'stem' in row;
}

export function cellOf(row: Row, column: string): string | undefined {
  const { folded } = namesOf(column);
  for (const name in row) if (namesOf(name).folded === folded) return row[name];
  for (const name in row) if (namesOf(name).short.toLowerCase() === folded) return row[name];
  return undefined;
}

/** Equal for two rows that agree in these columns. */
export function keyIn(row: Row, columns: readonly string[]): string {
  return JSON.stringify(columns.map((column) => cellOf(row, column)));
}

/** `sample=S1, region=chr2`. */
export function formatRow(row: Row): string {
  return Object.entries(row)
    .map(([column, value]) => `${column}=${value}`)
    .join(', ');
}

/** `call (S1) [sample=S1, region=chr2]`. A row that says no more than the tag is left out. */
export function fullTitleOf(task: { name: string; tag?: string; row?: Row }): string {
  const { tag, row } = task;
  const isTold = !row || Object.values(row).join(' ') === tag;
  return isTold ? titleOf(task) : `${titleOf(task)} [${formatRow(row)}]`;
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
  if (!text.includes('{{')) return text;
  return text.replace(PLACEHOLDER, (whole, column: string) => escape(cellOf(row, column) ?? whole));
}
