// What is free over time. The timeline knows when each allocation will end, and holds the promised starts and the
// planned downtime, which take nothing now. `show` makes the tables say what stays free throughout a span of time,
// so the one matcher answers for any time. It changes only what differs from the span that was shown before.
import { setDrained } from './capacity';
import {
  apply,
  applyAll,
  commit,
  giveBack,
  Grant,
  markVacated,
  METER,
  recycle,
  take,
} from './ledger';
import { tables, WHOLE } from './table';

export enum HoldKind {
  /** An allocation, which is booked in the tables. */
  Running,
  /** A drain that has an end. Its chain only names the vertex. */
  Drain,
  Promise,
  /** A drain that has not begun. */
  Downtime,
}

/** A chain of grants for a span of time. */
@unmanaged
@final
export class Hold {
  kind: HoldKind = HoldKind.Running;
  chain: Grant | null = null;
  from: f64 = 0;
  /** Its end, for as long as forecasts count and this one has not passed. */
  forecast: f64 = 0;
  until: f64 = 0;
  /** Whether it has parts of leaves or of meters, which others can have the rest of. */
  hasParts: bool = false;
  isLifted: bool = false;
  /** Whether the tables differ from the present by it: as ended, if it has begun, and else as begun. */
  isShown: bool = false;

  @inline
  get hasBegun(): bool {
    return this.kind <= HoldKind.Drain;
  }

  @inline
  get end(): f64 {
    return trustsForecasts && this.forecast >= now ? this.forecast : this.until;
  }
}

/** Each finite start, forecast and end, in order. At one time, the ends come first. */
const times: f64[] = [];
const holds: Hold[] = [];
/** The holds that have not begun. */
const planned: Hold[] = [];

let now: f64 = 0;
let trustsForecasts = true;
/** The tables show as ended all that has begun, and ends by this time. */
let shownAt: f64 = -Infinity;
/** What the planned holds that are shown add to the most that is taken of any divided leaf or meter. */
let peaks: Grant | null = null;
let vacatedBy: f64 = -Infinity;

/** The present must be shown. */
export function setTime(time: f64, trusts: bool): void {
  now = time;
  trustsForecasts = trusts;
}

/**
 * Takes over a committed chain, unless it is `Running`. Only a `Promise` may be added or dropped while
 * another time than the present is shown.
 */
export function addHold(
  kind: HoldKind,
  chain: Grant | null,
  from: f64,
  forecast: f64,
  until: f64,
): Hold {
  const hold = new Hold();
  hold.kind = kind;
  hold.chain = chain;
  hold.from = hold.hasBegun ? -Infinity : from;
  hold.forecast = forecast;
  hold.until = until;
  for (let grant: Grant | null = chain; grant; grant = grant!.next)
    if (isPart(grant)) hold.hasParts = true;
  if (kind != HoldKind.Running) applyAll(chain, -1);
  if (!hold.hasBegun) {
    planned.push(hold);
    insert(firstAfter(from), from, hold);
  }
  if (forecast < until) insert(firstFrom(forecast), forecast, hold);
  if (until < Infinity) insert(firstFrom(until), until, hold);
  return hold;
}

export function dropHold(hold: Hold): void {
  if (!hold.hasBegun) {
    if (hold.isShown) showPlanned(hold, false);
    planned[planned.indexOf(hold)] = planned[planned.length - 1];
    planned.pop();
    remove(hold.from, hold);
  }
  if (hold.forecast < hold.until) remove(hold.forecast, hold);
  if (hold.until < Infinity) remove(hold.until, hold);
  if (hold.kind != HoldKind.Running) recycle(hold.chain);
  heap.free(changetype<usize>(hold));
}

/** While it is lifted, a hold takes nothing at any time. The present must be shown. */
export function liftHold(hold: Hold, lifted: bool): void {
  hold.isLifted = lifted;
  if (hold.kind == HoldKind.Running) applyAll(hold.chain, lifted ? -1 : 1);
}

/**
 * Shows what stays free from one time until another, and has no downtime before `limit`. From -Infinity
 * is from the present, in which even what is overdue has not ended. The open chain must be empty.
 */
export function show(from: f64, until: f64, limit: f64): void {
  giveBack(peaks, null);
  peaks = null;
  showEnds(from);
  let firstPart: f64 = Infinity;
  let lastPart: f64 = -Infinity;
  for (let i = 0, count = planned.length; i < count; i++) {
    const hold = planned[i];
    const before = hold.kind == HoldKind.Downtime ? limit : until;
    const isWithin = hold.from < before && hold.until > from && !hold.isLifted;
    if (isWithin != hold.isShown) showPlanned(hold, isWithin);
    if (!isWithin || !hold.hasParts) continue;
    firstPart = min(firstPart, hold.from);
    lastPart = max(lastPart, hold.from);
  }
  if (firstPart < Infinity) showPeaks(min(from, firstPart), lastPart);
}

