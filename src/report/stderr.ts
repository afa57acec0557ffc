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
const WORD = /[\p{L}\p{N}]+/gu;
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

/** A path, or a word with a digit in it, unless that is the code of an error. */
const PARTICULAR =
  /\S*\/\S*|(?<!(?:errno|error|code|status|http|signal)\W{1,2})\b[\w.-]*\d[\w.-]*/gi;
const LONGEST_ERROR = 300;

/**
 * What a failure said, without what is particular to its task, so that it is equal for the same error in
 * two tasks. `own` are the task's tag and cells. A lack of room is one error, however a tool words it.
 */
export function errorIn(record: TraceRecord, own: readonly string[]): string {
  const stderr = /^(error|submit-error)$/.test(record.cause ?? 'error') && stderrOf(record);
  if (!stderr) return '';
  const { lines, error } = stderr;
  // allot's own notes on a failure come after what the command said.
  const line =
    lines[error ?? -1] ?? lines.findLast((one) => !one.startsWith('allot: ')) ?? lines[0]!;
  const words = new Set(own.flatMap((value) => value.match(WORD) ?? []));
  return line
    .slice(0, LONGEST_ERROR)
    .replace(PARTICULAR, '#')
    .replace(WORD, (word) => (words.has(word) ? '#' : word))
    .replace(/#(\W*#)+/g, '#');
}

/** At most `count` lines, which hold the error and as much as they can of what follows it. */
export function excerptOf({ lines, error }: Stderr, count: number): Stderr {
  const from = Math.max(0, Math.min((error ?? Infinity) - 1, lines.length - count));
  return { lines: lines.slice(from, from + count), error: error && error - from };
}
