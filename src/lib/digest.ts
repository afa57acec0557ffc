/**
 * 16 hex digits that stand for a JSON value. They tell a change, and are no defence against forgery.
 * Journals store them, so the function must never change.
 */
export function digest(value: unknown): string {
  const text = JSON.stringify(value);
  let [a, b] = [0x811c9dc5, text.length];
  for (let at = 0; at < text.length; at++) {
    a = mix(a ^ text.charCodeAt(at), 0x85ebca6b);
    b = mix(b + a, 0xc2b2ae35);
  }
  return [a, b].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
}

function mix(bits: number, factor: number): number {
  const product = Math.imul(bits, factor);
  return product ^ (product >>> 15);
}

/** The same for the same items in any order. */
export function digestOfSet(items: Iterable<string>): string {
  return digest([...new Set(items)].sort());
}
