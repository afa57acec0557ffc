import { z } from 'zod';
import { isMap, listOf, numberOrText, orShort, scalar, word } from './schema.ts';
import { formatDuration, formatSize, readDuration, readSize } from './units.ts';

export type Value = string | number | boolean;

/** What a vertex says of itself. A list stands for all of its values. */
export type Attributes = Readonly<Record<string, Value | readonly Value[]>>;

/** A test of one attribute. All the parts that are given must hold. */
export interface FieldTerm {
  field: string;
  /** Any of these values. */
  match?: Value | readonly Value[];
  /** Another word for `match`. */
  value?: Value | readonly Value[];
  /** None of these values. */
  not?: Value | readonly Value[];
  min?: number | string;
  max?: number | string;
  /** Whether the attribute is there, and is not `false`. */
  exists?: boolean;
  /** Only a label. */
  name?: string;
}

/** Other terms, combined. `not` holds unless all of its terms do. */
export interface LogicTerm {
  field?: undefined;
  and?: readonly Term[];
  or?: readonly Term[];
  not?: Term | readonly Term[];
  name?: string;
}

/** A test of a vertex's attributes, as in a shape's `requires`. */
export type Term = FieldTerm | LogicTerm;

export function asList<T>(value: T | readonly T[] | undefined): readonly T[] {
  return Array.isArray(value) ? value : value === undefined ? [] : [value as T];
}

/** A value as a number to compare: `maxTime` is a duration, and other text may be a size. */
export function magnitude(field: string, value: Value): number | undefined {
  if (typeof value !== 'string') return typeof value === 'number' ? value : undefined;
  if (field === 'maxTime') return readDuration(value);
  return value.trim() !== '' && Number.isFinite(Number(value)) ? Number(value) : readSize(value);
}

export function describeTerm(term: Term): string {
  if (term.field === undefined) {
    const group = (terms: readonly Term[], joint: string): string =>
      terms.length === 1 ? describeTerm(terms[0]!) : `(${terms.map(describeTerm).join(joint)})`;
    const parts = [
      term.and && group(term.and, ' and '),
      term.or && group(term.or, ' or '),
      term.not && `not ${group(asList(term.not), ' and ')}`,
    ];
    return term.name ?? parts.filter(Boolean).join(' and ');
  }

  const { field, match = term.value, not, min, max, exists } = term;
  const parts = [
    match !== undefined && `${field} = ${describeValues(asList(match))}`,
    not !== undefined && `${field} ≠ ${describeValues(asList(not))}`,
    min !== undefined && `${field} ≥ ${describeBound(field, min)}`,
    max !== undefined && `${field} ≤ ${describeBound(field, max)}`,
    exists !== undefined && (exists ? field : `not ${field}`),
  ];
  return parts.filter(Boolean).join(' and ');
}

function describeValues(values: readonly Value[]): string {
  return values.length > 4 ? `${values.slice(0, 3).join(', ')}, …` : values.join(' or ');
}

function describeBound(field: string, bound: number | string): string {
  if (typeof bound === 'string') return bound;
  if (field === 'maxTime') return formatDuration(bound);
  return field === 'memory' ? formatSize(bound) : String(bound);
}

const values = z.union([scalar, z.array(scalar)], { error: 'must be a value, or a list of them.' });
const bound = numberOrText('4 or "16 GB"').optional();
const TESTS = ['match', 'value', 'not', 'min', 'max', 'exists'] as const;

export const attributesSchema: z.ZodType<Attributes, Attributes> = z.record(word, values);

const term = z
  .strictObject({
    name: z.string().optional(),
    field: word.optional(),
    match: values.optional(),
    value: values.optional(),
    min: bound,
    max: bound,
    exists: z.boolean().optional(),
    get and(): z.ZodOptional<z.ZodArray<z.ZodType>> {
      return z.array(term).optional();
    },
    get or(): z.ZodOptional<z.ZodArray<z.ZodType>> {
      return z.array(term).optional();
    },
    get not(): z.ZodOptional<z.ZodType> {
      return z.union([values, listOf(term)], { error: 'must be values, or terms.' }).optional();
    },
  })
  .superRefine((given, context) => {
    const complain = (message: string, ...path: string[]): void =>
      context.addIssue({ code: 'custom', message, path });
    const { field, and, or, not } = given;
    const negatesTerms = asList(not).some(isMap);

    if (field === undefined) {
      const tested = TESTS.some((key) => key !== 'not' && given[key] !== undefined);
      if (tested || !(and ?? or ?? not) || !asList(not).every(isMap)) {
        complain('a term needs a field, as in { field: cpu.target, match: amd64 }.');
      }
      return;
    }
    if (and ?? or ?? negatesTerms) complain('a term tests a field or combines terms, not both.');
    if (TESTS.every((key) => given[key] === undefined)) {
      complain(`say what ${field} must be, with match, not, min, max or exists.`);
    }
    if (given.match !== undefined && given.value !== undefined) {
      complain('is another word for match. Give only one.', 'value');
    }
    for (const key of ['min', 'max'] as const) {
      if (magnitude(field, given[key] ?? 0) === undefined)
        complain('must be a number or size.', key);
    }
  });

/** Terms in a list, one alone, or compspec's older map: `{ io.archspec: { cpu.target: amd64 } }`. */
export const requiresSchema = orShort(listOf(term), { type: 'object' }, (given) => {
  const isLogic = isMap(given) && ['field', 'and', 'or', 'not'].some((key) => key in given);
  if (!isMap(given) || isLogic) return given;
  return Object.entries(given).flatMap(([name, fields]): object[] =>
    isMap(fields)
      ? Object.entries(fields).map(([field, match]) => ({ name, field, match }))
      : [{ field: name, match: fields }],
  );
}) as z.ZodType<Term[]>;
