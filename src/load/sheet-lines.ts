// From the text of a sheet to the cells of its lines, without the comments.
import { CsvError, parse } from 'csv-parse/sync';
import { invalid } from '../model/errors.ts';

export interface Line {
  readonly cells: readonly string[];
  readonly line: number;
}

/** What comes along when a table is copied from a page: a fence, or a rule under the header. */
const DECORATION = /^(```\w*|:?[-=]{3,}:?(,:?[-=]{3,}:?)*)$/;
/** A cell in quotes, within which no line is a comment. */
const QUOTED = String.raw`(?<=(?:^|[,;|\t]) {0,8})"[^"]*(?:""[^"]*)*"`;

export const isNumber = (cell: string): boolean =>
  /^[-+$€£]?\.?\d[\d.,'\s]*(e[-+]?\d+|%|[€£]|[KMGT]i?B?)?$/i.test(cell);
export const isFileName = (cell: string): boolean => /[^.\s]\.[a-z][a-z\d]{0,7}$/i.test(cell);

/**
 * Empties the comments, so that the other lines keep their numbers. `isComment` is asked of each line
 * that begins with `prefix`, with the line's number.
 */
export function withoutComments(
  text: string,
  prefix: string,
  isComment: (text: string, line: number) => boolean,
): string {
  if (!text.includes(prefix)) return text;
  let [line, next] = [1, text.indexOf('\n')];
  const pattern = new RegExp(`(${QUOTED})|^ *${prefix.replace(/[^\w ]/g, '\\$&')}.*`, 'gm');
  return text.replace(pattern, (whole, cell: string | undefined, at: number) => {
    for (; next >= 0 && next < at; line++) next = text.indexOf('\n', next + 1);
    return !cell && isComment(whole.trimStart(), line) ? '' : whole;
  });
}

/** Whether a line that begins with # has all that a row of several columns has. */
export function isFullRow(
  text: string,
  separator: string,
  width: number,
  isPadded: boolean,
): boolean {
  const cells = text.replace(/"[^"]*"/g, 'x').split(separator);
  // This is how QIIME 2 gives the types of its columns.
  if (cells.length < width || text.startsWith('#q2:')) return false;
  if (!/^#+(\s|$)/.test(cells[0]!)) return true;
  // A spreadsheet fills a comment out with empty cells, and a sentence has a space after each comma.
  const rest = cells.slice(1).filter((cell) => cell.trim());
  return rest.some((cell) => isPadded || !cell.startsWith(' '));
}

/** Whether a row is a comment that was not seen as one, since its first cell is in quotes. */
export function isQuotedComment([first, ...rest]: readonly string[], comment?: string): boolean {
  if (rest.length === 0) return false;
  if (comment !== undefined && first!.startsWith(comment)) return true;
  return /^#( |q2:)/.test(first!) && (first!.startsWith('#q2:') || !rest.some(Boolean));
}

/** The rows that are not empty. The parser's own count of lines costs as much as its parsing. */
export function linesOf(text: string, delimiter: string, file: string): Line[] {
  const options = { delimiter, trim: true, relax_column_count: true, relax_quotes: true };
  const lines: Line[] = [];
  let line = 1;
  const add = (cells: string[]): void => {
    const joined = cells.join();
    if (cells.some(Boolean) && !DECORATION.test(joined)) lines.push({ cells, line });
    line += joined.includes('\n') ? joined.split('\n').length : 1;
  };
  try {
    parse(text, options).forEach(add);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    if (error.records) parse(text, { ...options, to: Number(error.records) }).forEach(add);
    throw invalid(
      'a quote on this row is not closed where its cell ends. Write a quote within quotes as "".',
      { file, line },
    );
  }
  return lines;
}
