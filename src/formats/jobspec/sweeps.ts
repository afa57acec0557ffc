// The rows that an entry's `each` stands for.
import { foldedName, type Row } from '../../model/row.ts';
import { type Complain, isMap, within } from '../../model/schema.ts';
import type { Entry, RowSource, SheetSettings } from './compspec-schema.ts';
import { rowsOf } from './rows.ts';

/** Finds the rows of a sheet or a glob. */
export type RowFinder = (sheet: SheetSettings) => Row[];

export interface Sweep {
  readonly rows: readonly Row[];
  /** The columns whose values make the tag: the first of each source. */
  readonly tagColumns: readonly string[];
  /** The sources that are sheets or globs, each with its own rows. */
  readonly files: readonly { settings: SheetSettings; rows: readonly Row[] }[];
}

function sourcesOf(each: NonNullable<Entry['each']>): readonly RowSource[] {
  return typeof each === 'object' && 'cross' in each ? each.cross : [each];
}

function sheetOf(source: RowSource): SheetSettings | undefined {
  if (typeof source === 'string') return { sheet: source };
  return isMap(source) && typeof source.sheet === 'string' ? (source as SheetSettings) : undefined;
}

/** The sheets and globs that an entry's rows come from. */
export function sheetsOf({ each }: Entry): SheetSettings[] {
  return each === undefined ? [] : sourcesOf(each).flatMap((source) => sheetOf(source) ?? []);
}

/** A list as it is; and `{ region: [a, b] }` as a list of maps. */
function itemsOf(source: RowSource): Record<string, string>[] {
  const lists = Array.isArray(source) ? { item: source } : source;
  const [[column, items]] = Object.entries(lists) as [[string, (string | Row)[]]];
  return items.map((item) => (typeof item === 'string' ? { [column]: item } : item));
}

/** How many rows there would be, without making the combinations. */
export function countRows({ each }: Entry, find?: RowFinder): number {
  return (each === undefined ? [] : sourcesOf(each)).reduce((count, source) => {
    const sheet = sheetOf(source);
    return count * (sheet ? (find?.(sheet).length ?? 1) : itemsOf(source).length);
  }, 1);
}

export function readSweep(
  { each }: Entry,
  find: RowFinder | undefined,
  complain: Complain,
): Sweep | undefined {
  if (each === undefined) return undefined;
  const sources = sourcesOf(each);
  const seen = new Set<string>();
  const tables = sources.map((source, index) => {
    const here = within(complain, 'each', ...(source === each ? [] : ['cross', index]));
    const rows = rowsIn(source, find, here);
    for (const column of Object.keys(rows[0]!)) {
      if (seen.size === seen.add(foldedName(column)).size)
        throw here(
          `an earlier source has the column "${column}" too. Rename one, or name a list's column as in { region: [a, b] }.`,
          [],
        );
    }
    return rows;
  });
  return {
    rows: tables.reduce((rows, more) => rows.flatMap((a) => more.map((b) => ({ ...a, ...b })))),
    tagColumns: tables.map((rows) => Object.keys(rows[0]!)[0]!),
    files: tables.flatMap((rows, index) => {
      const settings = sheetOf(sources[index]!);
      return settings ? [{ settings, rows }] : [];
    }),
  };
}

function rowsIn(source: RowSource, find: RowFinder | undefined, complain: Complain): Row[] {
  const sheet = sheetOf(source);
  if (sheet && find) return find(sheet);
  if (sheet)
    throw complain('names a file, which only loadJobspec can read. Import it from allot/node.', []);
  const maps = itemsOf(source);
  const header = [...new Set(maps.flatMap((map) => Object.keys(map)))];
  const table = maps.map((map, index) => ({
    cells: header.map((column) => (Object.hasOwn(map, column) ? map[column]! : '')),
    place: `item ${index + 1}`,
  }));
  return rowsOf(header, table, (problem, index) => complain(problem, [Math.max(index, 0)]));
}
