// Finds a sheet's header. Where the sheet itself leaves that open, the names that the jobspec uses decide.
import { type Layout, layoutOf } from '../formats/separated.ts';
import { foldedName } from '../model/row.ts';

/** Whether the jobspec has a name as `$name` or `{{name}}`. */
export type IsUsed = (name: string) => boolean;

const SAMPLED = 2 ** 16;
/** Words that far more often name a column than fill one. */
const COLUMN_WORD =
  /^(samples?|item|patient|subject|group|region|seed|taxon|accession|run)$|(^|_|sample|file)(id|name|file|path)$/;

const isColumnWord = (cell: string): boolean => COLUMN_WORD.test(foldedName(cell));

/** `doubt` says how else the sheet could be read. `header` is the line that the jobspec names, if any. */
export function findHeader(
  text: string,
  header: number | undefined,
  isUsed: IsUsed,
): Layout & { doubt?: string } {
  const lines = text.slice(0, SAMPLED).split('\n');
  const { separator, headerLine } = layoutOf(
    lines.map((line, at) => (at + 1 < (header ?? 0) ? '' : line)).join('\n'),
  );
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
    doubt: `this is taken as the header of one column, whose values hold "${separator}". If it is a title, put "# " before it.`,
  };
}

/**
 * Whether what was taken as the header may be a row. It is `likely` one if a name is like the value
 * under it, and is the first, a number or a file's name. It is `unused` if only the jobspec casts doubt.
 */
export function doubtOfHeader(
  header: readonly string[],
  firstRow: readonly string[],
  isUsed: IsUsed,
): 'likely' | 'unused' | undefined {
  if (header.some(isUsed)) return undefined;
  const patternOf = (cell = ''): string => cell.replace(/\d+/g, '0');
  const isLikeValue = (cell: string, at: number): boolean =>
    /\d/.test(cell) &&
    patternOf(cell) === patternOf(firstRow[at]) &&
    (at === 0 || /^-?\d|[./]/.test(cell));
  if (isColumnWord(header[0]!)) return undefined;
  return header.some(isLikeValue) ? 'likely' : 'unused';
}
