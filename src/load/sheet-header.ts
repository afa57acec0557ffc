// Finds a sheet's header. Where the sheet itself leaves that open, the names that the jobspec uses decide.
import { type Layout, layoutOf } from '../formats/separated.ts';
import { foldedName } from '../model/row.ts';
import { isFileName, isNumber, type Line } from './sheet-lines.ts';

/** Whether the jobspec has a name as `$name` or `{{name}}`. */
export type IsUsed = (name: string) => boolean;

export interface Header extends Layout {
  /** How else the sheet could be read, with the fix. */
  readonly doubt?: string;
}

const SAMPLED = 2 ** 16;
const ROWS_SAMPLED = 50;
/** Words that far more often name a column than fill one. */
const COLUMN_WORD =
  /^(samples?|item|patient|subject|group|region|seed|taxon|accession|run|tissue|condition|chrom|[fi]id)$|(^|_|sample|file)(id|name|file|path)$/;
const NO_VALUE = /^(n\/?a|nan|null|none|auto|default|unknown|\W*)$/i;

const isColumnWord = (cell: string): boolean => COLUMN_WORD.test(foldedName(cell));
const isHashed = (line: string): boolean => /^ *("# |#)/.test(line);

/** `header` is the line that the jobspec names, if any. */
export function findHeader(text: string, header: number | undefined, isUsed: IsUsed): Header {
  const all = text.slice(0, SAMPLED).split('\n');
  const lines = all.map((line, at) =>
    at + 1 !== header && (at + 1 < (header ?? 0) || isHashed(line)) ? '' : line,
  );
  const hasPlainLines = lines.some((line) => line.trim());
  const plain = plainHeaderOf(hasPlainLines ? lines : all, header, isUsed);
  if (header !== undefined) return plain;
  const cellsAt = (line: number): string[] => (all[line - 1] ?? '').split(plain.separator);
  const [own, { separator }] = [cellsAt(plain.headerLine), plain];
  if (own.some(isUsed)) return plain;

  // A header may begin with #, as `#SampleID` does.
  const hashed = all
    .slice(0, plain.headerLine - 1)
    .flatMap((line, at) => (isHashed(line) ? [{ line: at + 1, cells: cellsAt(at + 1) }] : []));
  const tight = hashed.filter(({ cells }) => /^#[^\s#]/.test(cells[0]!));
  const startsAsHeader = ({ cells: [first] }: Line): boolean =>
    isUsed(first!) || isColumnWord(first!);
  const marked =
    hashed.find((line) => startsAsHeader(line) && line.cells.some(isUsed)) ??
    tight.find(({ cells }) => cells.some(isUsed)) ??
    tight.find(startsAsHeader) ??
    (isColumnWord(own[0]!) ? undefined : tight.find(({ cells }) => cells.length === own.length));
  if (marked) return { separator, headerLine: marked.line };

  // An empty line may part the header from a title that the layout does not show to be one.
  const isEmpty = (line: string): boolean => !/[^\s,;|"]/.test(line);
  const gap = all.findIndex((line, at) => at >= plain.headerLine && isEmpty(line));
  const next = gap < 0 ? 0 : all.findIndex((line, at) => at > gap && !isEmpty(line)) + 1;
  const names = cellsAt(next);
  const isTitle = (line: string): boolean =>
    names.length === 1
      ? /\S \S/.test(line)
      : line.split(separator).filter((cell) => cell.trim()).length < names.length;
  const isParted =
    next > 0 &&
    (names.some(isUsed) || !isColumnWord(own[0]!)) &&
    startsAsHeader({ cells: names, line: next }) &&
    all.slice(plain.headerLine - 1, gap).every(isTitle);
  return isParted ? { separator, headerLine: next } : plain;
}

function plainHeaderOf(
  lines: readonly string[],
  header: number | undefined,
  isUsed: IsUsed,
): Header {
  const { separator, headerLine } = layoutOf(lines.join('\n'));
  const first = header ?? lines.findIndex((line) => line.trim() !== '') + 1;
  const above = lines[first - 1]?.trim() ?? '';
  if (headerLine <= first || above.includes(separator))
    return { separator, headerLine: header ?? headerLine };

  // The first line is either a title, or the header of one column whose values hold the separator.
  const oneColumn = { separator: ',', headerLine: first };
  const cells = lines[headerLine - 1]!.split(separator);
  if (header !== undefined) return oneColumn;
  if (cells.some(isUsed)) return { separator, headerLine };
  if (isUsed(above)) return oneColumn;
  const isOneWord = /^"?[\p{L}\p{N}_-]+"?$/u.test(above);
  if (!';|'.includes(separator) || !isOneWord || cells.some(isColumnWord))
    return { separator, headerLine };
  return {
    ...oneColumn,
    doubt: `this may be a title, or the header of one column whose values hold "${separator}". If it is a title, put "# " before it.`,
  };
}

/** Why what was taken as the header may be none, with the fix. `setting` writes one for this sheet. */
export function doubtOfHeader(
  { cells: names }: Line,
  body: readonly Line[],
  isUsed: IsUsed,
  setting: (text: string) => string,
): string | undefined {
  const rows = body.slice(0, ROWS_SAMPLED);
  const below = rows[0]?.cells ?? [];
  const naming = `Add a line above it that names the columns, or write ${setting(`columns: [${names.length > 1 ? 'a, b' : 'item'}]`)}.`;
  const asRow = `this looks like a row. ${naming}`;
  const endingOf = (cell = ''): string => cell.slice(cell.lastIndexOf('.'));
  const isLikeFile = (name: string, at: number): boolean =>
    isFileName(name) && endingOf(name) === endingOf(below[at]) && !isUsed(name);
  if (names.some(isUsed))
    return names.some(isLikeFile) && !isColumnWord(names[0]!) ? asRow : undefined;

  const words = names.length === 1 ? names[0]!.split(/ +/) : [];
  if (words.length > 1 && words.length === below[0]?.split(/ +/).length && words.some(isUsed))
    return 'its columns seem to have only spaces between them. Save it with tabs or commas.';
  const later = rows.find(({ cells }) =>
    isColumnWord(cells[0]!) ? cells.some(isUsed) : isUsed(cells[0]!) && !isColumnWord(names[0]!),
  );
  if (later)
    return `the jobspec uses none of these names, but one on line ${later.line}. If that is the header, and only a title is above it, write ${setting(`header: ${later.line}`)}.`;

  if (names.some(isLikeFile)) return asRow;
  if (isColumnWord(names[0]!)) return undefined;
  const patternOf = (cell = ''): string => cell.replace(/\d+/g, '0');
  const isLikeValue = (name: string, at: number): boolean =>
    /\d/.test(name) &&
    patternOf(name) === patternOf(below[at]) &&
    (at === 0 || /^-?\d|[./]/.test(name));
  if (names.some(isLikeValue)) return asRow;

  // A word above nothing but numbers or files is their name.
  const isValue = (cell = ''): boolean => isNumber(cell) || isFileName(cell);
  const aboveValues = names.filter((_, at) => rows.every(({ cells }) => isValue(cells[at])));
  const isName = (name: string): boolean => !isValue(name) && !NO_VALUE.test(name);
  if (rows.length === 0 || (aboveValues.length > 0 && aboveValues.every(isName))) return undefined;
  return `this may be a row, since the jobspec uses none of its names. ${naming}`;
}
