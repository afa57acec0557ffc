// The boundary of the core. Only numbers cross it, and no memory is shared. A vertex is a table id
// and a row; amounts are integers; `Step`, `Grant` and the like are opaque handles. Nothing is checked here:
// src/cluster/ is the one caller, and keeps to the preconditions given below.
import { searchFurther } from './backtrack';
import { bookLeaves, setDrained } from './capacity';
import { applyAll, giveBack, Grant, METER, meters, rollBack, take } from './ledger';
import { enter, fill, match } from './matcher';
import { search, Strategy, Verdict } from './search';
import { Kind, Run, Step } from './step';
import { Table, tables } from './table';

export { addLesson, forgetLessons, MOST_KINDS } from './lessons';
export { commit, fractionOf, hasRoom, METER, meterUse, shareOf, take } from './ledger';
export { Strategy, Verdict } from './search';
export { Kind } from './step';
export { BLOCK_ROWS } from './table';
export {
  addHold,
  dropHold,
  HoldKind,
  liftHold,
  nextEnd,
  setTime,
  show,
  vacateBy,
} from './timeline';
export { addRefusal, clearRefusals, createRefusals, createRows, freeRefusals } from './waiting';
export { freeRows, leastOf, scan, setNumber } from './waiting';

// The graph. Add every table, then every vertex in depth-first order, starting with the root.
// More vertices may follow at any time, while their tables have room and no ancestor is held or
// drained. No step that was made before them may be used again, as a request or as a lesson.

export function addTable(isLeaf: bool, isCounted: bool, rows: i32, tableCount: i32): void {
  tables.push(new Table(tables.length, isLeaf, isCounted, rows, tableCount));
}

/** Adds so many siblings of one size. Only the last of them may go on to have children. */
export function addVertices(
  table: i32,
  parentTable: i32,
  parentRow: i32,
  count: i32,
  size: f64,
): void {
  tables[table].append(table == 0 ? null : tables[parentTable], parentRow, count, size);
}

/** Makes a leaf smaller for good. That is no grant, so its ancestors can still be held whole. */
export function withhold(leafTable: i32, row: i32, amount: f64): void {
  bookLeaves(tables[leafTable], row, 1, amount, 1);
  // Giving back nothing takes the grant off the ancestors' counts.
  bookLeaves(tables[leafTable], row, 1, 0, -1);
}

export function drain(table: i32, row: i32, drained: bool): void {
  setDrained(tables[table], row, drained);
}

// Requests. Give a step its runs before its children, complete it before adding it to its parent,
// and keep the root before any other call. A step lives until the next `forgetRequests`.

const requests: Step[] = [];

export function createStep(kind: Kind, table: i32, unit: f64, exclusive: bool, ranked: bool): Step {
  return new Step(kind, tables[table], unit, exclusive, ranked);
}

export function addRun(step: Step, first: f64, last: f64, stride: f64): void {
  step.addRun(new Run(first, last, stride));
}

export function setMask(step: Step, block: i32, rows: u32): void {
  if (!step.mask) step.mask = new StaticArray<u32>(step.table.blocks);
  step.mask![block] = rows;
}

export function addChild(step: Step, child: Step): void {
  step.addChild(child);
}

export function keepRequest(root: Step): void {
  requests.push(root);
}

export function forgetRequests(): void {
  requests.length = 0;
  __collect();
}

// Allocations. `take`, `charge` and `matchRequest` add to one open chain, which `commit` ends and
// returns, so meters and tree are booked and released together. A failed match adds nothing.

export function matchRequest(request: Step, strategy: Strategy): bool {
  return match(request, strategy, 0);
}

/** For a request that first fit has just refused. */
export function matchFurther(request: Step): Verdict {
  return searchFurther(request);
}

/** Meter indices must be introduced in order, from 0. */
export function charge(meter: i32, share: f64): void {
  if (meter == meters.length) meters.push(0);
  take(METER, meter, 1, share);
}

/** A chain may be released once, and not while it is lifted. */
export function release(chain: Grant | null): void {
  giveBack(chain, null);
}

export function lift(chain: Grant | null, lifted: bool): void {
  applyAll(chain, lifted ? -1 : 1);
}

export function grantTable(grant: Grant): i32 {
  return grant.table;
}

export function grantRow(grant: Grant): i32 {
  return grant.row;
}

export function grantCount(grant: Grant): i32 {
  return grant.count;
}

export function grantAmount(grant: Grant): f64 {
  return grant.amount;
}

export function nextGrant(grant: Grant): Grant | null {
  return grant.next;
}

// Questions. They change nothing, and need the open chain to be empty.

export function isHeld(table: i32, row: i32): bool {
  return tables[table].isHeld(row);
}

export function isDrained(table: i32, row: i32): bool {
  return tables[table].isDrained(row);
}

/** Whether nothing at or beneath a vertex of this size is taken. */
export function isUntouched(table: i32, row: i32, size: f64): bool {
  const rows = tables[table];
  return rows.isLeaf ? rows.left[row] == size : rows.grants[row] == 0;
}

/** How much of a leaf type can be taken now. */
export function freeOf(leafTable: i32): f64 {
  const span = tables[0].spans[leafTable]!;
  return span.free[0] + span.leftover[0];
}

/** How much of one leaf can be taken now. */
export function leftOf(leafTable: i32, row: i32): f64 {
  const table = tables[leafTable];
  return table.blocked[row] > 0 ? 0 : max(0, table.left[row]);
}

/** How much of a leaf type no allocation has, drained or not. */
export function unusedOf(leafTable: i32): f64 {
  const table = tables[leafTable];
  let sum: f64 = 0;
  for (let row = 0; row < table.rows; row++) if (!table.isHeld(row)) sum += table.left[row];
  return sum;
}

/** How many of a step, up to its least count, fit beneath a vertex. */
export function reach(step: Step, table: i32, row: i32): f64 {
  search.begin(Strategy.First, 1, 0);
  const got = fill(step, tables[table], row, step.least, 0);
  rollBack(null);
  return got;
}

/** Whether one row of an inner step's table can hold its children. */
export function holds(step: Step, row: i32): bool {
  search.begin(Strategy.First, 1, 0);
  const held = enter(step, row);
  rollBack(null);
  return held;
}
