// The rows that `each` names: those of a sample sheet, or one for each file that a glob matches.
import { existsSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { CsvError, parse } from 'csv-parse/sync';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { checkText } from '../formats/document.ts';
import { rowsOf } from '../formats/jobspec/rows.ts';
import { layoutOf } from '../formats/separated.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import type { Row } from '../model/row.ts';
import { readText } from './files.ts';

const SAMPLED = 2 ** 16;
/** What comes along when a table is copied from a page. */
const FENCE = /^```\w*$/;

interface Line {
  readonly cells: string[];
  readonly line: number;
}

export function findRows(path: string, dir: string, warn: (message: string) => void): Row[] {
  const file = isAbsolute(path) ? path : join(dir, path);
  if (existsSync(file) || !isDynamicPattern(path)) return readSheet(file, warn);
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

function readSheet(file: string, warn: (message: string) => void): Row[] {
  const text = readText(file);
  checkText(text, file);
  const { separator, headerLine } = layoutOf(text.slice(0, SAMPLED));
  const lines = linesOf(text, separator, file);
  const [header, ...body] = lines.filter(({ line }) => line >= headerLine);
  if (!header) throw invalid('this is empty.', { file });
  if (header !== lines[0])
    warn(`${file}:${header.line}: this is taken as the header, and what is above it as a title.`);

  const patternOf = (cell = ''): string => cell.replace(/\d+/g, '0');
  if (
    header.cells.some(
      (cell, at) => /\d/.test(cell) && patternOf(cell) === patternOf(body[0]?.cells[at]),
    )
  )
    throw invalid('this looks like a row. Add a line above it that names the columns.', {
      file,
      line: header.line,
    });

  const width = header.cells.findLastIndex(Boolean) + 1;
  for (const { cells, line } of body) {
    if (cells.length >= width && !cells.slice(width).some(Boolean)) continue;
    const fix =
      cells.length < width
        ? 'Add empty cells'
        : `Quote a value that holds ${JSON.stringify(separator)}`;
    throw invalid(
      `this row has ${counted(cells.length, 'cell')}, and the header ${width}. ${fix}.`,
      { file, line },
    );
  }
  return rowsOf(
    header.cells.slice(0, width),
    body.map(({ cells, line }) => ({ cells, place: `line ${line}` })),
    (problem, index) => invalid(problem, { file, line: (body[index] ?? header).line }),
  );
}

/** The rows that are not empty. */
function linesOf(text: string, delimiter: string, file: string): Line[] {
  const lines: Line[] = [];
  let last = 0;
  try {
    parse(text.replace(/\r\n?/g, '\n'), {
      delimiter,
      bom: true,
      trim: true,
      relax_column_count: true,
      relax_quotes: true,
      // A title and a header come on top of the most rows that a jobspec may have.
      to: 2 * LIMITS.tasks,
      on_record(cells: string[], context) {
        if (cells.some(Boolean) && !FENCE.test(cells.join())) lines.push({ cells, line: last + 1 });
        last = context.lines;
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw invalid(
      'a quote on this row is not closed where its cell ends. Write a quote within quotes as "".',
      { file, line: last + 1 },
    );
  }
  return lines;
}
