// Attempts, failures and records are plain JSON, and plugins get them read-only.
import { orUndefined } from './or-undefined.ts';

/** Freezes a value and all within it. What is already frozen is taken to be so throughout. */
export function frozen<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) value.forEach(frozen);
  else for (const key in value) frozen(value[key]);
  return Object.freeze(value);
}

/** A copy without the undefined fields, which JSON would drop. */
export function defined<T extends object>(fields: T): T {
  const copy = {} as T;
  for (const key in fields) if (fields[key] !== undefined) copy[key] = fields[key];
  return copy;
}

/** Undefined for text that is not JSON. */
export function parsedJson(text: string): unknown {
  return orUndefined(() => JSON.parse(text));
}
