// Tells when a plugin that is made anew, as by loading a config again, is one that a host has already.
import type { Taps } from './events.ts';

/** What a plugin was made from. */
export interface Origin {
  /** Its definition, or the object that was written by hand. */
  readonly source: object;
  readonly options?: unknown;
  readonly keepOnReload?: boolean;
}

/** A plugin may come from another copy of allot. The key is not enumerable, so a changed copy of a plugin has no origin. */
const ORIGIN = Symbol.for('allot.origin');

const DECIDING = ['beforeSubmit', 'beforeAcquire', 'beforeStart', 'onFailure'] as const;

export function withOrigin<Made extends object>(plugin: Made, origin: Origin): Made {
  return Object.defineProperty(plugin, ORIGIN, { value: origin });
}

export function originOf(plugin: object): Origin {
  return (plugin as { [ORIGIN]?: Origin })[ORIGIN] ?? { source: plugin };
}

/** Whether both are one instance. */
export function isSamePlugin(one: object, other: object): boolean {
  const [ours, theirs] = [originOf(one), originOf(other)];
  return ours === theirs || (ours.source === theirs.source && !('options' in ours));
}

/**
 * Whether a plugin that runs with these hooks may stay in place of another instance. By default only an
 * exporter may, since one that decides may have read a file that has changed.
 */
export function standsFor(running: object, taps: Partial<Taps>, other: object): boolean {
  const [ours, theirs] = [originOf(running), originOf(other)];
  const isExporter =
    Boolean(taps.onTrace ?? taps.onProgress) && !DECIDING.some((hook) => taps[hook]);
  return (
    (ours.keepOnReload ?? isExporter) &&
    ours.source === theirs.source &&
    areEqual(ours.options, theirs.options)
  );
}

/** Lists and plain objects are compared by their contents, and anything else must be the same thing. */
function areEqual(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (a instanceof RegExp && b instanceof RegExp) return `${a}` === `${b}`;
  if (!isPlain(a) || !isPlain(b)) return false;
  // The order of keys counts, as it does among selectors.
  const [ours, theirs] = [Object.entries(a), Object.entries(b)];
  return (
    ours.length === theirs.length &&
    ours.every(([key, value], at) => key === theirs[at]![0] && areEqual(value, theirs[at]![1]))
  );
}

function isPlain(value: unknown): value is object {
  return Array.isArray(value) || (value as object | undefined)?.constructor === Object;
}
