// Waiting tickets as rows of numbers, which assembly/waiting.ts scans.
import type { Core } from '../cluster/core.ts';
import { roomNeededBy } from '../cluster/meters.ts';
import { OrderedSet, type Run } from '../lib/ordered-set.ts';
import type { Demand } from './demand.ts';
import { compareTickets, type Ticket } from './ticket.ts';
import { TICKETS_PER_SCAN } from './tuning.ts';

/** What a refusal says of one alternative: none can go that has at least all of these. */
export interface Bound {
  readonly expectedTime: number;
  readonly time: number;
  /** Of the group's meter. */
  readonly share: number;
  /** Whether its amounts count. */
  readonly isSized: boolean;
}

/** In a refusal, a number that does not matter. */
export const ANY: number = -Infinity;

/** Of the scans that find nothing, one in so many works out the group's least numbers again. */
const SCANS_PER_SUMMARY = 8;

/** The columns of a row before its alternatives, and those of each alternative before its amounts. */
const [LEADING_COLUMNS, BOUND_COLUMNS] = [2, 3];

/** A ticket's row. The larger any of these is, the less able it is to go. */
export function rowOf(
  priority: number,
  handicap: number,
  demands: readonly Demand[],
  boundOf: (demand: Demand) => Bound,
): number[] {
  const row = [-priority, handicap];
  for (const demand of demands) {
    const { expectedTime, time, share, isSized } = boundOf(demand);
    row.push(share, expectedTime, time);
    for (const amount of demand.size?.amounts ?? []) row.push(isSized ? amount : ANY);
  }
  return row;
}

export function shareOn(meter: string | undefined, { charges }: Demand): number {
  const charge = meter === undefined ? undefined : charges.find(({ key }) => key === meter);
  return charge ? roomNeededBy(charge) : 0;
}

/** Rows of tickets that cannot go, in the core. All since the last `clear` are of one form. */
export class Refusals {
  readonly handle: number;
  /** Changes with each `clear`. */
  edition = 0;
  isEmpty = true;
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
    this.handle = core.createRefusals();
  }

  add(row: readonly number[]): void {
    const rows = load(this.#core, [row]);
    this.#core.addRefusal(this.handle, rows);
    this.#core.freeRows(rows);
    this.isEmpty = false;
  }

  clear(): this {
    if (!this.isEmpty) this.#core.clearRefusals(this.handle);
    this.isEmpty = true;
    this.edition++;
    return this;
  }

  free(): void {
    this.#core.freeRefusals(this.handle);
  }
}

/** A run's rows in the core, and the edition of its form's refusals that ruled them all out. */
interface Loaded {
  readonly rows: number;
  ruledOutIn: number;
}

/** Waiting tickets of one form and one account, in order. */
export class WaitGroup {
  /** Tells it from the others of its form. */
  readonly key: string;
  /** The meter that held each of these up, if one did. */
  readonly meter?: string;
  readonly #core: Core;
  readonly #tickets: OrderedSet<Ticket, Loaded>;
  /** No ticket has a lower number than these, though after a `delete` none may have one as low. */
  #least?: number[];
  #leastInCore = 0;
  #lastAdded?: readonly Demand[];
  #scansUntilSummary = Infinity;

