import { spend } from './groovy/limits.ts';
import { entryOf, shared, show, type Value, View } from './groovy/values.ts';

type Older = () => Value | undefined;
/** Reads as of the time when the older value stood. */
type Then = <Result>(read: () => Result) => Result;

export function keysOf(value: Value | undefined): string[] | undefined {
  if (value instanceof Map) return [...value.keys()].map(show);
  return value instanceof View ? value.keys?.() : undefined;
}

function isMap(value: Value | undefined): boolean {
  return value instanceof Map || (value instanceof View && value.keys !== undefined);
}

/** Two maps merge key by key, at every depth. Of any other two values, the newer stands. */
export function merged(newer: Value, older: Older, then: Then): Value {
  const base = isMap(newer) ? then(older) : undefined;
  if (!isMap(base)) return newer;
  const entry = (key: Value): Value | undefined => {
    const [own, inherited] = [entryOf(newer, key), (): Value | undefined => entryOf(base, key)];
    if (own !== undefined) return merged(own, inherited, then);
    const value = then(inherited);
    return isMap(value) ? merged(new Map(), () => value, then) : value;
  };
  if (newer instanceof Map && base instanceof Map) {
    spend(base.size + newer.size);
    return shared(new Map([...base.keys(), ...newer.keys()].map((key) => [key, entry(key)!])));
  }
  return new View('a map', entry, () => [
    ...new Set([...then(() => keysOf(base)!), ...keysOf(newer)!]),
  ]);
}
