// Who has what. Grants form chains: the open chain is the undo log of the match in progress, and
// committing it makes it an allocation.
import { bookLeaves, bookWhole } from './capacity';
import { tables } from './table';

/** The table id of a grant on a meter, whose row is then the meter's index. */
export const METER = -1;

/** An `amount` of each of `count` rows from `row` on. Only sibling leaves come several at once. */
@unmanaged
@final
export class Grant {
  table: i32 = 0;
  row: i32 = 0;
  count: i32 = 0;
  amount: f64 = 0;
  next: Grant | null = null;
}

/** The shares in a whole meter. */
const FULL: f64 = 2 ** 48;

/** The share in use of each meter. Shares are integers, so releases return it to exactly zero. */
export const meters: f64[] = [];

let open: Grant | null = null;
let spare: Grant | null = null;

/** Rounding down, past any error in the fraction, lets N shares of 1/N fit and no more. */
export function shareOf(fraction: f64): f64 {
  return max(1, floor(fraction * FULL - 0.5));
}

export function fractionOf(share: f64): f64 {
  return share / FULL;
}

/** A meter that has no index yet is empty. Pass -1 for it. */
export function meterUse(meter: i32): f64 {
  return meter < 0 ? 0 : meters[meter];
}

export function hasRoom(meter: i32, share: f64): bool {
  return meterUse(meter) + share <= FULL;
}

export function apply(grant: Grant, sign: i32): void {
  if (grant.table == METER) meters[grant.row] += grant.amount * sign;
  else if (tables[grant.table].isLeaf) {
    bookLeaves(tables[grant.table], grant.row, grant.count, grant.amount, sign);
  } else bookWhole(tables[grant.table], grant.row, sign);
}

/** Books an amount on the open chain. The caller has checked that it is free, or is reserving it. */
export function take(table: i32, row: i32, count: i32, amount: f64): void {
  const reused = spare;
  const grant = reused ? reused : new Grant();
  spare = grant.next;
  grant.table = table;
  grant.row = row;
  grant.count = count;
  grant.amount = amount;
  grant.next = open;
  open = grant;
  apply(grant, 1);
}

/** A point that `rollBack` can return to. */
export function mark(): Grant | null {
  return open;
}

export function rollBack(to: Grant | null): void {
  giveBack(open, to);
  open = to;
}

export function commit(): Grant | null {
  const chain = open;
  open = null;
  return chain;
}

/** Undoes the grants of a chain as far as `until`, and recycles them. */
export function giveBack(grant: Grant | null, until: Grant | null): void {
  while (grant && grant != until) {
    const next: Grant | null = grant.next;
    apply(grant, -1);
    grant.next = spare;
    spare = grant;
    grant = next;
  }
}

/** Undoes (-1) or redoes (1) a chain and keeps it, for asking what would fit without it. */
export function applyAll(grant: Grant | null, sign: i32): void {
  while (grant) {
    apply(grant, sign);
    grant = grant.next;
  }
}

/** Recycles a chain that is not booked. */
export function recycle(grant: Grant | null): void {
  while (grant) {
    const next: Grant | null = grant.next;
    grant.next = spare;
    spare = grant;
    grant = next;
  }
}

/** Marks the rows of a chain, for `Strategy.Vacated`. */
export function markVacated(grant: Grant | null): void {
  while (grant) {
    for (let i = 0; grant.table != METER && i < grant.count; i++)
      tables[grant.table].setVacated(grant.row + i);
    grant = grant.next;
  }
}