  constructor(core: Core, key: string, meter?: string) {
    this.#core = core;
    this.#tickets = new OrderedSet(compareTickets, {
      runLength: TICKETS_PER_SCAN,
      discard: ({ rows }) => core.freeRows(rows),
    });
    this.key = key;
    this.meter = meter;
  }

  get first(): Ticket | undefined {
    return this.#tickets.first;
  }

  /** No ticket asks for less of the group's meter, in any of its alternatives. */
  get leastShare(): number {
    let [at, least] = [LEADING_COLUMNS, Infinity];
    for (const { size } of this.first!.demands) {
      least = Math.min(least, this.#least![at]!);
      at += BOUND_COLUMNS + (size?.amounts.length ?? 0);
    }
    return least;
  }

  add(ticket: Ticket): void {
    this.#tickets.add(ticket);
    if (ticket.demands === this.#lastAdded) return;
    this.#lastAdded = ticket.demands;
    const [row, least] = [this.#rowOf(ticket), this.#least];
    if (!least) this.#setLeast(row);
    else if (row.some((number, at) => number < least[at]!))
      this.#setLeast(row.map((number, at) => Math.min(number, least[at]!)));
  }

  delete(ticket: Ticket): void {
    this.#tickets.delete(ticket);
    ticket.row = undefined;
    this.#scansUntilSummary = Math.min(
      this.#scansUntilSummary,
      this.#tickets.runs.length,
      SCANS_PER_SUMMARY,
    );
    if (!this.first) this.#setLeast(undefined);
  }

  /** Whether some ticket may be left by these refusals. */
  survives(refusals: Refusals): boolean {
    if (refusals.isEmpty) return true;
    this.#leastInCore ||= load(this.#core, [this.#least!]);
    return this.#core.scan(this.#leastInCore, refusals.handle, 1) !== 0;
  }

  /**
   * Visits in order each ticket that no refusal rules out, until `visit` returns false. That may add
   * refusals: to `lasting`, which are the form's, or to `brief`, which hold for the rest of this scan.
   */
  scan(lasting: Refusals | undefined, brief: Refusals, visit: (ticket: Ticket) => boolean): void {
    const core = this.#core;
    const first = this.first!;
    brief.clear();
    // The first often answers for them all, and then no rows need be loaded.
    if (!visit(first) || (lasting && !this.survives(lasting)) || !this.survives(brief)) return;
    for (const run of this.#tickets.runs) {
      const loaded = (run.note ??= this.#load(run));
      if (loaded.ruledOutIn === lasting?.edition) continue;
      let left = lasting ? core.scan(loaded.rows, lasting.handle, -1) : -1;
      if (left === 0) loaded.ruledOutIn = lasting!.edition;
      while (left !== 0 && (left = core.scan(loaded.rows, brief.handle, left)) !== 0) {
        const ticket = run.items[31 - Math.clz32(left & -left)]!;
        if (ticket !== first && !visit(ticket)) return;
        left &= left - 1;
        if (lasting) left = core.scan(loaded.rows, lasting.handle, left);
      }
    }
    if (--this.#scansUntilSummary <= 0) this.#summarize();
  }

  #summarize(): void {
    const { runs } = this.#tickets;
    const leastIn = (column: number): number =>
      runs.reduce(
        (least, { note }) => Math.min(least, this.#core.leastOf(note!.rows, column)),
        Infinity,
      );
    this.#setLeast(this.#least!.map((_, column) => leastIn(column)));
    this.#lastAdded = undefined;
    this.#scansUntilSummary = Infinity;
  }

  #setLeast(least: number[] | undefined): void {
    if (this.#leastInCore) this.#core.freeRows(this.#leastInCore);
    this.#leastInCore = 0;
    this.#least = least;
  }

  #load({ items }: Run<Ticket, Loaded>): Loaded {
    const rows = items.map((ticket) => (ticket.row ??= this.#rowOf(ticket)));
    return { rows: load(this.#core, rows), ruledOutIn: -1 };
  }

  #rowOf({ demands }: Ticket): number[] {
    const { priority, handicap } = demands[0]!;
    return rowOf(priority, handicap, demands, (demand) => {
      const { expectedTime, time } = demand;
      return { expectedTime, time, share: shareOn(this.meter, demand), isSized: true };
    });
  }
}

function load(core: Core, rows: readonly (readonly number[])[]): number {
  const width = rows[0]!.length;
  const handle = core.createRows(width, rows.length);
  for (let row = 0; row < rows.length; row++)
    for (let column = 0; column < width; column++)
      core.setNumber(handle, row, column, rows[row]![column]!);
  return handle;
}
