// All that a config can hold. None of it leads to a JavaScript object or prototype.
import { deeper, joined } from './limits.ts';
import { Problem, unsupported } from './problems.ts';
import { Quantity } from './quantity.ts';
import type { Node } from './syntax.ts';

export type Value =
  null | boolean | number | string | Quantity | Value[] | Map<Value, Value> | Closure | View;

export class Closure {
  readonly call: (...args: Value[]) => Value;
  /** Absent from one that is built in. */
  readonly node?: Node<'closure' | 'function'>;

  constructor(call: Closure['call'], node?: Closure['node']) {
    this.call = call;
    this.node = node;
  }
}

/** An object whose members are worked out when they are asked for, such as `params` or `task`. */
export class View {
  readonly name: string;
  /** Undefined for a member that is not set. */
  readonly get: (key: string) => Value | undefined;
  /** Given if it can stand for a map. */
  readonly keys?: () => string[];
  /** Given if it can stand for a string, as a path can. */
  readonly text?: string;

  constructor(name: string, get: View['get'], keys?: View['keys']) {
    this.name = name;
    this.get = get;
    this.keys = keys;
  }

  /** A view of which allot knows only these members. */
  static of(name: string, members: Readonly<Record<string, Value>>): View {
    return new View(name, (key) => {
      if (Object.hasOwn(members, key)) return members[key];
      throw unsupported(`${name}.${key}`);
    });
  }
}

/** The entries of a map, or of a view that can stand for one. */
export function mapOf(value: Value | undefined): Map<Value, Value> | undefined {
  if (value instanceof Map) return value;
  if (!(value instanceof View) || !value.keys) return undefined;
  const entries = value.keys().map((key) => [key, deeper(() => value.get(key))] as const);
  return new Map(entries.filter((entry): entry is [string, Value] => entry[1] !== undefined));
}

/** An entry of a map or a member of a view, if it is set. */
export function entryOf(object: Value | undefined, key: Value): Value | undefined {
  if (object instanceof View) return object.get(show(key));
  return object instanceof Map ? object.get(key) : undefined;
}

export function hasEntries(object: Value): boolean {
  return object instanceof Map || object instanceof View;
}

export function isTrue(value: Value): boolean {
  if (value instanceof Quantity) return value.amount !== 0;
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  if (value instanceof View && value.keys)
    return value.keys().some((key) => value.get(key) !== undefined);
  return Boolean(value);
}

/** A value as Groovy puts it into a string. */
export function show(value: Value): string {
  if (value === null || typeof value !== 'object' || value instanceof Quantity)
    return String(value);
  if (value instanceof View && value.text !== undefined) return value.text;
  return deeper(() => {
    if (Array.isArray(value)) return `[${joined(value.map(show), ', ')}]`;
    const map = mapOf(value);
    if (!map) throw unsupported(`${kindOf(value)} as text`);
    const entries = [...map].map((entry) => joined(entry.map(show), ':'));
    return `[${joined(entries, ', ') || ':'}]`;
  });
}

/** What to call a value in a message. */
export function kindOf(value: Value | undefined): string {
  if (value === null || value === undefined) return 'null';
  if (value instanceof Quantity) return `a ${value.kind}`;
  if (value instanceof View) return value.name;
  if (value instanceof Closure) return 'a closure';
  if (value instanceof Map) return 'a map';
  return Array.isArray(value) ? 'a list' : `a ${typeof value}`;
}

function mismatch(value: Value | undefined, wanted: string): Problem {
  const exception = value === null ? 'NullPointerException' : undefined;
  return new Problem(`${wanted} is needed here, not ${kindOf(value)}.`, exception);
}

export function asNumber(value: Value | undefined): number {
  if (typeof value === 'number') return value;
  throw mismatch(value, 'a number');
}

export function asText(value: Value | undefined): string {
  if (typeof value === 'string') return value;
  if (value instanceof View && value.text !== undefined) return value.text;
  throw mismatch(value, 'a string');
}

export function asList(value: Value | undefined): Value[] {
  if (Array.isArray(value)) return value;
  throw mismatch(value, 'a list');
}

export function asClosure(value: Value | undefined): Closure {
  if (value instanceof Closure) return value;
  throw mismatch(value, 'a closure');
}

/** Marks a value as one that every task sees, so that sizing one task cannot change the next. */
export function shared<Shared extends Value>(value: Shared): Shared {
  if (!(Array.isArray(value) || value instanceof Map) || Object.isFrozen(value)) return value;
  Object.freeze(value);
  for (const inner of value.values()) deeper(() => shared(inner));
  return value;
}

export function changeable<Own extends object>(collection: Own): Own {
  if (!Object.isFrozen(collection)) return collection;
  throw unsupported('a change to a list or map that was made outside this closure');
}
