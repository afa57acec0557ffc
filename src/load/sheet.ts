// The rows that `each` names: those of a sample sheet, or one for each file that a glob matches.
import { existsSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { CsvError, parse } from 'csv-parse/sync';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { checkText } from '../formats/document.ts';
import type { SheetSettings } from '../formats/jobspec/compspec-schema.ts';
import { rowsOf } from '../formats/jobspec/rows.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import type { Row } from '../model/row.ts';
import { readText } from './files.ts';
import { doubtOfHeader, findHeader, type IsUsed } from './sheet-header.ts';

/** What comes along when a table is copied from a page. */
const FENCE = /^```\w*$/;
/** A cell in quotes, within which no line is a comment. */
const QUOTED = String.raw`(?<=(?:^|[,;|\t]) {0,8})"[^"]*(?:""[^"]*)*"`;
/** A title and a header come on top of the most rows that a jobspec may have. */
const MOST_LINES = LIMITS.tasks + 100;

interface Line {
  readonly cells: string[];
  readonly line: number;
}

/** What a sheet's reader needs of the jobspec that names it. */
export interface SheetContext {
  readonly dir: string;
  readonly isUsed: IsUsed;
  readonly warn: (message: string) => void;
}

export function findRows(settings: SheetSettings, context: SheetContext): Row[] {
  const [path, dir] = [settings.sheet, context.dir];
  const file = isAbsolute(path) ? path : join(dir, path);
  if (existsSync(file) || !isDynamicPattern(path)) return readSheet(file, settings, context);
  const files = globSync(path, {
    cwd: dir,
    absolute: isAbsolute(path),
    onlyFiles: false,
    expandDirectories: false,
  });
  if (files.length === 0)
    throw invalid('no file matches this. It is relative to the jobspec.', { file });
  return files.sort().map((item) => ({ item, stem: basename(item).replace(/(?<!^)\..*/s, '') }));
}

function readSheet(file: string, settings: SheetSettings, { isUsed, warn }: SheetContext): Row[] {
  const { sheet, columns, comment } = settings;
  const warnAt = (line: number, message: string): void => warn(`${file}:${line}: ${message}`);
  const setting = (text: string): string => `{ sheet: ${sheet}, ${text} }`;
  const saved = readText(file);
  checkText(saved, file);
  const text = withoutComments(saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), settings);

  if (text.length > MOST_LINES && (text.match(/^[ \t,;|]*[^\s,;|]/gm)?.length ?? 0) > MOST_LINES)
    throw invalid(`this has more rows than the limit of ${LIMITS.tasks} tasks.`, { file });

  const { separator, headerLine, doubt } = findHeader(text, settings.header, isUsed);
  const lines = linesOf(text, columns?.length === 1 ? ',' : separator, file);
  const hasHeader = !columns || settings.header !== undefined;
  const body = hasHeader ? lines.filter(({ line }) => line >= headerLine) : lines;
  const own = hasHeader ? body.shift() : body[0];
  if (!own)
    throw invalid(lines.length > 0 ? `it has no line ${headerLine}.` : 'this is empty.', { file });
  const header = { cells: columns ?? own.cells, line: own.line };

  if (!columns && settings.header === undefined) {
    const fix = `Add a line above it that names the columns, or write ${setting('columns: [a, b]')}. If it is the header, write ${setting(`header: ${header.line}`)}.`;
    const asRow = header.cells[0] && doubtOfHeader(header.cells, body[0]?.cells ?? [], isUsed);
    if (asRow === 'likely')
      throw invalid(`this looks like a row. ${fix}`, { file, line: header.line });
    if (doubt) warnAt(header.line, doubt);
    else if (own !== lines[0])
      warnAt(header.line, 'this is taken as the header, and what is above it as a title.');
    else if (asRow)
      warnAt(
        header.line,
        `this is taken as the header, but the jobspec uses none of its names. Is it a row? ${fix}`,
      );
  }

  const skipping = `To skip lines that begin with #, write ${setting("comment: '#'")}`;
  const width = header.cells.findLastIndex(Boolean) + 1;
  for (const { cells, line } of body) {
    if (cells.length >= width && !cells.slice(width).some(Boolean)) continue;
    const fix = cells[0]!.startsWith('#')
      ? skipping
      : cells.length < width
        ? 'Add empty cells'
        : `Quote a value that holds ${JSON.stringify(separator)}`;
    throw invalid(
      `this row has ${counted(cells.length, 'cell')}, and the header ${width}. ${fix}.`,
      { file, line },
    );
  }
  const hashed = body.filter(({ cells }) => comment === undefined && cells[0]!.startsWith('#'));
  const more = hashed.length > 1 ? `, as are ${hashed.length - 1} more like it` : '';
  if (hashed[0])
    warnAt(hashed[0].line, `"${hashed[0].cells[0]}" is read as a row${more}. ${skipping}.`);
  const repeated = body.find(({ cells }) => own.cells.every((name, at) => name === cells[at]));
  if (hasHeader && repeated)
    warnAt(
      repeated.line,
      'this repeats the header, and is read as a row. If it is none, remove it.',
    );
  const holdsRow = (cell: string): boolean =>
    cell.includes('\n') && cell.split(separator).length >= Math.max(2, width);
  const merged = body.find(({ cells }) => cells.some(holdsRow));
  if (merged)
    warnAt(merged.line, 'a quote on this row joins it to the next. If it is stray, remove it.');

  return rowsOf(
    header.cells.slice(0, width),
    body.map(({ cells, line }) => ({ cells, place: `line ${line}` })),
    (problem, index) => invalid(problem, { file, line: (body[index] ?? header).line }),
  );
}

/** Empties the lines that are comments, so that the others keep their numbers. */
function withoutComments(text: string, { comment = '# ', header }: SheetSettings): string {
  if (!text.includes('#') && !text.includes(comment)) return text;
  const prefix = comment.replace(/[^\w ]/g, '\\$&');
  const headerAt =
    header && text.split('\n', header - 1).reduce((at, { length }) => at + length + 1, 0);
  return text.replace(
    new RegExp(`(${QUOTED})|^(?:(?:${prefix}|# ).*|#$)`, 'gm'),
    (whole, cell: string | undefined, at: number) => (cell || at === headerAt ? whole : ''),
  );
}

/** The rows that are not empty. The parser's own count of lines costs as much as its parsing. */
function linesOf(text: string, delimiter: string, file: string): Line[] {
  const options = { delimiter, trim: true, relax_column_count: true, relax_quotes: true };
  const lines: Line[] = [];
  let line = 1;
  const add = (cells: string[]): void => {
    const joined = cells.join();
    if (cells.some(Boolean) && !FENCE.test(joined)) lines.push({ cells, line });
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
