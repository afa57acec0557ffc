// The SIMD filter. Each function answers for one block, with a bit for each row.
import { Step } from './step';
import { BLOCK_ROWS, BLOCK_SHIFT, I32_LANES, Span } from './table';

/** The rows of a block that lie in [from, to). */
export function rowsBetween(block: i32, from: i32, to: i32): u32 {
  const start = block << BLOCK_SHIFT;
  const first = max(from - start, 0);
  const end = min(to - start, BLOCK_ROWS);
  return u32((u64(1) << u64(end)) - (u64(1) << u64(first)));
}

/** Those of `rows` that could hold the step, going by their own columns alone. */
export function filter(step: Step, block: i32, rows: u32): u32 {
  const table = step.table;
  if (table.isLeaf) return filterLeaves(step, block, rows, table.leastFree);
  if (step.hopeless) return 0;
  rows = openRows(step, block, rows);

  const needs = step.needs;
  for (let i = 0; rows && i < needs.length; i++) {
    const need = needs[i];
    const span = need.span!;
    if (need.whole > 0) rows &= atLeast(span.free, need.whole, block, rows);
    if (rows && need.shares > 0) rows &= sumAtLeast(span, need.whole + need.shares, block, rows);
  }
  if (rows && step.exclusive) rows &= zeroes(table.grants, block, rows);
  return rows;
}

/** Those of `rows` that the step may use, and that have so much left. */
export function filterLeaves(step: Step, block: i32, rows: u32, amount: f64): u32 {
  rows = openRows(step, block, rows);
  return rows ? rows & atLeast(step.table.left, amount, block, rows) : 0;
}

/** Those of `rows` that meet the step's `requires`, and are neither held nor drained. */
function openRows(step: Step, block: i32, rows: u32): u32 {
  const mask = step.mask;
  if (mask) rows &= mask[block];
  if (rows && step.table.blockers > 0) rows &= zeroes(step.table.blocked, block, rows);
  return rows;
}

function atLeast(column: StaticArray<f64>, amount: f64, block: i32, rows: u32): u32 {
  const start = startOf(column, block);
  const least = f64x2.splat(amount);
  let found: u32 = 0;
  for (let lane = firstLane(rows), end = endLane(rows); lane < end; lane += I32_LANES) {
    const at = start + lane * sizeof<f64>();
    found |= fourAtLeast(v128.load(at), v128.load(at, sizeof<v128>()), least) << lane;
  }
  return found;
}

/** As `atLeast`, of whole leaves and what is left of shared ones together. */
function sumAtLeast(span: Span, amount: f64, block: i32, rows: u32): u32 {
  const least = f64x2.splat(amount);
  let found: u32 = 0;
  for (let lane = firstLane(rows), end = endLane(rows); lane < end; lane += I32_LANES) {
    const free = startOf(span.free, block) + lane * sizeof<f64>();
    const rest = startOf(span.leftover, block) + lane * sizeof<f64>();
    const low = f64x2.add(v128.load(free), v128.load(rest));
    const high = f64x2.add(v128.load(free, sizeof<v128>()), v128.load(rest, sizeof<v128>()));
    found |= fourAtLeast(low, high, least) << lane;
  }
  return found;
}

function startOf(column: StaticArray<f64>, block: i32): usize {
  return changetype<usize>(column) + (block << BLOCK_SHIFT) * sizeof<f64>();
}

function fourAtLeast(low: v128, high: v128, least: v128): u32 {
  return i32x4.bitmask(v128.shuffle<i32>(f64x2.ge(low, least), f64x2.ge(high, least), 0, 2, 4, 6));
}

function zeroes(column: StaticArray<i32>, block: i32, rows: u32): u32 {
  const start = changetype<usize>(column) + (block << BLOCK_SHIFT) * sizeof<i32>();
  const zero = i32x4.splat(0);
  let found: u32 = 0;
  for (let lane = firstLane(rows), end = endLane(rows); lane < end; lane += I32_LANES) {
    found |= i32x4.bitmask(i32x4.eq(v128.load(start + lane * sizeof<i32>()), zero)) << lane;
  }
  return found;
}

function firstLane(rows: u32): i32 {
  return i32(ctz(rows)) & -I32_LANES;
}

function endLane(rows: u32): i32 {
  return BLOCK_ROWS - i32(clz(rows));
}
