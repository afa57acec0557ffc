const BYTES = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));
const OF_NOTHING = digest([]);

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
  return hexOf(a) + hexOf(b);
}

/** By table, since `toString(16)` would take as long as the digest itself. */
function hexOf(bits: number): string {
  return (
    BYTES[bits >>> 24]! +
    BYTES[(bits >>> 16) & 255]! +
    BYTES[(bits >>> 8) & 255]! +
    BYTES[bits & 255]!
  );
}

function mix(bits: number, factor: number): number {
  const product = Math.imul(bits, factor);
  return product ^ (product >>> 15);
}

/** The same for the same items in any order. */
export function digestOfSet(items: readonly string[]): string {
  if (items.length === 0) return OF_NOTHING;
  return digest(items.length === 1 ? items : [...new Set(items)].sort());
}
