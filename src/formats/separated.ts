// How a table was saved: which separator it has, and how many rows stand above its header.
import { groupBy } from '../lib/group-by.ts';

const SEPARATORS = ['\t', ',', ';', '|'] as const;
const ROWS_SAMPLED = 50;

export interface Layout {
  readonly separator: string;
  /** The header's line, from 1. */
  readonly headerLine: number;
}

/**
 * Judges by the start of a table. The separator is the one that gives most rows the same number of
 * cells or, for a header alone, the most cells. The header is the first row that fills a cell after
 * its first, so a title is passed over.
 */
export function layoutOf(start: string): Layout {
  const rows = rowsOf(start)
    .filter(({ text }) => /[^\s,;|]/.test(text))
    .slice(0, ROWS_SAMPLED);
  let best = { separator: ',', headerLine: rows[0]?.line ?? 1, score: 0 };
  for (const separator of SEPARATORS) {
    const split = rows.map(({ text, line }) => ({ cells: text.split(separator), line }));
    const widths = [...groupBy(split, ({ cells }) => cells.length)];
    const [width, alike] = widths.reduce((a, b) => (b[1].length >= a[1].length ? b : a), [1, []]);
    const isHeader = ({ cells }: { cells: string[] }): boolean =>
      cells.filter((cell) => cell.trim()).length > 1 ||
      (cells.length === width && cells.at(-1)!.trim() !== '');
    // A spreadsheet may save one column with empty ones beside it.
    const header = split.find(isHeader) ?? (widths.length === 1 ? split[0] : undefined);
    const score = rows.length === 1 ? width : alike.length;
    if (width > 1 && header && score > best.score)
      best = { separator, headerLine: header.line, score };
  }
  return { separator: best.separator, headerLine: best.headerLine };
}

/** Each row with its quoted cells blanked out, and the line on which it begins. */
function rowsOf(start: string): { text: string; line: number }[] {
  let next = 1;
  return Array.from(start.replace(/\r\n?/g, '\n').matchAll(/(?:"[^"]*"|[^\n])*\n?/g), ([row]) => {
    const line = next;
    next += row.split('\n').length - 1;
    return { text: row.replace(/"[^"]*"/g, 'x'), line };
  });
}
