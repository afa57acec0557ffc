import { z } from 'zod';
import { invalid } from './errors.ts';
import { parseIdset } from './idset.ts';
import { reading } from './schema.ts';

/** From `min` to `max` (or without end), stepping by an operator: Flux's RFC 14. */
export interface CountRange {
  min: number;
  max?: number;
  operator?: '+' | '*' | '^';
  operand?: number;
}

/** A number, with thousandths on a leaf; a range; a range as text (`'2-16:2:*'`, `'4+'`); or a set (`'4,9,16'`). */
export type Count = number | CountRange | string;

/** The counts `first`, `first + stride`, … up to `last`. */
export type CountRun = readonly [first: number, last: number, stride: number];

/** A counted leaf, such as a core or a GPU, can be shared in so many parts. */
export const WHOLE = 1000;

/** Rounds up to thousandths, past any error in the arithmetic that gave the amount. */
export function upToThousandths(amount: number): number {
  if (Number.isInteger(amount)) return amount;
  return Math.max(Math.sign(amount), Math.ceil(amount * WHOLE - 1e-6)) / WHOLE;
}

/** The part of a count that is a share of one leaf: 0.25 of 2.25. */
export function shareIn(count: number): number {
  return (Math.round(count * WHOLE) % WHOLE) / WHOLE;
}

export function isFraction(count: Count | undefined): count is number {
  return typeof count === 'number' && !Number.isInteger(count);
}

const RANGE = /^\[?(\d+)(?:-(\d+)|\+)(?::(\d+)(?::([+*^]))?)?\]?$/;

/** The counts that will do, in ascending order. */
export function runsOf(count: Count = 1): CountRun[] {
  if (typeof count === 'number') return [[count, count, 1]];
  if (typeof count !== 'string') return rangeRuns(count);

  const [, min, max, operand = '1', operator = '+'] = RANGE.exec(count) ?? [];
  if (min !== undefined) {
    return rangeRuns({
      min: Number(min),
      max: max === undefined ? undefined : Number(max),
      operator: operator as CountRange['operator'],
      operand: Number(operand),
    });
  }
  const runs = /^[\d[\],\s-]+$/.test(count) ? parseIdset(count) : [];
  if (runs.length > 0 && runs.every(([first], i) => first > (runs[i - 1]?.[1] ?? 0))) {
    return runs.map(([first, last]) => [first, last, 1]);
  }
  throw invalid(`"${count}" is not a count. Write 4, "2-16", "4+" or an ascending set "4,9,16".`);
}

function rangeRuns({ min, max = Infinity, operator = '+', operand = 1 }: CountRange): CountRun[] {
  if (min < 1) throw invalid('min must be at least 1.');
  if (max < min) throw invalid(`max (${max}) must be at least min (${min}).`);
  const next = (count: number): number =>
    operator === '+' ? count + operand : operator === '*' ? count * operand : count ** operand;
  if (next(min) <= min) {
    throw invalid(`${min} ${operator} ${operand} never grows. Raise min or the operand.`);
  }
  if (operator === '+')
    return [[min, max - (max === Infinity ? 0 : (max - min) % operand), operand]];

  const runs: CountRun[] = [];
  for (let count = min; count <= max && Number.isSafeInteger(count); count = next(count)) {
    runs.push([count, count, 1]);
  }
  return runs;
}

export function leastOf(count: Count = 1): number {
  return typeof count === 'number' ? count : runsOf(count)[0]![0];
}

const range = z
  .strictObject({
    min: z.int(),
    max: z.int().optional(),
    operator: z.enum(['+', '*', '^']).optional(),
    operand: z.int().optional(),
  })
  .refine(({ operator, operand }) => (operator === undefined) === (operand === undefined), {
    error: 'operator and operand go together. Give both, or neither.',
  });

/** A number of counted leaves, which may have thousandths. What is finer is rounded up. */
export function leavesSchema(least: number): z.ZodNumber {
  return z.number().min(least).max(Number.MAX_SAFE_INTEGER).overwrite(upToThousandths);
}

function countOf(number: z.ZodType<number, number>, kind: string): z.ZodType<Count, Count> {
  return z
    .union([number, z.string(), range], {
      error: `must be ${kind}, or a range such as "2-16" or { min: 2, max: 16 }.`,
    })
    .transform(reading((count: Count) => (runsOf(count), count)));
}

export const countSchema = countOf(z.int().min(1), 'a whole number');

/** Whoever uses it checks that only a leaf has a fraction. */
export const fractionalCountSchema = countOf(leavesSchema(1 / WHOLE), 'a number');
