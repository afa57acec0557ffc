// The building blocks of every schema, and the one way in which a schema's complaint becomes an error.
import { z } from 'zod';
// The build leaves this import out for browsers.
import { compile } from 'zod/v4/core';
import { AllotError, invalid, type Place } from './errors.ts';
import { suggest } from '../lib/suggest.ts';
import { MB, parseDuration, parseSize } from './units.ts';

export type Path = readonly PropertyKey[];

/** Makes the error for a problem at a path, adding whatever else the caller knows of the place. */
export type Complain = (problem: string, path: Path) => AllotError;

/** Complains of a value that was passed in code, such as a task. */
export function about(subject: string, place?: Place): Complain {
  return (problem, path) => invalid(problem, { ...place, path: [subject, ...path] });
}

/** Complains of a part of what `complain` is about. */
export function within(complain: Complain, ...outer: Path): Complain {
  return (problem, path) => complain(problem, [...outer, ...path]);
}

/** Runs a check that throws an {@link AllotError} with no place, and gives that a place. */
export function placed<T>(complain: Complain, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof AllotError ? complain(error.problem, error.path ?? []) : error;
  }
}

export type Parser<T> = Pick<z.ZodType<T>, 'safeParse'>;

const USES_BEFORE_COMPILING = 16;

/** For a schema on a hot path. To compile it takes milliseconds, so that waits until it proves hot. */
export function compiled<T>(schema: z.ZodType<T>): Parser<T> {
  let [current, uses] = [schema, 0];
  return {
    safeParse(value, params) {
      if (++uses === USES_BEFORE_COMPILING) current = compile(schema);
      return current.safeParse(value, params);
    },
  };
}

/** zod generates code for each object on its first parse. A short command ends before that pays. */
const PARSES_BEFORE_GENERATING = 100;
let parses = 0;

/** Parses, or throws the problem that best explains the failure. */
export function parse<T>(schema: Parser<T>, value: unknown, complain: Complain): T {
  try {
    const params = ++parses <= PARSES_BEFORE_GENERATING ? { jitless: true } : undefined;
    const quick = schema.safeParse(value, params);
    if (quick.success) return quick.data;
    throw complain(...complaintOf(schema, value));
  } catch (error) {
    throw error instanceof RangeError ? complain('is nested too deeply.', []) : error;
  }
}

/** Wording slows every parse down, so only a failure pays for it, by being parsed again. */
function complaintOf(schema: Parser<unknown>, value: unknown): [problem: string, path: Path] {
  return clearest(schema.safeParse(value, { error: wordIssue }).error!.issues);
}

function clearest(issues: readonly z.core.$ZodIssue[]): [problem: string, path: Path] {
  // A misspelt key also makes the right one seem missing; the spelling is the cause.
  const unknown = issues.find((issue) => issue.code === 'unrecognized_keys');
  if (unknown) return [unknown.message, [...unknown.path, unknown.keys[0]!]];

  const first = issues[0]!;
  const isOtherForm = ({ code, path }: z.core.$ZodIssue): boolean =>
    path.length === 0 && ['invalid_type', 'invalid_union', 'invalid_value'].includes(code);
  const inner =
    first.code === 'invalid_union'
      ? first.errors.find((form) => !form.some(isOtherForm))
      : first.code === 'invalid_key' && first.issues;
  if (!inner) return [first.message, first.path];
  const [problem, path] = clearest(inner);
  return [problem, [...first.path, ...path]];
}

const KINDS: Record<string, string> = {
  array: 'a list',
  object: 'a map of keys and values',
  record: 'a map of keys and values',
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
};

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  const found = show(issue.input);
  switch (issue.code) {
    case 'unrecognized_keys': {
      const { inst } = issue;
      const known =
        inst instanceof z.ZodObject
          ? Object.keys(inst.shape)
          : [...((inst as z.ZodRecord).keyType._zod.values ?? [])].map(String);
      return `unknown key. ${suggest(issue.keys[0]!, known)}`;
    }
    case 'invalid_type': {
      const kind = KINDS[issue.expected] ?? issue.expected;
      if (issue.expected === 'number' && /^"\d+"$/.test(found))
        return `must be ${kind}. Remove the quotes from ${found}.`;
      return issue.input === undefined
        ? `is missing. Give ${kind}.`
        : `must be ${kind}, not ${found}.`;
    }
    case 'invalid_union':
      return `cannot be ${found}.`;
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.map(String).join(', ')}, not ${found}.`;
    case 'too_small':
      if (issue.origin !== 'number') return 'must not be empty.';
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, not ${found}.`;
    case 'too_big':
      return issue.origin === 'number'
        ? `must be at most ${issue.maximum}, not ${found}.`
        : undefined;
    default:
      return undefined;
  }
}

