// The lines of a sheet that could be read as rows, but may be something else.
import { foldedName } from '../model/row.ts';
import { isNumber, type Line } from './sheet-lines.ts';

export interface Table {
  /** The sheet's own header, or else the jobspec's `columns`. */
  readonly names: readonly string[];
  readonly body: readonly Line[];
  readonly separator: string;
}

/** What a line may be, and the edit for that case. */
export interface Doubt {
  readonly line: number;
  readonly problem: string;
}

const TOTAL = String.raw`(grand |sub-?)?totals?|totale|totaal|totaux|gesamt(summe|ergebnis)?|summe|somme|suma|итого|合计|合計|总计`;
const ONLY_TOTAL = new RegExp(String.raw`^\W*(${TOTAL})[\W\d]*(\(.*|:.*|\d .*)?$`, 'i');
/** These also name samples and settings, so the figures must bear them out. */
const MAY_BE_TOTAL = new RegExp(
  String.raw`(^|\s)(${TOTAL}|sum|all|overall|mean|average)(\W|$)`,
  'i',
);
const COLOUR = /^#([\da-f]{3,4}|[\da-f]{6}|[\da-f]{8})$/i;

/** `setting` writes a setting for this sheet. */
export function doubtOfRows(table: Table, setting: (text: string) => string): Doubt | undefined {
  const kinds: [Line | undefined, string][] = [
    [joinedRow(table), 'a quote on this row joins it to the next. If it is stray, remove it.'],
    [repeatedHeader(table), 'this repeats the names of the columns. If it is no row, remove it.'],
    [
      hashedRow(table),
      `this begins with #, but looks like a row. If it is a comment, write ${setting("comment: '#'")}.`,
    ],
    [rowOfTotals(table), 'this looks like a row of totals. If it is, remove it.'],
  ];
  const [row, problem] = kinds.find(([found]) => found) ?? [];
  return row && { line: row.line, problem: problem! };
}

/** A cell of several lines, of which the first and another would be full rows without the quotes. */
function joinedRow({ names, body, separator }: Table): Line | undefined {
  const joinsRows = (cell: string, at: number, { length }: readonly string[]): boolean => {
    if (!cell.includes('\n')) return false;
    const lines = cell.split('\n');
    const [first, ...others] = lines.map((line, index) => {
      const [before, after] = [
        index === 0 ? at : 0,
        index === lines.length - 1 ? length - at - 1 : 0,
      ];
      return index > 0 && line.startsWith('# ') ? 0 : before + line.split(separator).length + after;
    });
    return first! >= names.length && others.some((count) => count >= names.length);
  };
  return body.find(({ cells }) => cells.some(joinsRows));
}

/** A second sheet may have its columns in another order or letter case, and some other ones. */
function repeatedHeader({ names, body }: Table): Line | undefined {
  const plain = (cell: string): string => cell.toLowerCase().replace(/[\s"#_\uFEFF-]/g, '');
  const known = new Set(names.flatMap((name) => [plain(name), plain(foldedName(name))]));
  return body.find(({ cells }) => {
    const named = cells.map(plain).filter((cell) => cell && known.has(cell));
    return named.length > 0 && new Set(named).size > names.length / 2;
  });
}

/** In a plain list, colours are data, and so is # where every value has it. */
function hashedRow({ names, body }: Table): Line | undefined {
  const hashed = body.filter(({ cells }) => cells[0]!.startsWith('#'));
  if (names.length > 1) return hashed[0];
  if (hashed.length === body.length) return undefined;
  return hashed.find(({ cells }) => !COLOUR.test(cells[0]!));
}

function rowOfTotals({ names, body }: Table): Line | undefined {
  const labelOf = ({ cells }: Line): string | undefined =>
    cells.find((cell) => MAY_BE_TOTAL.test(cell) || ONLY_TOTAL.test(cell));
  const isFigure = (cell: string): boolean => isNumber(cell) || /^(\W*|=.*|n\/?a)$/i.test(cell);
  const [first, ...others] = body;
  if (others.length === 0) return undefined;

  const firstIn = (rows: readonly Line[]): Line | undefined => {
    const sums = names.map(() => new Sum());
    const labels = new Set<string | undefined>([undefined]);
    const isTotal = (row: Line, label: string): boolean => {
      const { cells } = row;
      const isPlain = ONLY_TOTAL.test(label);
      const hasOnlyFigures = cells.every((cell) => cell === label || isFigure(cell));
      if (sums.some((sum, at) => sum.gives(cells[at]!)))
        return hasOnlyFigures || (isPlain && label === cells[0]);
      // "total" may be a sample, as of RNA. It then has a file, or stands among the others.
      const hasGap = sums.some((sum, at) => !cells[at] && sum.isFilled);
      return isPlain && hasOnlyFigures && (hasGap || (row === body.at(-1) && label === cells[0]));
    };
    return rows.find((row, index) => {
      const label = labelOf(row);
      if (index > 0 && !labels.has(label) && isTotal(row, label!)) return true;
      labels.add(label);
      sums.forEach((sum, at) => sum.add(row.cells[at]!));
      return false;
    });
  };
  // Totals may also stand above what they add up.
  return firstIn(body) ?? (labelOf(first!) ? firstIn([...others, first!]) : undefined);
}

/** What the cells of one column come to so far. */
class Sum {
  isFilled = true;
  #total = 0;
  #count = 0;
  #least = Infinity;

  add(cell: string): void {
    this.isFilled &&= cell !== '';
    if (!isNumber(cell)) return;
    this.#total += valueOf(cell);
    this.#least = Math.min(this.#least, valueOf(cell));
    this.#count++;
  }

  /** Whether a cell is their sum or their mean. One that merely repeats them is neither. */
  gives(cell: string): boolean {
    const value = isNumber(cell) ? valueOf(cell) : NaN;
    const isNear = (other: number): boolean => Math.abs(value - other) <= Math.abs(other) / 200;
    return value > this.#least && (isNear(this.#total) || isNear(this.#total / this.#count));
  }
}

function valueOf(cell: string): number {
  return parseFloat(cell.replace(/[$€£]|[,'\s](?=\d{3}(\D|$))/g, '').replace(',', '.'));
}
