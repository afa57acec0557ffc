// The operators that need both of their operands.
import { compare, equal, isIn } from './compare.ts';
import { resolved } from './file-paths.ts';
import { allow, joined } from './limits.ts';
import { matches } from './patterns.ts';
import { Problem, unsupported } from './problems.ts';
import { Quantity } from './quantity.ts';
import { asNumber, changeable, isTrue, kindOf, mapOf, show, type Value, View } from './values.ts';

type Operators<Left, Right = Value> = Readonly<
  Partial<Record<string, (left: Left, right: Right) => Value | undefined>>
>;

const ANY: Operators<Value> = {
  '==': equal,
  '!=': (left, right) => !equal(left, right),
  '<': (left, right) => compare(left, right) < 0,
  '<=': (left, right) => compare(left, right) <= 0,
  '>': (left, right) => compare(left, right) > 0,
  '>=': (left, right) => compare(left, right) >= 0,
  '<=>': compare,
  in: isIn,
  '!in': (left, right) => !isIn(left, right),
  '=~': (left, right) => matches(show(left), show(right), false),
  '==~': (left, right) => left !== null && matches(show(left), show(right), true),
};

const BOOLEANS: Operators<boolean, boolean> = {
  '&': (left, right) => left && right,
  '|': (left, right) => left || right,
  '^': (left, right) => left !== right,
};

const NUMBERS: Operators<number, number> = {
  '+': (left, right) => decimal(left + right),
  '-': (left, right) => decimal(left - right),
  '*': (left, right) => decimal(left * right),
  '/': (left, right) => decimal(left / divisor(right)),
  '%': (left, right) => decimal(left % divisor(right)),
  '**': (left, right) => decimal(left ** right),
  '<<': (left, right) => left * 2 ** right,
  '>>': (left, right) => Math.floor(left / 2 ** right),
  '..': (from, to) => range(from, to, Math.abs(to - from) + 1),
  '..<': (from, to) => range(from, to, Math.abs(to - from)),
};

const QUANTITIES: Operators<Quantity> = {
  '+': (left, right) => sum(left, right, 1),
  '-': (left, right) => sum(left, right, -1),
  '*': ({ kind, amount }, factor) => new Quantity(kind, decimal(amount * asNumber(factor))),
  '/': ({ kind, amount }, parts) =>
    new Quantity(kind, Math.round(amount / divisor(asNumber(parts)))),
};

const TEXTS: Operators<string> = {
  '/': (left, right) => (typeof right === 'string' ? resolved(left, right) : undefined),
  '+': (left, right) => joined([left, show(right)]),
  '<<': (left, right) => joined([left, show(right)]),
  '-': (left, right) => joined([left.replace(show(right), '')]),
};

const LISTS: Operators<Value[]> = {
  '+': (left, right) => {
    const more = Array.isArray(right) ? right : [right];
    allow(left.length + more.length);
    return left.concat(more);
  },
  '-': (left, right) => left.filter((item) => !isIn(item, Array.isArray(right) ? right : [right])),
  '<<': (left, right) => (changeable(left).push(right), left),
};

export function operate(operator: string, left: Value, right: Value): Value {
  const result = ANY[operator]?.(left, right) ?? byKind(operator, left, right);
  if (result !== undefined) return result;
  const what = `${kindOf(left)} ${operator} ${kindOf(right)}`;
  if (left !== null && right !== null) throw unsupported(what);
  throw new Problem(`${what} has no value.`, 'NullPointerException');
}

function byKind(operator: string, left: Value, right: Value): Value | undefined {
  if (typeof left === 'string') return TEXTS[operator]?.(left, right);
  if (left instanceof View && left.text !== undefined) return TEXTS[operator]?.(left.text, right);
  if (Array.isArray(left)) return LISTS[operator]?.(left, right);
  if (left instanceof Quantity) return QUANTITIES[operator]?.(left, right);
  if (typeof left === 'number' && typeof right === 'number')
    return NUMBERS[operator]?.(left, right);
  if (typeof left === 'boolean') return BOOLEANS[operator]?.(left, isTrue(right));
  if (operator === '*' && typeof left === 'number' && right instanceof Quantity)
    return operate('*', right, left);
  if (operator !== '+') return undefined;
  if (typeof right === 'string' && (left === null || typeof left === 'number'))
    return joined([show(left), right]);
  const [first, second] = [mapOf(left), mapOf(right)];
  if (!first || !second) return undefined;
  allow(first.size + second.size);
  return new Map([...first, ...second]);
}

/** Groovy's fractions are decimal, so 1.1 × 10 is 11 and not a little more. */
function decimal(number: number): number {
  return Number.isInteger(number) ? number : Number(number.toPrecision(15));
}

function divisor(number: number): number {
  if (number === 0) throw new Problem('this divides by zero.', 'ArithmeticException');
  return number;
}

function range(from: number, to: number, length: number): number[] {
  allow(length);
  return new Array<number>(Math.floor(length))
    .fill(from)
    .map((_, i) => (to < from ? from - i : from + i));
}

function sum(left: Quantity, right: Value, sign: number): Quantity | undefined {
  if (right === null && left.kind === 'memory') return left;
  if (!(right instanceof Quantity) || right.kind !== left.kind) return undefined;
  return new Quantity(left.kind, left.amount + sign * right.amount);
}
