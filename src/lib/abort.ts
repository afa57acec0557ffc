const callbacks = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls back when a signal fires, and returns a way to stop listening. One listener serves all,
 * because a signal's own list makes 100,000 tasks that share it quadratic.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (!signal) return () => {};
  const waiting = callbacks.get(signal) ?? new Set();
  if (!callbacks.has(signal)) {
    callbacks.set(signal, waiting);
    signal.addEventListener('abort', () => waiting.forEach((call) => call()), { once: true });
  }
  waiting.add(callback);
  return () => waiting.delete(callback);
}
