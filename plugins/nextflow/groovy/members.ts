// `a.b`, `a[b]` and `a.b(…)`.
import { callOnPath } from './file-paths.ts';
import { allow } from './limits.ts';
import * as methods from './methods.ts';
import { Problem, unsupported } from './problems.ts';
import { Quantity } from './quantity.ts';
import {
  asNumber,
  Closure,
  entryOf,
  hasEntries,
  kindOf,
  mapOf,
  type Value,
  View,
} from './values.ts';

type Thing = NonNullable<Value>;

export function propertyOf(object: Thing, name: string): Value {
  if (hasEntries(object)) return entryOf(object, name) ?? null;
  const getter = `get${name.charAt(0).toUpperCase()}${name.slice(1)}`;
  const found = typeof object === 'number' ? Quantity.of(object, name) : invoke(object, getter, []);
  if (found === undefined) throw unsupported(`.${name} of ${kindOf(object)}`);
  return found;
}

export function itemOf(object: Thing, key: Value): Value {
  if (hasEntries(object)) return entryOf(object, key) ?? null;
  if (!Array.isArray(object)) throw unsupported(`an item of ${kindOf(object)}`);
  if (asNumber(key) >= -object.length) return object.at(asNumber(key)) ?? null;
  throw new Problem('the list is not that long.', 'IndexOutOfBoundsException');
}

export function callMethod(object: Thing, name: string, args: Value[]): Value {
  if (object instanceof Closure && name === 'call') return object.call(...args);
  const [key = null, fallback = null] = args;
  if (Array.isArray(object) && name === 'get') return itemOf(object, key);
  const isClass = object instanceof View && object.name === 'Paths';
  if (hasEntries(object) && !isClass && /^(get|getOrDefault|containsKey)$/.test(name)) {
    const entry = entryOf(object, key);
    return name === 'containsKey' ? entry !== undefined : entry === undefined ? fallback : entry;
  }

  const result = invoke(object, name, args);
  if (result !== undefined) return result;
  const held = entryOf(object, name);
  if (held instanceof Closure) return held.call(...args);
  throw unsupported(`this call of ${name}() on ${kindOf(object)}`);
}

/** Undefined if the object has no such method, or none that takes so many arguments. */
function invoke(object: Thing, name: string, args: Value[]): Value | undefined {
  const table = [methodsOf(object), methods.OF_ANY].find((one) => Object.hasOwn(one, name));
  const method = (table as methods.Methods<Value> | undefined)?.[name];
  // The folders of a run, such as projectDir, are strings here.
  if (!method && typeof object === 'string') return callOnPath(object, name, args[0]);
  if (!method || args.length >= method.length) return undefined;

  const self = mapOf(object) ?? object;
  if (typeof self === 'string' || Array.isArray(self)) allow(self.length);
  if (self instanceof Map) allow(self.size);
  return method(self, ...args, ...new Array<null>(method.length - 1 - args.length).fill(null));
}

function methodsOf(object: Thing): methods.Methods<never> {
  if (typeof object === 'number') return methods.OF_NUMBERS;
  if (typeof object === 'string') return methods.OF_TEXTS;
  if (object instanceof Quantity) return methods.OF_QUANTITIES[object.kind];
  if (Array.isArray(object)) return methods.OF_LISTS;
  const isMap = object instanceof Map || (object instanceof View && object.keys);
  return isMap ? methods.OF_MAPS : {};
}
