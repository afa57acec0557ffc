import type { Clock } from './clock.ts';

const callbacks = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls back when a signal fires, or now if it has, and returns a way to stop listening. One listener
 * serves all, because a signal's own list makes 100,000 tasks that share it quadratic.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return () => {};
  const waiting = callbacks.get(signal) ?? new Set();
  if (!callbacks.has(signal)) {
    callbacks.set(signal, waiting);
    signal.addEventListener('abort', () => waiting.forEach((call) => call()), { once: true });
  }
  waiting.add(callback);
  return () => waiting.delete(callback);
}

/** Resolves after a delay, or as soon as one of the signals fires. */
export function sleep(
  delay: number,
  clock: Clock,
  ...signals: (AbortSignal | undefined)[]
): Promise<void> {
  let stops: (() => void)[];
  return new Promise<void>((end) => {
    stops = [...signals.map((signal) => onAbort(signal, end)), clock.after(delay, end)];
  }).finally(() => stops.forEach((stop) => stop()));
}
