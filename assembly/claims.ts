// The leaves of the fuller search. A claim is an amount from a range of leaves, and which leaves it
// gets stays open until all are settled together: shares by trial, and the rest as a maximum flow.
import { filter, filterLeaves, rowsBetween } from './filter';
import { mark, rollBack, take } from './ledger';
import { Step } from './step';
import { BLOCK_SHIFT, Table } from './table';

/** What a search may still spend. Below zero, it has given up. */
export namespace budget {
  export let steps: i32 = 0;
}

/** The claims that `settle` considers are those from `first` up to `count`. */
export namespace claims {
  export let first: i32 = 0;
  export let count: i32 = 0;
}

@final
class Claim {
  from: i32 = 0;
  to: i32 = 0;
  /** The last search for a path that came through here. */
  visited: u64 = 0;

  constructor(public step: Step) {}

  accepts(table: Table, row: i32): bool {
    return table == this.step.table && row >= this.from && row < this.to && this.step.allows(row);
  }
}

/** So much of a leaf that is taken for a claim. */
@final
class Part {
  row: i32 = 0;
  amount: f64 = 0;

  constructor(public claim: Claim) {}
}

const stack: Claim[] = [];
const chosen: Claim[] = [];
const parts: Part[] = [];
let partCount = 0;
let visit: u64 = 0;

export function addClaim(step: Step, from: i32, to: i32): void {
  if (claims.count == stack.length) stack.push(new Claim(step));
  const claim = stack[claims.count++];
  claim.step = step;
  claim.from = from;
  claim.to = to;
}

export function dropClaim(): void {
  claims.count--;
}

/** Takes the leaves for all the claims that reach beneath a vertex, or takes nothing. */
export function settle(scope: Table, row: i32): bool {
  chosen.length = 0;
  for (let i = claims.first; i < claims.count; i++) {
    const claim = stack[i];
    const span = scope.spans[claim.step.table.id];
    if (claim.from == claim.to) return false;
    if (span && claim.from < span.to[row] && claim.to > span.from[row]) chosen.push(claim);
  }
  budget.steps -= (claims.count - claims.first) >> 3;
  return settleShares(0);
}

function settleShares(index: i32): bool {
  while (index < chosen.length && chosen[index].step.share == 0) index++;
  if (index == chosen.length) return settleWholes();

  const claim = chosen[index];
  const step = claim.step;
  const start = mark();
  let tried = -1;
  for (let block = claim.from >> BLOCK_SHIFT; block << BLOCK_SHIFT < claim.to; block++) {
    let rows = filterLeaves(step, block, rowsBetween(block, claim.from, claim.to), step.share);
    for (; rows && --budget.steps >= 0; rows &= rows - 1) {
      const row = (block << BLOCK_SHIFT) + ctz(rows);
      if (tried >= 0 && areAlike(step.table, tried, row)) continue;
      tried = row;
      take(step.table.id, row, 1, step.share);
      if (settleShares(index + 1)) return true;
      rollBack(start);
    }
  }
  return false;
}

/** Whether no claim can tell two leaves apart. */
function areAlike(table: Table, a: i32, b: i32): bool {
  if (table.left[a] != table.left[b]) return false;
  for (let i = 0; i < chosen.length; i++) {
    if (chosen[i].accepts(table, a) != chosen[i].accepts(table, b)) return false;
  }
  return true;
}

function settleWholes(): bool {
  const start = mark();
  partCount = 0;
  for (let i = 0; i < chosen.length; i++) {
    const step = chosen[i].step;
    let missing = step.least * step.unit - step.share;
    while (missing > 0) {
      visit++;
      const got = budget.steps < 0 ? 0 : supply(chosen[i], missing);
      if (got == 0) {
        rollBack(start);
        return false;
      }
      missing -= got;
    }
  }
  return true;
}

/** Finds up to `wanted` for a claim: from free leaves, or else from claims that can go elsewhere. */
function supply(claim: Claim, wanted: f64): f64 {
  claim.visited = visit;
  let got = takeFree(claim, wanted);
  for (let i = 0, end = partCount; i < end && got < wanted && --budget.steps >= 0; i++) {
    const part = parts[i];
    const owner = part.claim;
    if (part.amount == 0 || owner.visited == visit || !claim.accepts(owner.step.table, part.row))
      continue;
    const moved = supply(owner, min(part.amount, wanted - got));
    if (moved == 0) continue;
    part.amount -= moved;
    addPart(claim, part.row, moved);
    got += moved;
  }
  return got;
}

function takeFree(claim: Claim, wanted: f64): f64 {
  const table = claim.step.table;
  let got: f64 = 0;
  for (
    let block = claim.from >> BLOCK_SHIFT;
    got < wanted && block << BLOCK_SHIFT < claim.to;
    block++
  ) {
    let rows = filter(claim.step, block, rowsBetween(block, claim.from, claim.to));
    for (; rows && got < wanted; rows &= rows - 1) {
      const row = (block << BLOCK_SHIFT) + ctz(rows);
      const amount = min(table.left[row], wanted - got);
      take(table.id, row, 1, amount);
      addPart(claim, row, amount);
      got += amount;
    }
    budget.steps--;
  }
  return got;
}

function addPart(claim: Claim, row: i32, amount: f64): void {
  if (partCount == parts.length) parts.push(new Part(claim));
  const part = parts[partCount++];
  part.claim = claim;
  part.row = row;
  part.amount = amount;
  budget.steps--;
}
