// How taking, holding and draining change the tables. Every change has an exact inverse, which is
// the same call with the opposite sign.
import { BLOCK_SHIFT, Span, Table } from './table';

enum Fact {
  Taken,
  Held,
  Drained,
}

/** SplitMix64's finalizer: spreads a small integer over 64 bits. */
export function scramble(seed: u64): u64 {
  let bits = seed + 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

function printOf(fact: Fact, table: Table, row: i32, times: i64): u64 {
  return scramble((u64(fact) << 56) | (u64(table.id) << 32) | u64(row)) * u64(times);
}

/** Takes (`sign` 1) or gives back (-1) an amount of a leaf, or the whole of an inner vertex. */
export function book(table: Table, row: i32, amount: f64, sign: i32): void {
  if (table.isLeaf) {
    const before = table.left[row];
    const after = before - amount * sign;
    table.left[row] = after;
    passUp(table, row, table, max(after, 0) - max(before, 0));
    noteUp(table, row, sign, printOf(Fact.Taken, table, row, i64(amount) * sign));
  } else {
    const print = printOf(Fact.Held, table, row, sign);
    close(table, row, sign, print);
    table.grants[row] += sign;
    noteUp(table, row, sign, print);
  }
}

export function setDrained(table: Table, row: i32, drained: bool): void {
  if (table.drained[row] == drained) return;
  table.drained[row] = drained;
  const sign = drained ? 1 : -1;
  const print = printOf(Fact.Drained, table, row, sign);
  close(table, row, sign, print);
  noteUp(table, row, 0, print);
}

/** Adds or removes one closure, which hides the subtree from searches and from sums above it. */
function close(table: Table, row: i32, sign: i32, print: u64): void {
  if (sign > 0) passAllUp(table, row, -1);
  table.closures[row] += sign;
  if (sign < 0) passAllUp(table, row, 1);

  table.blocked[row] += sign;
  for (let i = 0; i < table.below.length; i++) {
    const span = table.below[i];
    const from = span.from[row];
    const to = span.to[row];
    const blocked = span.table.blocked;
    for (let beneath = from; beneath < to; beneath++) blocked[beneath] += sign;
    for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
      span.table.imprint(block, print);
    }
  }
}

function passAllUp(table: Table, row: i32, sign: f64): void {
  if (table.isLeaf) passUp(table, row, table, sign * max(table.left[row], 0));
  for (let i = 0; i < table.leavesBelow.length; i++) {
    const span = table.leavesBelow[i];
    passUp(table, row, span.table, sign * span.free[row]);
  }
}

/** Changes what ancestors count as free of a leaf type. Nothing passes a closed vertex. */
function passUp(table: Table, row: i32, leaf: Table, change: f64): void {
  while (table.closures[row] == 0) {
    const parent = table.parents[row];
    if (!parent) return;
    row = table.parentRows[row];
    table = parent;
    changetype<Span>(table.spans[leaf.id]).free[row] += change;
  }
}

/** Records a change in the fingerprints of a vertex and its ancestors, and in their grant counts. */
function noteUp(table: Table, row: i32, grants: i32, print: u64): void {
  while (true) {
    table.imprint(row >> BLOCK_SHIFT, print);
    const parent = table.parents[row];
    if (!parent) return;
    row = table.parentRows[row];
    table = parent;
    table.grants[row] += grants;
  }
}
