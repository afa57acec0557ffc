// Which line of a command's last words says what went wrong.
import { causeOf } from '../model/causes.ts';
import type { TraceRecord } from '../model/record.ts';

export interface Stderr {
  readonly lines: readonly string[];
  /** The index of the line that gives the error, if one can be told. */
  readonly error?: number;
}

const COLOURS = /\p{Cc}\[[\d;]*[A-Za-z]/gu;
const ERROR = /(error|exception)\b|\b(fatal|panic(ked)?|killed|segmentation fault)\b|^\[E::/i;
/** A frame of a stack names classes and files, and these may be called `Error` too. */
const FRAME = /^\s+(at |File ")/;

/** The error is the line that tells the failure's cause, or else the last that speaks of one. */
export function stderrOf({ message, cause }: TraceRecord): Stderr | undefined {
  if (!message?.trim()) return undefined;
  const lines = message.replace(COLOURS, '').trimEnd().split('\n');
  const tellsCause = (line: string): boolean =>
    cause !== 'error' && causeOf({ exitCode: 1, message: line }) === cause;
  const error = [
    lines.findLastIndex(tellsCause),
    lines.findLastIndex((line) => ERROR.test(line) && !FRAME.test(line)),
  ].find((index) => index >= 0);
  return { lines, error };
}

/** At most `count` lines, which hold the error and as much as they can of what follows it. */
export function excerptOf({ lines, error }: Stderr, count: number): Stderr {
  const from = Math.max(0, Math.min((error ?? Infinity) - 1, lines.length - count));
  return { lines: lines.slice(from, from + count), error: error && error - from };
}
