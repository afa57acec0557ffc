// The methods of each kind of value. One takes no more arguments than it declares, and gets null
// for those that are left out.
import { cast } from './casts.ts';
import { compare, equal, isIn } from './compare.ts';
import { allow, deeper, joined, spend } from './limits.ts';
import { operate } from './operators.ts';
import { expressionOf, matches, patiently } from './patterns.ts';
import { Problem, unsupported } from './problems.ts';
import { Quantity } from './quantity.ts';
import {
  asClosure,
  asList,
  asNumber,
  asText,
  changeable,
  Closure,
  isTrue,
  show,
  View,
} from './values.ts';
import type { Value } from './values.ts';

export type Methods<Self> = Readonly<Record<string, (self: Self, ...args: Value[]) => Value>>;

export const OF_ANY: Methods<Value> = {
  toString: (self: Value) => show(self),
  equals: equal,
  compareTo(self, other) {
    if (other === null) throw new Problem('this compares with null.', 'NullPointerException');
    return compare(self, other);
  },
  plus: (self, other) => operate('+', self, other),
  minus: (self, other) => operate('-', self, other),
  multiply: (self, other) => operate('*', self, other),
  div: (self, other) => operate('/', self, other),
  toInteger: (self) => cast(self, 'int'),
  toLong: (self) => cast(self, 'long'),
  toFloat: (self) => cast(self, 'float'),
  toDouble: (self) => cast(self, 'double'),
  toBigDecimal: (self) => cast(self, 'BigDecimal'),
  toMemory: (self) => cast(self, 'MemoryUnit'),
  toDuration: (self) => cast(self, 'Duration'),
};

export const OF_NUMBERS: Methods<number> = {
  intValue: Math.trunc,
  longValue: Math.trunc,
  abs: Math.abs,
  round: Math.round,
  intdiv: (self, other) => Math.trunc(asNumber(operate('/', self, other))),
  power: (self, other) => operate('**', self, other),
};

/** `toGiga()`, `getGiga()` and so on, which round down. */
function inUnits(units: Record<string, number>): Methods<Quantity> {
  const methods = Object.entries(units).flatMap(([name, size]) =>
    ['to', 'get'].map((verb) => [verb + name, ({ amount }: Quantity) => Math.floor(amount / size)]),
  );
  return Object.fromEntries(methods) as Methods<Quantity>;
}

export const OF_QUANTITIES: Record<Quantity['kind'], Methods<Quantity>> = {
  memory: {
    ...inUnits({ Bytes: 1, Kilo: 2 ** 10, Mega: 2 ** 20, Giga: 2 ** 30 }),
    toUnit: ({ amount }, unit) =>
      Math.floor(amount / Quantity.parse('memory', `1${asText(unit)}`).amount),
  },
  duration: inUnits({ Millis: 1, Seconds: 1e3, Minutes: 6e4, Hours: 36e5, Days: 864e5 }),
};

export const OF_TEXTS: Methods<string> = {
  size: (self) => self.length,
  length: (self) => self.length,
  isEmpty: (self) => self === '',
  isInteger: (self) => /^[-+]?\d+$/.test(self.trim()),
  isNumber: (self) => self.trim() !== '' && Number.isFinite(Number(self)),
  toBoolean: (self) => /^(true|y|1)$/i.test(self.trim()),
  trim: (self) => self.trim(),
  toLowerCase: (self) => self.toLowerCase(),
  toUpperCase: (self) => self.toUpperCase(),
  capitalize: (self) => self.charAt(0).toUpperCase() + self.slice(1),
  indexOf: (self, part) => self.indexOf(asText(part)),
  take: (self, count) => self.slice(0, Math.max(0, asNumber(count))),
  substring(self, from, to) {
    const [start, end] = [asNumber(from), asNumber(to ?? self.length)];
    if (start >= 0 && start <= end && end <= self.length) return self.slice(start, end);
    throw new Problem('the string is not that long.', 'StringIndexOutOfBoundsException');
  },
  contains: (self, part) => self.includes(asText(part)),
  startsWith: (self, part) => self.startsWith(asText(part)),
  endsWith: (self, part) => self.endsWith(asText(part)),
  equalsIgnoreCase: (self, other) =>
    other !== null && self.toLowerCase() === asText(other).toLowerCase(),
  matches: (self, pattern) => matches(self, asText(pattern), true),
  replace: (self, part, other) => joined(self.split(asText(part)), asText(other)),
  replaceAll(self, pattern, other) {
    if (/[$\\]/.test(asText(other))) throw unsupported('$ or \\ in a replacement');
    return joined(split(self, asText(pattern)), asText(other));
  },
  split(self, pattern) {
    const parts = split(self, asText(pattern));
    return self === '' ? parts : parts.slice(0, parts.findLastIndex(Boolean) + 1);
  },
  tokenize(self, separators) {
    const escaped = asText(separators ?? ' \t\n').replace(/\W/g, '\\$&');
    return self.split(new RegExp(`[${escaped}]`)).filter(Boolean);
  },
};

