// The scan of the waiting tasks. A task is a row of numbers: its amounts, its times and so on. If one task cannot
// start, nor can another whose every number is as large. So a few refusals rule out most of a queue, two rows
// to an instruction, and the matcher is asked only about the rest.

const LANES = 2;

/** The numbers of up to 32 tasks, by column. Each column has its least number, and then its rows. */
@unmanaged
@final
export class Rows {
  width: i32 = 0;
  count: i32 = 0;
  stride: i32 = 0;

  @inline
  column(column: i32): usize {
    return changetype<usize>(this) + 16 + column * this.stride;
  }
}

/** Rows of tasks that cannot start, of which none rules out another. */
@unmanaged
@final
export class Refusals {
  count: i32 = 0;
  /** In numbers. */
  room: i32 = 0;
  numbers: usize = 0;
}

/** Follow it with `setNumber` for each row and column. */
export function createRows(width: i32, count: i32): Rows {
  const stride = (count + LANES) * sizeof<f64>();
  const rows = changetype<Rows>(heap.alloc(16 + width * stride));
  rows.width = width;
  rows.count = count;
  rows.stride = stride;
  return rows;
}

/** Set the rows of a column in order, from 0. */
export function setNumber(rows: Rows, row: i32, column: i32, value: f64): void {
  const at = rows.column(column);
  store<f64>(at, row == 0 ? value : min(value, load<f64>(at)));
  store<f64>(at + (row + 1) * sizeof<f64>(), value);
}

export function leastOf(rows: Rows, column: i32): f64 {
  return load<f64>(rows.column(column));
}

export function freeRows(rows: Rows): void {
  heap.free(changetype<usize>(rows));
}

export function createRefusals(): Refusals {
  return new Refusals();
}

export function clearRefusals(refusals: Refusals): void {
  refusals.count = 0;
}

export function freeRefusals(refusals: Refusals): void {
  if (refusals.numbers) heap.free(refusals.numbers);
  heap.free(changetype<usize>(refusals));
}

/** Adds the first of some rows, in place of those that it rules out. All since the last clearing have one width. */
export function addRefusal(refusals: Refusals, rows: Rows): void {
  const width = rows.width;
  const size = width * sizeof<f64>();
  for (let i = refusals.count - 1; i >= 0; i--) {
    const other = refusals.numbers + i * size;
    let column = 0;
    while (column < width && load<f64>(other + column * sizeof<f64>()) >= leastOf(rows, column))
      column++;
    if (column == width) memory.copy(other, refusals.numbers + --refusals.count * size, size);
  }
  if (++refusals.count * width > refusals.room) {
    refusals.room = 2 * refusals.count * width;
    const bytes = refusals.room * sizeof<f64>();
    refusals.numbers = refusals.numbers ? heap.realloc(refusals.numbers, bytes) : heap.alloc(bytes);
  }
  const added = refusals.numbers + (refusals.count - 1) * size;
  for (let column = 0; column < width; column++)
    store<f64>(added + column * sizeof<f64>(), leastOf(rows, column));
}

/** Those of some rows, as bits, that no refusal rules out. */
export function scan(rows: Rows, refusals: Refusals, left: i32): i32 {
  const width = rows.width;
  left &= i32(u32.MAX_VALUE >> (32 - rows.count));
  for (let i = 0; left && i < refusals.count; i++) {
    const refusal = refusals.numbers + i * width * sizeof<f64>();
    let ruledOut = left;
    for (let column = width - 1; ruledOut && column >= 0; column--) {
      const least = load<f64>(refusal + column * sizeof<f64>());
      if (least > leastOf(rows, column)) ruledOut &= atLeast(rows.column(column), least, ruledOut);
    }
    left &= ~ruledOut;
  }
  return left;
}

function atLeast(column: usize, least: f64, rows: i32): i32 {
  const bound = f64x2.splat(least);
  let found = 0;
  for (let row = ctz(rows) & -LANES, end = 32 - clz(rows); row < end; row += LANES)
    found |=
      i64x2.bitmask(f64x2.ge(v128.load(column + row * sizeof<f64>(), sizeof<f64>(), 8), bound)) <<
      row;
  return found;
}
