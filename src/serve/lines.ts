import type { Readable } from 'node:stream';

export const LONGEST_LINE = 2 ** 24;

/**
 * Calls back with each line that is not blank, or with undefined for one that is too long. Unlike
 * readline, it is bounded, and ends a line only at `\n`: JSON may hold a bare U+2028.
 */
export function onLines(input: Readable, callback: (line: string | undefined) => void): void {
  let rest: string | undefined = '';
  const extend = (text: string): void => {
    rest = rest === undefined || rest.length + text.length > LONGEST_LINE ? undefined : rest + text;
  };
  const endLine = (): void => {
    const line = rest?.trim();
    rest = '';
    if (line !== '') callback(line);
  };
  input.setEncoding('utf8').on('end', endLine);
  input.on('data', (chunk: string) => {
    for (const [index, text] of chunk.split('\n').entries()) {
      if (index > 0) endLine();
      extend(text);
    }
  });
}
