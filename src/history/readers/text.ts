// A history's text as lines, or whole, within the limits.
import { invalid } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import { formatSize } from '../../model/units.ts';

export const MOST_LINES_ABOVE_HEADER = 100;

/** Refuses a trace of more lines than the limit, which leaves one for the header. */
export function checkLines(lines: number, file?: string): void {
  if (lines > LIMITS.traceRows + 1)
    throw invalid(`this has over ${LIMITS.traceRows.toLocaleString('en')} lines. Split it.`, {
      file,
    });
}

export function checkRowLength(length: number, file?: string): void {
  if (length > LIMITS.traceRowLength)
    throw invalid('a row is over 1 MB, so this is no trace.', { file });
}

/**
 * Gives each line to `take`, with its number from 1. It returns what followed the last line break,
 * which `take` has had too. That is empty unless the file may be cut short.
 */
export async function eachLine(
  chunks: AsyncIterable<string>,
  file: string | undefined,
  take: (line: string, number: number) => void,
): Promise<string> {
  let count = 0;
  const give = (line: string): void => {
    checkLines(++count, file);
    checkRowLength(line.length, file);
    // Files that were joined end to end each keep their byte order mark.
    take(line.startsWith('\uFEFF') ? line.slice(1) : line, count);
  };
  let rest = '';
  for await (const chunk of chunks) {
    // A carriage return at the very end may be half of a line break.
    const lines = (rest + chunk).split(/\r\n|\r(?!$)|\n/);
    rest = lines.pop()!;
    for (const line of lines) give(line);
    checkRowLength(rest.length, file);
  }
  if (rest !== '') give(rest.replace(/\r$/, ''));
  return rest;
}

export async function wholeText(chunks: AsyncIterable<string>, file?: string): Promise<string> {
  let text = '';
  for await (const chunk of chunks) {
    if (text.length + chunk.length > LIMITS.fileBytes)
      throw invalid(`this is over ${formatSize(LIMITS.fileBytes)}. Split it.`, { file });
    text += chunk;
  }
  return text;
}
