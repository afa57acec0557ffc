// From the lines of a trace to rows. Nextflow quotes nothing, so a cell may hold the separator.
import { parsedJson } from '../../lib/plain.ts';
import { isMap } from '../../model/schema.ts';
import { layoutOf } from '../../formats/separated.ts';
import { columnsOf, keyOf, type TraceRow } from './columns.ts';
import { UnitDoubts } from './doubts.ts';
import { Fault } from '../source.ts';
import { rowOf, rowOfObject } from './rows.ts';

/** How the lines of one trace are laid out. */
export interface Sheet {
  /** Whether a line carries on the row before it. */
  continues(line: string): boolean;
  /** Undefined for what is no row: a blank, or the header again. */
  read(text: string): TraceRow | Fault | undefined;
}

/** The columns that may hold the separator. A tag is in the name too. */
const WIDE = [['tag', 'name'], ['script'], ['env'], ['module']];
/** Nextflow prints percentages in the user's locale, even between commas. */
const DECIMAL_COMMA = /(?<=\d),(?=\d%)/g;

/** The sheet that begins at this line, if it is a header or a line of JSON. */
export function sheetAt(line: string, doubts?: UnitDoubts): Sheet | undefined {
  const unlessKnown = (headings: readonly string[]): UnitDoubts | undefined =>
    UnitDoubts.isKnown(headings) ? undefined : doubts;
  if (line.startsWith('{')) {
    const first = parsedJson(line);
    return isMap(first) ? jsonLines(unlessKnown(Object.keys(first))) : undefined;
  }
  const { separator } = layoutOf(line);
  const split = splitter(separator, line.includes(`${separator} `));
  const fields = columnsOf(split(line)).flatMap((column) => column?.field ?? []);
  if (fields.length > 1 && (fields.includes('name') || fields.includes('process')))
    return separated(line, separator, split, unlessKnown(split(line)));
  return undefined;
}

function jsonLines(doubts?: UnitDoubts): Sheet {
  return {
    continues: () => false,
    read(text) {
      if (text.trim() === '') return undefined;
      const object = parsedJson(text);
      if (!isMap(object)) return new Fault('it is not a JSON object');
      const row = rowOfObject(object);
      if (!(row instanceof Fault)) doubts?.see(Object.keys(object), Object.values(object), row);
      return row;
    },
  };
}

function separated(
  header: string,
  separator: string,
  split: (text: string) => string[],
  doubts?: UnitDoubts,
): Sheet {
  const headings = split(header).map((heading) => heading.trim());
  const keys = headings.map(keyOf);
  const columns = columnsOf(headings);
  const wide = WIDE.map((group) => keys.flatMap((key, i) => (group.includes(key) ? i : [])));
  const firstMultiline = keys.findIndex((key) => key === 'script' || key === 'env');
  const status = columns.slice(0, firstMultiline).find((column) => column?.field === 'status');
  const width = keys.findLastIndex(Boolean) + 1;
  const blank = new RegExp(`^[\\s"${separator}]*$`);

  /** The row in which the surplus of cells came from these columns, in equal parts. */
  const widened = (
    cells: readonly string[],
    at: readonly number[],
  ): TraceRow | Fault | undefined => {
    const extra = (cells.length - headings.length) / at.length;
    if (!Number.isInteger(extra)) return undefined;
    const joined = [...cells];
    for (const i of at) joined.splice(i, extra + 1, joined.slice(i, i + extra + 1).join(separator));
    const isWhole = at.every((i) => keys[i] !== 'name' || joined[i]!.endsWith(')'));
    return isWhole ? rowOf(headings, columns, joined) : undefined;
  };

  return {
    continues(line) {
      if (firstMultiline < 1 || line === header) return false;
      const cells = split(line);
      // A row with a fault is still a row, and must not vanish into the script above it.
      if (status && cells.some((cell) => status.read(cell))) return false;
      const lead = cells.slice(0, firstMultiline);
      const starts = cells.length > firstMultiline && /^\S/.test(line);
      return !starts || rowOf(headings, columns, lead) instanceof Fault;
    },

    read(text) {
      if (text === header || blank.test(text)) return undefined;
      let cells = split(text);
      if (cells.length > headings.length && separator === ',')
        cells = split(text.replace(DECIMAL_COMMA, '.'));
      while (cells.length > headings.length && cells.at(-1)!.trim() === '') cells.pop();

      if (cells.length < width) return new Fault('it has fewer cells than the header');
      if (cells.length <= headings.length) {
        const row = rowOf(headings, columns, cells);
        if (!(row instanceof Fault)) doubts?.see(headings, cells, row);
        return row;
      }
      const rows = wide.map((at) => widened(cells, at));
      return (
        rows.find((row) => row && !(row instanceof Fault)) ??
        new Fault('it has more cells than the header')
      );
    },
  };
}

/**
 * Splits at a separator, but not inside a cell that is wholly quoted. Spaces around a cell are part
 * of it, unless the header shows that the file is padded.
 */
export function splitter(separator: string, isPadded: boolean): (text: string) => string[] {
  const cell = new RegExp(
    `(?:${isPadded ? ' *' : ''}"([^"]*(?:""[^"]*)*)"|([^${separator}]*))[${separator}]`,
    'gy',
  );
  return (text) => {
    const cells = text.includes('"')
      ? Array.from(
          `${text}${separator}`.matchAll(cell),
          ([, quoted, plain]) => plain ?? quoted!.replaceAll('""', '"'),
        )
      : text.split(separator);
    return isPadded ? cells.map((one) => one.trim()) : cells;
  };
}
