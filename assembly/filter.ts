// The SIMD filter. Each function answers for one block, with a bit for each row.
import { Step } from './step';
import { BLOCK_ROWS, BLOCK_SHIFT } from './table';

const I32_LANES = 4;

/** The rows of a block that lie in [from, to). */
export function rowsBetween(block: i32, from: i32, to: i32): u32 {
  const start = block << BLOCK_SHIFT;
  const first = max(from - start, 0);
  const end = min(to - start, BLOCK_ROWS);
  return u32((u64(1) << u64(end)) - (u64(1) << u64(first)));
}

/** Those of `rows` that could hold the step, going by their own columns alone. */
export function filter(step: Step, block: i32, rows: u32): u32 {
  const mask = step.mask;
  if (mask) rows &= mask[block];
  const needs = step.needs;
  for (let i = 0; rows && i < needs.length; i++) {
    rows &= atLeast(needs[i].column, needs[i].amount, block, rows);
  }
  if (rows && step.exclusive) rows &= zeroes(step.table.grants, block, rows);
  if (rows && step.table.blockers > 0) rows &= zeroes(step.table.blocked, block, rows);
  return rows;
}

function atLeast(column: StaticArray<f64>, amount: f64, block: i32, rows: u32): u32 {
  const start = changetype<usize>(column) + (block << BLOCK_SHIFT) * sizeof<f64>();
  const least = f64x2.splat(amount);
  let found: u32 = 0;
  for (let lane = firstLane(rows), end = endLane(rows); lane < end; lane += I32_LANES) {
    const at = start + lane * sizeof<f64>();
    const low = f64x2.ge(v128.load(at), least);
    const high = f64x2.ge(v128.load(at, sizeof<v128>()), least);
    found |= i32x4.bitmask(v128.shuffle<i32>(low, high, 0, 2, 4, 6)) << lane;
  }
  return found;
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