/** Unlike JavaScript's own, this leaves out what the pattern's groups capture. */
function split(text: string, pattern: string): string[] {
  const found = patiently(() => [...text.matchAll(expressionOf(pattern, { flags: 'g' }))]);
  const starts = [0, ...found.map(({ index, 0: whole }) => index + whole.length)];
  return starts.map((start, i) => text.slice(start, found[i]?.index));
}

const ENTRY = 'an entry';

function entriesOf(map: Map<Value, Value>): Value[] {
  return [...map].map(([key, value]) => View.of(ENTRY, { key, value }));
}

/** A closure as a function of one item. With none, each item stands for itself. */
function by(closure: Value): (item: Value) => Value {
  if (closure === null) return (item) => item;
  const { call, node } = asClosure(closure);
  if (!node || node.parameters.length <= 1) return (item) => call(item);
  return (item) => {
    if (Array.isArray(item)) return call(...item);
    if (item instanceof View && item.name === ENTRY)
      return call(item.get('key')!, item.get('value')!);
    throw unsupported('a closure of several parameters here');
  };
}

function passes(closure: Value): (item: Value) => boolean {
  return (item) => isTrue(by(closure)(item));
}

function sorted(list: Value[], closure: Value): Value[] {
  if (closure !== null && (asClosure(closure).node?.parameters.length ?? 0) > 1)
    throw unsupported('a closure of several parameters here');
  const key = by(closure);
  return list.toSorted((one, other) => (spend(1), compare(key(one), key(other))));
}

function flattened(value: Value): Value[] {
  if (!Array.isArray(value)) return [value];
  const items = value.flatMap((item) => deeper(() => flattened(item)));
  allow(items.length);
  return items;
}

function end(list: Value[], index: number): Value {
  if (list.length === 0) throw new Problem('the list is empty.', 'NoSuchElementException');
  return list.at(index)!;
}

export const OF_LISTS: Methods<Value[]> = {
  size: (self) => self.length,
  isEmpty: (self) => self.length === 0,
  contains: (self, item) => isIn(item, self),
  indexOf: (self, item) => self.findIndex((one) => equal(one, item)),
  first: (self) => end(self, 0),
  last: (self) => end(self, -1),
  toList: (self) => [...self],
  reverse: (self) => self.toReversed(),
  flatten: flattened,
  join: (self, separator) => joined(self.map(show), asText(separator ?? '')),
  min: (self, closure) => sorted(self, closure)[0] ?? null,
  max: (self, closure) => sorted(self.toReversed(), closure).at(-1) ?? null,
  sort: (self, closure) => Object.assign(changeable(self), sorted(self, closure)),
  sum: (self, closure) =>
    self.length > 0 ? self.map(by(closure)).reduce((sum, item) => operate('+', sum, item)) : null,
  any: (self, closure) => self.some(passes(closure)),
  every: (self, closure) => self.every(passes(closure)),
  find: (self, closure) => self.find(passes(closure)) ?? null,
  findAll: (self, closure) => self.filter(passes(closure)),
  collect: (self, closure) => self.map(by(closure)),
  each: (self, closure) => (self.forEach(by(closure)), self),
  count: (self, what) =>
    self.filter(what instanceof Closure ? passes(what) : (item) => equal(item, what)).length,
  take: (self, count) => self.slice(0, Math.max(0, asNumber(count))),
  inject(self, first, closure) {
    const items = closure === null ? self : [first, ...self];
    const { call } = asClosure(closure ?? first);
    return items.slice(1).reduce((result, item) => call(result, item), end(items, 0));
  },
  intersect: (self, other) => self.filter((item) => isIn(item, asList(other))),
  add: (self, item) => (changeable(self).push(item), true),
};

export const OF_MAPS: Methods<Map<Value, Value>> = {
  size: (self) => self.size,
  isEmpty: (self) => self.size === 0,
  keySet: (self) => [...self.keys()],
  values: (self) => [...self.values()],
  any: (self, closure) => entriesOf(self).some(passes(closure)),
  every: (self, closure) => entriesOf(self).every(passes(closure)),
  find: (self, closure) => entriesOf(self).find(passes(closure)) ?? null,
  collect: (self, closure) => entriesOf(self).map(by(closure)),
};
