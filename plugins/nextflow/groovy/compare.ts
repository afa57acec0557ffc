import { allow, deeper } from './limits.ts';
import { unsupported } from './problems.ts';
import { Quantity } from './quantity.ts';
import { Closure, entryOf, hasEntries, isTrue, kindOf, mapOf, type Value } from './values.ts';

/** -1, 0 or 1. Null is less than everything else. */
export function compare(left: Value, right: Value): number {
  if (left === null || right === null) return Number(left !== null) - Number(right !== null);
  if (left instanceof Quantity) return compare(left.amount, amountLike(left, right));
  if (right instanceof Quantity) return compare(amountLike(right, left), right.amount);
  if (typeof left !== typeof right || typeof left === 'object')
    throw unsupported(`a comparison of ${kindOf(left)} with ${kindOf(right)}`);
  if (typeof left === 'string') allow(left.length);
  return left < right ? -1 : left > right ? 1 : 0;
}

function amountLike(quantity: Quantity, other: Value): number {
  if (typeof other === 'number') return other;
  if (typeof other === 'string') return Quantity.parse(quantity.kind, other).amount;
  if (other instanceof Quantity && other.kind === quantity.kind) return other.amount;
  throw unsupported(`a comparison of ${kindOf(quantity)} with ${kindOf(other)}`);
}

export function equal(left: Value, right: Value): boolean {
  return deeper(() => {
    if (left instanceof Quantity || right instanceof Quantity) return compare(left, right) === 0;
    if (typeof left === 'string') allow(left.length);
    if (typeof left !== 'object' || typeof right !== 'object' || !left || !right)
      return left === right;
    if (Array.isArray(left) && Array.isArray(right))
      return left.length === right.length && left.every((item, i) => equal(item, right[i]!));
    const [one, other] = [mapOf(left), mapOf(right)];
    if (!one || !other) return left === right;
    const agrees = ([key, item]: [Value, Value]): boolean =>
      other.has(key) && equal(item, other.get(key)!);
    return one.size === other.size && [...one].every(agrees);
  });
}

/** What `value in group` and `case group:` test. */
export function isIn(value: Value, group: Value): boolean {
  if (Array.isArray(group)) return group.some((item) => equal(item, value));
  if (group instanceof Closure) return isTrue(group.call(value));
  return hasEntries(group) ? isTrue(entryOf(group, value) ?? null) : equal(group, value);
}
