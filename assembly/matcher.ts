// One recursive algorithm for every level: filter a range of rows, then descend into each candidate.
// Whatever is taken goes on the ledger's open chain, and a failure rolls it back.
import { filter, filterLeaves, rowsBetween } from './filter';
import { mark, rollBack, take } from './ledger';
import { NO_ROW } from './ranking';
import { search, Strategy } from './search';
import { Kind, Step } from './step';
import { BLOCK_SHIFT, Table, tables } from './table';

/** Above any count that a cluster can hold, and exact as an f64. */
const NO_LIMIT: f64 = 2 ** 40;

/** Which rows one sweep of a table looks at. */
enum Rows {
  All,
  Vacated,
  Others,
}

/** The rows that ranked steps have used, until each step has all its distinct vertices. */
const used: i32[] = [];

/**
 * Takes a request from the whole cluster, or takes nothing. Ranges are greedy, so one can starve a
 * later copy or sibling; they are then all held to the highest limit under which the request fits.
 */
export function match(request: Step, strategy: Strategy, order: i32): bool {
  if (matchUnder(request, strategy, NO_LIMIT, order)) return true;
  if (!request.hasRange) return false;

  const start = mark();
  let fitting: f64 = 0;
  let failing = NO_LIMIT;
  for (
    let limit: f64 = 1;
    limit > fitting;
    limit = min(2 * limit, floor((fitting + failing) / 2))
  ) {
    if (matchUnder(request, strategy, limit, order)) fitting = limit;
    else failing = limit;
    rollBack(start);
  }
  return fitting > 0 && matchUnder(request, strategy, fitting, order);
}

function matchUnder(request: Step, strategy: Strategy, rangeLimit: f64, order: i32): bool {
  search.begin(strategy, rangeLimit, order);
  return placeChildren(request, tables[0], 0);
}

/** Takes the most of a step that fits beneath a vertex and that its count allows, or nothing. */
function place(step: Step, scope: Table, row: i32): bool {
  const start = mark();
  const wanted =
    step.least == step.most ? step.least : step.countUpTo(max(search.rangeLimit, step.least));
  const got = fill(step, scope, row, wanted, step.least);
  if (got == wanted) return true;

  const fewer = step.countUpTo(got);
  if (fewer > 0 && fewer == got) return true;
  rollBack(start);
  return fewer > 0 && fill(step, scope, row, fewer, 0) == fewer;
}

/** Takes up to `wanted` of a step and says how many it got. It may give up if under `least` fit. */
export function fill(step: Step, scope: Table, row: i32, wanted: f64, least: f64): f64 {
  if (step.kind == Kind.Copies) {
    let copies: f64 = 0;
    while (copies < wanted && placeChildren(step, scope, row)) copies++;
    return copies;
  }

  const span = scope.spans[step.table.id];
  if (!span || step.hopeless) return 0;
  const from = span.from[row];
  const to = span.to[row];
  if (step.kind == Kind.Amount) {
    if (span.free[row] < least * step.unit - step.share) return 0;
    return fillLeaves(step, from, to, wanted);
  }
  if (step.kind == Kind.Distinct && least > 1 && !hasCandidates(step, from, to, least)) return 0;
  if (step.ranked && search.strategy > Strategy.First) return fillByRank(step, from, to, wanted);

  let got: f64 = 0;
  for (let which = firstSweep(); got < wanted; which = Rows.Others) {
    got += enterInOrder(step, from, to, wanted - got, which);
    if (which != Rows.Vacated) break;
  }
  return got;
}

/** A sweep of the vacated rows is followed by one of the others. */
function firstSweep(): Rows {
  return search.strategy == Strategy.Vacated ? Rows.Vacated : Rows.All;
}

function fillLeaves(step: Step, from: i32, to: i32, wanted: f64): f64 {
  const amount = wanted * step.unit - step.share;
  const first = firstSweep();
  let got: f64 = 0;
  for (let which = first; got < amount; which = Rows.Others) {
    got += takeInOrder(step, from, to, amount - got, which);
    if (which != Rows.Vacated) break;
  }
  if (got < amount) return got / step.unit;
  const isTaken =
    step.share == 0 ||
    takeShare(step, from, to, first) ||
    (first != Rows.All && takeShare(step, from, to, Rows.Others));
  return isTaken ? wanted : got / step.unit;
}

/** Takes a step's share from the fullest leaf that has room for it, which keeps the others whole. */
function takeShare(step: Step, from: i32, to: i32, which: Rows): bool {
  const table = step.table;
  let best = NO_ROW;
  let least = Infinity;
  for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
    const shared = table.shared[block];
    if (best != NO_ROW && !shared) continue;
    let rows = among(which, table, block, rowsBetween(block, from, to));
    rows = filterLeaves(step, block, rows, step.share);
    // Of the whole leaves, only the first can be the best.
    for (rows &= shared | (rows & -rows); rows; rows &= rows - 1) {
      const row = (block << BLOCK_SHIFT) + ctz(rows);
      if (table.left[row] >= least) continue;
      best = row;
      least = table.left[row];
    }
  }
  if (best != NO_ROW) take(table.id, best, 1, step.share);
  return best != NO_ROW;
}

function among(which: Rows, table: Table, block: i32, rows: u32): u32 {
  if (which == Rows.All) return rows;
  return rows & (which == Rows.Vacated ? table.vacated[block] : ~table.vacated[block]);
}