/** The first time after this one at which something comes free, or Infinity. */
export function nextEnd(time: f64): f64 {
  for (let at = firstAfter(time); at < times.length; at++) if (isEnd(at)) return times[at];
  return Infinity;
}

/** Marks what comes free by a time, for `Strategy.Vacated`. Go only forwards, and end with -Infinity. */
export function vacateBy(time: f64): void {
  if (time == -Infinity) for (let i = 0; i < tables.length; i++) tables[i].vacated.fill(0);
  for (let at = firstAfter(vacatedBy); at < times.length && times[at] <= time; at++)
    if (isEnd(at)) markVacated(holds[at].chain);
  vacatedBy = time;
}

function isEnd(at: i32): bool {
  return times[at] == holds[at].end && !holds[at].isLifted;
}

function showEnds(time: f64): void {
  const hasEnded = time > shownAt;
  const last = max(time, shownAt);
  for (let at = firstAfter(min(time, shownAt)); at < times.length && times[at] <= last; at++) {
    const hold = holds[at];
    if (!hold.hasBegun || !isEnd(at)) continue;
    hold.isShown = hasEnded;
    const chain = hold.chain;
    if (hold.kind == HoldKind.Running) applyAll(chain, hasEnded ? -1 : 1);
    else setDrained(tables[chain!.table], chain!.row, !hasEnded);
  }
  shownAt = time;
}

/** What is taken whole at any moment of a span is taken for all of it. Parts are left to `showPeaks`. */
function showPlanned(hold: Hold, isShown: bool): void {
  hold.isShown = isShown;
  for (let grant: Grant | null = hold.chain; grant; grant = grant!.next)
    if (!hold.hasParts || !isPart(grant)) apply(grant, isShown ? 1 : -1);
}

function isPart(grant: Grant): bool {
  if (grant.table == METER) return true;
  const table = tables[grant.table];
  return table.isLeaf && !(table.isCounted && grant.amount == WHOLE);
}

/** Parts that follow each other do not add up. So this goes through the span, and takes the peak of each row. */
function showPeaks(from: f64, lastStart: f64): void {
  for (let at = firstFrom(from); at < times.length && times[at] <= lastStart; at++) {
    const hold = holds[at];
    if (!hold.hasParts || hold.isShown == hold.hasBegun || hold.kind == HoldKind.Drain) continue;
    if (times[at] == hold.from) addParts(hold, 1);
    else if (isEnd(at)) addParts(hold, -1);
  }
  for (let i = 0; i < levels.length; i++) levels[i].takePeaks(i + METER);
  peaks = commit();
}

function addParts(hold: Hold, sign: f64): void {
  for (let grant: Grant | null = hold.chain; grant; grant = grant!.next) {
    if (!isPart(grant)) continue;
    while (levels.length <= grant.table - METER) levels.push(new Levels());
    for (let i = 0; i < grant.count; i++)
      levels[grant.table - METER].add(grant.row + i, sign * grant.amount);
  }
}

/** How much more of each row of a table is taken than at the start of a span: so far, and at most. */
@final
class Levels {
  private latest: f64[] = [];
  private most: f64[] = [];
  private changed: i32[] = [];

  add(row: i32, amount: f64): void {
    while (this.latest.length <= row) {
      this.latest.push(0);
      this.most.push(0);
    }
    this.changed.push(row);
    this.most[row] = max(this.most[row], (this.latest[row] += amount));
  }

  takePeaks(table: i32): void {
    while (this.changed.length > 0) {
      const row = this.changed.pop();
      if (this.most[row] > 0) take(table, row, 1, this.most[row]);
      this.most[row] = this.latest[row] = 0;
    }
  }
}

/** Those of the meters, and then those of each table. */
const levels: Levels[] = [];

function firstAfter(time: f64): i32 {
  return bisect(time, true);
}

function firstFrom(time: f64): i32 {
  return bisect(time, false);
}

function bisect(time: f64, skipsEqual: bool): i32 {
  let low = 0;
  for (let high = times.length; low < high;) {
    const middle = (low + high) >> 1;
    if (skipsEqual ? times[middle] <= time : times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function insert(at: i32, time: f64, hold: Hold): void {
  times.push(time);
  holds.push(hold);
  times.copyWithin(at + 1, at)[at] = time;
  holds.copyWithin(at + 1, at)[at] = hold;
}

function remove(time: f64, hold: Hold): void {
  // Of many that end at one time, the first to be added is mostly the first to go.
  let at = firstAfter(time) - 1;
  while (holds[at] != hold) at--;
  times.copyWithin(at, at + 1).pop();
  holds.copyWithin(at, at + 1).pop();
}
