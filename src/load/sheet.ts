// The rows that `each` names: those of a sample sheet, or one for each file that a glob matches.
import { existsSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { isDynamicPattern } from 'tinyglobby';
import { checkText } from '../formats/document.ts';
import type { SheetSettings } from '../formats/jobspec/compspec-schema.ts';
import { rowsOf } from '../formats/jobspec/rows.ts';
import type { Layout } from '../formats/separated.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { foldedName, type Row } from '../model/row.ts';
import { itemsOf } from './matches.ts';
import { readText } from './files.ts';
import { doubtOfRows } from './sheet-doubts.ts';
import { doubtOfHeader, findHeader, type IsUsed } from './sheet-header.ts';
import { isFullRow, isQuotedComment, linesOf, withoutComments } from './sheet-lines.ts';

/** A title and a header come on top of the most rows that a jobspec may have. */
const MOST_LINES = LIMITS.tasks + 100;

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
  const files = itemsOf(path, dir);
  if (files.length === 0)
    throw invalid('no file matches this. It is relative to the jobspec.', { file });
  return files.sort().map((item) => ({ item, stem: basename(item).replace(/(?<!^)\..*/s, '') }));
}

function readSheet(file: string, settings: SheetSettings, { isUsed, warn }: SheetContext): Row[] {
  const { sheet, columns, header: named, comment, keep } = settings;
  const setting = (text: string): string => `{ sheet: ${sheet}, ${text} }`;
  const text = textOf(file, settings);
  const found = findHeader(text, named, isUsed);
  const separator = columns?.length === 1 ? ',' : found.separator;
  const hasHeader = !columns || named !== undefined;
  const isComment = commentTest(text, { ...found, separator }, settings);
  const lines = linesOf(withoutComments(text, '#', isComment), separator, file).filter(
    // A spreadsheet may put quotes around a comment.
    ({ cells, line }) =>
      (hasHeader && line === found.headerLine) || !isQuotedComment(cells, comment),
  );

  const body = hasHeader ? lines.filter(({ line }) => line >= found.headerLine) : lines;
  const own = hasHeader ? body.shift() : body[0];
  if (!own) {
    const problem = lines.length > 0 ? `it has no line ${found.headerLine}.` : 'this is empty.';
    throw invalid(problem, { file });
  }
  const given = columns ?? own.cells;
  const names = given.slice(0, given.findLastIndex(Boolean) + 1);
  const refuse = (problem: string, line = own.line): Error => invalid(problem, { file, line });

  if (!columns && named === undefined) {
    const header = { cells: names, line: own.line };
    const doubt = found.doubt ?? (names[0] && doubtOfHeader(header, body, isUsed, setting));
    if (doubt)
      throw refuse(`${doubt} If this is the header, write ${setting(`header: ${own.line}`)}.`);
    // Sheets that were joined may have different separators, so that the first looks like a title.
    const other = lines.find(({ cells, line }) => line < own.line && isHeaderToo(cells[0]!, names));
    if (other)
      throw refuse(
        `this names the same columns as line ${own.line}, with another separator. Keep one header, and one separator.`,
        other.line,
      );
    if (own !== lines[0])
      warn(`${file}:${own.line}: this is taken as the header, and what is above it as a title.`);
  }

  const misfit = body.find(
    ({ cells }) => cells.length < names.length || cells.slice(names.length).some(Boolean),
  );
  if (misfit) {
    const { cells, line } = misfit;
    const fix = cells[0]!.startsWith('#')
      ? `To skip lines that begin with #, write ${setting("comment: '#'")}`
      : cells.length < names.length
        ? 'Add empty cells'
        : `Quote a value that holds ${JSON.stringify(separator)}`;
    const sizes = `this row has ${counted(cells.length, 'cell')}, and the header ${names.length}`;
    throw refuse(`${sizes}. ${fix}.`, line);
  }
  const ownNames = hasHeader ? names.map((name, at) => own.cells[at] ?? name) : names;
  const doubt = !keep && doubtOfRows({ names: ownNames, body, separator }, setting);
  if (doubt)
    throw refuse(
      `${doubt.problem} To take every row as data, write ${setting('keep: true')}.`,
      doubt.line,
    );

  return rowsOf(
    names,
    body.map(({ cells, line }) => ({ cells, place: `line ${line}` })),
    (problem, index) => refuse(problem, body[index]?.line),
  );
}

function isHeaderToo(cell: string, names: readonly string[]): boolean {
  const words = new Set(cell.split(/[,;|\t]/).map(foldedName));
  return names.filter((name) => words.has(foldedName(name))).length > 1;
}

/** The text, less the lines that the setting `comment` skips. */
function textOf(file: string, { comment, header }: SheetSettings): string {
  const saved = readText(file);
  checkText(saved, file);
  // Each of several files that were joined may have a BOM. `sep=;` is a hint to Excel.
  const whole = saved
    .replace(/^\uFEFF/gm, '')
    .replace(/^"?sep=."?(?=[\r\n])/, '')
    .replace(/\r\n?/g, '\n');
  const text = comment ? withoutComments(whole, comment, (_, line) => line !== header) : whole;
  if (text.length > MOST_LINES && (text.match(/^[ \t,;|]*[^\s,;|]/gm)?.length ?? 0) > MOST_LINES)
    throw invalid(`this has more rows than the limit of ${LIMITS.tasks} tasks.`, { file });
  return text;
}

/** Tells, of a line that begins with #, whether it can only be a comment. */
function commentTest(
  sheet: string,
  { separator, headerLine }: Layout,
  { columns, header, keep }: SheetSettings,
): (text: string, line: number) => boolean {
  const hasHeader = !columns || header !== undefined;
  const [first = '', second = ''] = sheet.split('\n', headerLine + 1).slice(headerLine - 1);
  const cells = first.replace(/"[^"]*"/g, 'x').split(separator);
  const width = columns?.length ?? cells.findLastIndex((cell) => cell.trim()) + 1;
  const isPadded = (second.startsWith('#') ? [first] : [first, second]).every((line) =>
    line.includes(`${separator} `),
  );
  return (text, line) => {
    if (hasHeader && line <= headerLine) return line < headerLine;
    const isSpaced = /^#+(\s|$)/.test(text);
    if (width === 1) return isSpaced && !(keep && hasHeader);
    // With no header, a first line with no figure or file in it names the columns.
    if (line < headerLine && !keep && isSpaced && !/[\d.]/.test(text)) return true;
    return !isFullRow(text, separator, width, isPadded);
  };
}
