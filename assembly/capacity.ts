// How taking, holding and draining change the tables. Every change has an exact inverse, which is
// the same call with the opposite sign.
import { BLOCK_SHIFT, I32_LANES, Span, Table } from './table';

enum Fact {
  Taken,
  Held,
  Drained,
}

/** SplitMix64's finalizer: spreads a small integer over 64 bits. */
export function mix64(seed: u64): u64 {
  let bits = seed + 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

function hashOf(fact: Fact, table: Table, row: i32, count: i32, times: i64): u64 {
  const seed = (u64(fact) << 60) | (u64(count) << 52) | (u64(table.id) << 32) | u64(row);
  return mix64(seed) * u64(times);
}

/** Takes (`sign` 1) or gives back (-1) an amount of each of `count` sibling leaves in one block. */
export function bookLeaves(table: Table, first: i32, count: i32, amount: f64, sign: i32): void {
  const left = table.left;
  const leastFree = table.leastFree;
  const mayHide = table.blockers > 0;
  const taken = amount * sign;
  let change: f64 = 0;
  let leftover: f64 = 0;
  let shared = table.shared[first >> BLOCK_SHIFT];
  for (let row = first; row < first + count; row++) {
    const before = left[row];
    const after = before - taken;
    left[row] = after;
    const isShown = !mayHide || table.holdsAndDrains[row] == 0;
    if (before >= leastFree) {
      if (isShown) change -= before;
    } else if (before > 0) {
      if (isShown) leftover -= before;
      shared ^= 1 << row;
    }
    if (after >= leastFree) {
      if (isShown) change += after;
    } else if (after > 0) {
      if (isShown) leftover += after;
      shared ^= 1 << row;
    }
  }
  table.shared[first >> BLOCK_SHIFT] = shared;
  const hash = hashOf(Fact.Taken, table, first, count, i64(taken));
  passUp(table, first, table, change, leftover, sign, hash);
}

/** Takes (`sign` 1) or gives back (-1) the whole of an inner vertex. */
export function bookWhole(table: Table, row: i32, sign: i32): void {
  table.grants[row] += sign;
  addHoldOrDrain(table, row, sign, sign, hashOf(Fact.Held, table, row, 1, sign));
}

export function setDrained(table: Table, row: i32, drained: bool): void {
  if (table.drained[row] == drained) return;
  table.drained[row] = drained;
  const sign = drained ? 1 : -1;
  addHoldOrDrain(table, row, sign, 0, hashOf(Fact.Drained, table, row, 1, sign));
}

/** Adds or removes one exclusive hold or drain, which hides the subtree from searches and from sums above it. */
function addHoldOrDrain(table: Table, row: i32, sign: i32, grants: i32, hash: u64): void {
  // Only the first of them hides anything, and only the last to go shows it again.
  const shown: f64 = table.holdsAndDrains[row] == (sign > 0 ? 0 : 1) ? -sign : 0;
  table.holdsAndDrains[row] += sign;
  const left = table.isLeaf ? table.left[row] : 0;
  const free = left >= table.leastFree ? left : 0;
  passUp(table, row, table, shown * free, shown * (max(left, 0) - free), grants, hash);
  if (shown != 0) passUpAll(table, row, shown);

  block(table, row, row + 1, sign);
  for (let i = 0; i < table.below.length; i++) {
    const span = table.below[i];
    const from = span.from[row];
    const to = span.to[row];
    block(span.table, from, to, sign);
    if (!span.table.rowHashes) continue;
    for (let at = from >> BLOCK_SHIFT; at << BLOCK_SHIFT < to; at++)
      span.table.addBlockHash(at, hash);
  }
}

/** Adds (1) or removes (-1) all that is free beneath a vertex, in the sums of the ancestors that see it. */
function passUpAll(table: Table, row: i32, shown: f64): void {
  const spans = table.leavesBelow;
  for (let i = 0, count = spans.length; i < count; i++) {
    const span = spans[i];
    const leafId = span.table.id;
    const change = shown * span.free[row];
    const leftover = shown * span.leftover[row];
    let at = table.parentRows[row];
    for (let parent = table.parents[row]; parent;) {
      const sums = parent.spans[leafId]!;
      sums.free[at] += change;
      if (leftover != 0) sums.leftover[at] += leftover;
      if (parent.holdsAndDrains[at] > 0) break;
      const above: Table | null = parent.parents[at];
      at = parent.parentRows[at];
      parent = above;
    }
  }
}

function block(table: Table, from: i32, to: i32, sign: i32): void {
  const blocked = table.blocked;
  let row = from;
  for (; row + I32_LANES <= to; row += I32_LANES) {
    const at = changetype<usize>(blocked) + row * sizeof<i32>();
    v128.store(at, i32x4.add(v128.load(at), i32x4.splat(sign)));
  }
  for (; row < to; row++) blocked[row] += sign;
  table.blockers += sign;
}

/**
 * Tells a vertex's ancestors of a change in its grants, its fingerprint and what is free of a leaf
 * type. That last stops at a held or drained ancestor, which shows nothing free to those above it.
 */
function passUp(
  table: Table,
  row: i32,
  leaf: Table,
  change: f64,
  leftover: f64,
  grants: i32,
  hash: u64,
): void {
  const leafId = leaf.id;
  table.addHash(row, hash);
  let parent = table.parents[row];
  row = table.parentRows[row];
  while (parent) {
    // Reading all before writing any lets the processor overlap the loads.
    const span = changetype<Span>(parent.spans[leafId]);
    const above: Table | null = parent.parents[row];
    const aboveRow = parent.parentRows[row];
    const isHidden = parent.blockers > 0 && parent.holdsAndDrains[row] > 0;
    const counts = parent.grants;
    if (change != 0) span.free[row] += change;
    if (leftover != 0) span.leftover[row] += leftover;
    counts[row] += grants;
    parent.addHash(row, hash);
    if (isHidden) change = leftover = 0;
    parent = above;
    row = aboveRow;
  }
}
