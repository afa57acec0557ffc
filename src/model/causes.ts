// Why an attempt failed. The host, advice and the report all go by these rules.
import { z } from 'zod';
import { MESSAGE_RULES, type MessageRule, NOTICES } from './cause-messages.ts';
import { invalid, messageOf } from './errors.ts';
import { type Cause, CAUSES, type ParsedOutcome } from './outcome.ts';
import { listOf, reading, word } from './schema.ts';
import { MINUTE } from './units.ts';

function ruleOf(given: number | string | RegExp): number | RegExp {
  if (given === 0) throw invalid('0 is the exit code of a success.');
  try {
    return typeof given === 'number' ? given : new RegExp(given);
  } catch (error) {
    throw invalid(`${messageOf(error)}.`);
  }
}

const ruleSchema = z.union([z.int(), word, z.instanceof(RegExp)], {
  error: 'must be an exit code or a regular expression.',
});

/** For each cause, its exit codes, and regular expressions that tell it from what a failure printed. */
export const causesSchema = z.partialRecord(
  z.enum(CAUSES),
  listOf(ruleSchema.transform(reading(ruleOf))),
);

export type CausePatterns = z.output<typeof causesSchema>;

/** A shell reports a signal as 128 plus its number. Python reports it as negative, and exits with that modulo 256. */
const exitsOf = (signal: number): number[] => [128 + signal, -signal, 256 - signal];

const SIGTERM_EXITS = exitsOf(15);

/** 140 is SIGUSR2, the warning before a scheduler's time limit. The codes from 50001 are Google Batch's. */
const EXITS: CausePatterns = {
  'out-of-memory': exitsOf(9),
  timeout: [140, 50_005],
  preempted: [50_001],
  'node-failure': [50_002, 50_003, 50_006],
};

/** The exit codes that give a cause with no other evidence. */
export const KNOWN_EXITS = Object.values(EXITS).flat() as readonly number[];

/** Longer lines are searched in pieces, so that no pattern takes long over one. */
const LINE = /[^\r\n]{1,1000}(?!\S)|[^\r\n]{1,1000}/g;

/** Why an outcome is a failure; undefined if it is not one. Times are in milliseconds. */
export function causeOf(
  outcome: ParsedOutcome,
  realtime = 0,
  limit = Infinity,
  own: CausePatterns = {},
): Cause | undefined {
  const { cause, exitCode, signal, message = '' } = outcome;
  if (cause || !(exitCode || signal)) return cause;
  const notice = firstMatch(message, NOTICES)?.cause;
  if (realtime >= limit) return notice === 'out-of-memory' ? notice : 'timeout';
  const byOwnExit = causeOfExit(exitCode, own);
  if (byOwnExit) return byOwnExit;
  // A scheduler sends the same signals for several reasons, so its word outranks them.
  const byExit = causeOfExit(exitCode, EXITS) ?? (signal === 'SIGKILL' && 'out-of-memory');
  if (byExit) return notice ?? byExit;
  const isTerminated = signal === 'SIGTERM' || SIGTERM_EXITS.includes(exitCode!);
  if (isTerminated && isJustShort(realtime, limit)) return notice ?? 'timeout';
  // A user's pattern may span the lines of a message.
  const spanning = patternsIn(own).find(([, pattern]) => message.search(pattern) >= 0);
  return spanning?.[0] ?? evidenceIn(message, own)?.cause ?? 'error';
}

/** Applies a user's own rules, in place, to failures that were read from a trace without them. */
export function applyCauses(
  records: readonly { status: string; exit?: number; message?: string; cause?: Cause }[],
  given?: z.input<typeof causesSchema>,
): void {
  if (!given) return;
  const own = causesSchema.parse(given);
  for (const record of records) {
    const { status, exit, message, cause } = record;
    if (status !== 'FAILED') continue;
    const byMessage = cause === 'error' ? causeOf({ exitCode: 1, message }, 0, 1, own) : cause;
    record.cause = causeOfExit(exit, own) ?? byMessage;
  }
}

/** Whether a failure with no better cause ended as tasks do when their machine is taken away. */
export function mayBeLostMachine(exitCode: number | undefined): boolean {
  return !exitCode || SIGTERM_EXITS.includes(exitCode);
}

/** The outcome without its `output`. Lines of that which tell a cause are added to the `message`. */
export function withEvidence(outcome: ParsedOutcome, own: CausePatterns): ParsedOutcome {
  if (outcome.output === undefined) return outcome;
  const { output, ...rest } = outcome;
  const { message = '' } = rest;
  const told = evidenceIn(message, own) ? undefined : evidenceIn(output, own);
  const found = [...(told?.lines ?? []), ...(firstMatch(output, NOTICES)?.lines ?? [])];
  const lines = [...new Set(found)].filter((line) => !message.includes(line));
  if (lines.length === 0) return rest;
  return { ...rest, message: [message, 'Its output also has:', ...lines].join('\n').trimStart() };
}

/** A scheduler's clock starts before the command does, and its signal may come a minute or two early. */
export function isJustShort(realtime: number, limit: number): boolean {
  return realtime >= Math.max(0.9 * limit, Math.min(0.95 * limit, limit - 2 * MINUTE));
}

function causeOfExit(exitCode: number | undefined, table: CausePatterns): Cause | undefined {
  return CAUSES.find((cause) => table[cause]?.includes(exitCode!));
}

/** The cause that a text tells, and the lines that tell it. */
export interface Evidence {
  readonly cause: Cause;
  readonly lines: string[];
}

export function evidenceIn(text: string, own: CausePatterns): Evidence | undefined {
  return firstMatch(text, [...patternsIn(own), ...MESSAGE_RULES]);
}

function firstMatch(text: string, rules: readonly MessageRule[]): Evidence | undefined {
  const lines = text.match(LINE)?.map((line) => line.trim()) ?? [];
  for (const [cause, ...patterns] of rules) {
    const found = patterns.map((pattern) => lines.findLast((line) => line.search(pattern) >= 0));
    if (found.every((line) => line !== undefined)) return { cause, lines: [...new Set(found)] };
  }
  return undefined;
}

function patternsIn(own: CausePatterns): (readonly [Cause, RegExp])[] {
  return Object.entries(own).flatMap(([cause, list]) =>
    list.filter((one) => one instanceof RegExp).map((one) => [cause as Cause, one] as const),
  );
}