function show(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'function') return 'a function';

  if (isMap(value)) return 'a map';
  return typeof value === 'string'
    ? JSON.stringify(value.slice(0, 60))
    : String(value).replace('null', 'empty');
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Makes a zod transform of a function that throws an {@link AllotError} on bad input. */
export function reading<In, Out>(
  read: (input: In) => Out,
): (input: In, context: z.core.ParsePayload) => Out {
  return (input, context) => {
    try {
      return read(input);
    } catch (error) {
      if (!(error instanceof AllotError)) throw error;
      context.issues.push({ code: 'custom', message: error.message, input });
      return z.NEVER;
    }
  };
}

/**
 * Parses with `schema`, out of sight of the schema around it. zod does not compile a schema in which
 * it can see recursion, and one that is not compiled is several times slower.
 */
export function apart<Output>(schema: Parser<Output>): z.ZodType<Output> {
  return z.unknown().transform((input, context) => {
    const quick = schema.safeParse(input);
    if (quick.success) return quick.data;
    const [message, path] = complaintOf(schema, input);
    context.issues.push({ code: 'custom', message, path: [...path], input });
    return z.NEVER;
  });
}

/** Accepts a short form too, by rewriting it as the long one. `shortForm` is its JSON Schema. */
export function orShort<Short, Schema extends z.ZodType>(
  schema: Schema,
  shortForm: object | 'item',
  lengthen: (value: unknown) => unknown,
): z.ZodType<z.output<Schema>, z.input<Schema> | Short> {
  return z.preprocess(lengthen, schema).meta({ shortForm }) as z.ZodType<
    z.output<Schema>,
    z.input<Schema> | Short
  >;
}

/** A list, or one item without the list. */
export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodType<z.output<Item>[], z.input<Item> | readonly z.input<Item>[]> {
  return orShort<z.input<Item>, z.ZodArray<Item>>(z.array(item), 'item', (value) =>
    Array.isArray(value) || value === undefined ? value : [value],
  );
}

export const word = z.string().min(1);

export const scalar = z.union([z.string(), z.number(), z.boolean()], {
  error: 'must be text, a number, true or false.',
});

/** Text, where YAML may have read `8` or `true` as something else. */
export const text = scalar.transform(String);

export function numberOrText(example: string): z.ZodType<number | string, number | string> {
  return z.union([z.number(), z.string()], {
    error: ({ input }) => `must be a value such as ${example}, not ${show(input)}.`,
  });
}

/** Reads a size, refusing the bare number that someone surely meant as MB or GB. */
export function readSaneSize(input: number | string): number {
  const bytes = parseSize(input);
  if (bytes === 0) throw invalid('must be above 0. Leave it out instead.');
  if (bytes >= MB || Number.isNaN(Number(input))) return bytes;
  throw invalid(
    `${input} would be ${input} bytes. Add a unit, as in "${input} ${bytes < 1000 ? 'GB' : 'MB'}".`,
  );
}

/** The schema of a size, for a plugin's options: takes `'4 GB'` or bytes, and gives bytes. */
export const size = numberOrText('"4 GB"').transform(reading(readSaneSize));

/** The schema of a duration: takes `'2h 30m'` or milliseconds, and gives milliseconds. */
export const duration = numberOrText('"2h 30m"').transform(reading(parseDuration));

/** As `duration`, but refuses the bare number that someone surely meant as seconds or hours. */
export const timeLimit = numberOrText('"2h 30m"').transform(
  reading((given) => {
    const time = parseDuration(given);
    if (time >= 1000 || (time > 0 && Number.isNaN(Number(given)))) return time;
    throw invalid(`${given} would be ${time}ms. Add a unit, as in "${given}m" or "${given}h".`);
  }),
);

/** All that a process can have, as a copy of a shell's own does: bash exports `ml` as `BASH_FUNC_ml%%`. */
export const anyEnvironment = z.record(
  z.string().regex(/^[^=\0]+$/, 'is not a variable name, which cannot hold "=".'),
  text,
);

export const environment = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, 'is not a variable name. Use letters, digits and _.'),
  text,
);