function takeInOrder(step: Step, from: i32, to: i32, wanted: f64, which: Rows): f64 {
  const table = step.table;
  const listed = isWholeTable(step, from, to);
  let got: f64 = 0;
  for (let block = from >> BLOCK_SHIFT; got < wanted; block++) {
    if (listed) block = step.shortlist.nextBlock(block);
    if (block << BLOCK_SHIFT >= to) break;
    const rows = listed
      ? step.shortlist.rows(block)
      : filterLeaves(step, block, rowsBetween(block, from, to), table.leastFree);
    got += takeLeaves(table, block, among(which, table, block, rows), wanted - got);
  }
  return got;
}

function enterInOrder(step: Step, from: i32, to: i32, wanted: f64, which: Rows): f64 {
  const listed = isWholeTable(step, from, to);
  let got: f64 = 0;
  for (let block = from >> BLOCK_SHIFT; got < wanted; block++) {
    if (listed) block = step.shortlist.nextBlock(block);
    if (block << BLOCK_SHIFT >= to) break;
    const rows = among(which, step.table, block, candidates(step, block, from, to));
    got += enterRows(step, block, rows, wanted - got, listed);
  }
  return got;
}

function fillByRank(step: Step, from: i32, to: i32, wanted: f64): f64 {
  const ranking = step.ranking;
  const usedBefore = used.length;
  let got: f64 = 0;
  while (got < wanted) {
    const row = ranking.best(from, to);
    if (row == NO_ROW) break;
    if (!enter(step, row)) {
      ranking.ruleOut(row);
    } else if (++got < wanted && step.kind == Kind.Distinct) {
      ranking.toggle(row);
      used.push(row);
    }
  }
  while (used.length > usedBefore) ranking.toggle(used.pop());
  return got;
}

/** Counting is far cheaper than taking many vertices only to give them back. */
function hasCandidates(step: Step, from: i32, to: i32, least: f64): bool {
  const listed = isWholeTable(step, from, to);
  for (let block = from >> BLOCK_SHIFT; least > 0; block++) {
    if (listed) block = step.shortlist.nextBlock(block);
    if (block << BLOCK_SHIFT >= to) return false;
    least -= popcnt(candidates(step, block, from, to));
  }
  return true;
}

/** A shortlist pays for its memory only where searches are long. */
function isWholeTable(step: Step, from: i32, to: i32): bool {
  return to - from == step.table.rows;
}

function candidates(step: Step, block: i32, from: i32, to: i32): u32 {
  if (isWholeTable(step, from, to)) return step.shortlist.rows(block);
  return filter(step, block, rowsBetween(block, from, to));
}

/** Takes up to `wanted` from some rows of a block. Neighbours that are alike make one grant. */
function takeLeaves(table: Table, block: i32, rows: u32, wanted: f64): f64 {
  let got: f64 = 0;
  while (rows && got < wanted) {
    const first = (block << BLOCK_SHIFT) + ctz(rows);
    const left = table.left[first];
    const amount = left < wanted - got ? left : wanted - got;

    let end = first;
    do {
      end++;
      got += amount;
      rows &= rows - 1;
    } while (
      got + amount <= wanted &&
      (block << BLOCK_SHIFT) + ctz(rows) == end &&
      rows &&
      table.left[end] == amount &&
      table.areSiblings(first, end)
    );
    take(table.id, first, end - first, amount);
  }
  return got;
}

/** Places up to `wanted` copies of a step's children in some rows of a block. */
function enterRows(step: Step, block: i32, rows: u32, wanted: f64, listed: bool): f64 {
  let got: f64 = 0;
  for (; rows && got < wanted; rows &= rows - 1) {
    const row = (block << BLOCK_SHIFT) + ctz(rows);
    if (!enter(step, row)) {
      if (listed) step.shortlist.ruleOut(row);
      continue;
    }
    got++;
    while (step.kind == Kind.Replicas && got < wanted && enter(step, row)) got++;
  }
  return got;
}

/** Places one copy of the step's children in a row. An exclusive row is then held in their stead. */
export function enter(step: Step, row: i32): bool {
  const table = step.table;
  // Where a type lies within itself, an earlier copy may have taken this row since it was filtered.
  if (table.blockers > 0 && table.blocked[row] > 0) return false;
  if (!step.exclusive) return placeChildren(step, table, row);
  if (table.grants[row] > 0 || !wouldHold(step, table, row)) return false;
  take(table.id, row, 1, 1);
  return true;
}

/** Whether a vertex has room for a step's children. It leaves nothing taken. */
function wouldHold(step: Step, scope: Table, row: i32): bool {
  // An only child competes with nothing, so it can be counted without being taken.
  if (step.children.length == 1) {
    const child = step.children[0];
    const span = scope.spans[child.table.id];
    if (span && child.kind == Kind.Amount && !child.mask && child.share == 0)
      return span.free[row] >= child.least * child.unit;
    if (span && child.kind == Kind.Distinct && !child.table.nests)
      return enoughHold(child, span.from[row], span.to[row]);
  }
  const start = mark();
  const holds = placeChildren(step, scope, row);
  rollBack(start);
  return holds;
}

function enoughHold(step: Step, from: i32, to: i32): bool {
  if (step.hopeless) return false;
  let missing = step.least;
  for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
    for (let rows = candidates(step, block, from, to); rows; rows &= rows - 1) {
      const row = (block << BLOCK_SHIFT) + ctz(rows);
      if (wouldHold(step, step.table, row) && --missing == 0) return true;
    }
  }
  return false;
}

function placeChildren(step: Step, scope: Table, row: i32): bool {
  const start = mark();
  const children = step.children;
  const count = children.length;
  const order = search.order;
  for (let i = 0; i < count; i++) {
    const at = order == 0 ? i : ((order >> 1) + (order & 1 ? count - i : i)) % count;
    if (place(children[at], scope, row)) continue;
    rollBack(start);
    return false;
  }
  return true;
}
