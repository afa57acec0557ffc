import { mix64 } from './capacity';
import { Ranking } from './ranking';
import { Verdict } from './search';
import { Shortlist } from './shortlist';
import { BLOCK_SHIFT, Span, Table, WHOLE } from './table';

export enum Kind {
  /** So many units of a leaf type, from any number of its rows. */
  Amount,
  /** So many different vertices, each holding all the children. */
  Distinct,
  /** So many copies of the children, each inside one vertex. Copies may share a vertex. */
  Replicas,
  /** So many copies of the children, anywhere in the enclosing vertex. */
  Copies,
}

/** The counts `first`, `first + stride`, … up to `last`. */
@final
export class Run {
  constructor(
    public first: f64,
    public last: f64,
    public stride: f64,
  ) {}
}

/** The least that one copy of a step's children takes of a leaf type. */
@final
export class Need {
  /** All of it but the shares of counted leaves. */
  whole: f64 = 0;
  /** The sum of those shares, and the largest of them. */
  shares: f64 = 0;
  largestShare: f64 = 0;

  constructor(
    public table: Table,
    /** Null if the type lies beneath no row of the step's table. */
    public span: Span | null,
  ) {}
}

/** One vertex of a compiled request. */
@final
export class Step {
  /** The counts that will do, in ascending order. */
  runs: Run[] = [];
  least: f64 = 0;
  most: f64 = 0;
  /** Whether this step or one beneath it has a choice of counts. */
  hasRange: bool = false;
  /** The part of `unit` that is a share of one counted leaf. A step that has one has a count of 1. */
  share: f64 = 0;
  /** A bit for each table that the step takes from. Tables may share a bit. */
  footprint: u64 = 0;
  /** Whether this step or one beneath it needs several distinct vertices. */
  spreads: bool = false;
  /** Whether one part of the step can take what another needs, so that a greedy match may miss a fit. */
  competes: bool = false;
  /** The most children that this step or one beneath it has. */
  width: i32 = 0;
  /** Of a root: how its last fuller search failed, and the cluster's fingerprint at the time. */
  lastVerdict: Verdict = Verdict.Fits;
  lastSearchedAt: u64 = 0;
  needs: Need[] = [];
  /** The same for steps that take the same amounts in the same way. */
  needsHash: u64 = 0;
  /** True if the step needs a type that lies beneath no row of its table. */
  hopeless: bool = false;
  /** One bit for each row that meets the step's `requires`; null if all do. */
  mask: StaticArray<u32> | null = null;
  children: Step[] = [];
  private knownShortlist: Shortlist | null = null;
  private knownRanking: Ranking | null = null;

  constructor(
    public kind: Kind,
    public table: Table,
    /** The amount that one count stands for. */
    public unit: f64,
    public exclusive: bool,
    /** Whether the strategy chooses among this step's rows. */
    public ranked: bool,
  ) {
    if (table.isCounted) this.share = unit % WHOLE;
    if (kind == Kind.Amount) this.footprint = u64(1) << u64(table.id);
    if (exclusive) this.footprint = u64.MAX_VALUE;
    this.needsHash = mix64(u64(exclusive));
  }

  addRun(run: Run): void {
    if (this.runs.length == 0) this.least = run.first;
    this.runs.push(run);
    this.most = run.last;
    if (this.most > this.least) this.hasRange = true;
    if (this.kind == Kind.Distinct && this.least > 1) this.spreads = true;
  }

  addChild(child: Step): void {
    // One copy of some steps is just those steps.
    if (child.kind == Kind.Copies && child.most == 1) {
      for (let i = 0; i < child.children.length; i++) this.addChild(child.children[i]);
      return;
    }
    for (let i = 0; i < this.children.length; i++) {
      if (this.children[i].footprint & child.footprint) this.competes = true;
    }
    const repeats = this.kind != Kind.Distinct && this.least > 1;
    if (child.competes || (repeats && child.spreads)) this.competes = true;
    if (child.spreads) this.spreads = true;
    if (child.hasRange) this.hasRange = true;
    this.footprint |= child.footprint;
    this.children.push(child);
    this.width = max(this.width, max(this.children.length, child.width));

    const times = child.least;
    const share = child.share;
    if (child.kind == Kind.Amount)
      this.addNeed(child.table, times * child.unit - share, share, share);
    for (let i = 0; i < child.needs.length; i++) {
      const need = child.needs[i];
      this.addNeed(need.table, times * need.whole, times * need.shares, need.largestShare);
    }
  }

  private addNeed(table: Table, whole: f64, shares: f64, largestShare: f64): void {
    let need = this.needOf(table);
    if (!need) this.needs.push((need = new Need(table, this.table.spans[table.id])));
    if (!need.span) this.hopeless = true;
    this.needsHash = mix64(
      mix64(this.needsHash + reinterpret<u64>(whole) + table.id) + reinterpret<u64>(largestShare),
    );
    need.whole += whole;
    need.shares += shares;
    need.largestShare = max(need.largestShare, largestShare);
  }

  needOf(table: Table): Need | null {
    for (let i = 0; i < this.needs.length; i++)
      if (this.needs[i].table == table) return this.needs[i];
    return null;
  }

  /** Whether a row of the step's table meets its `requires`. */
  allows(row: i32): bool {
    const mask = this.mask;
    return !mask || (mask[row >> BLOCK_SHIFT] & (1 << row)) != 0;
  }

  /** The largest count that will do and is at most `limit`, or 0 if there is none. */
  countUpTo(limit: f64): f64 {
    for (let i = this.runs.length - 1; i >= 0; i--) {
      const run = this.runs[i];
      if (limit < run.first) continue;
      return run.first + floor((min(limit, run.last) - run.first) / run.stride) * run.stride;
    }
    return 0;
  }

  get shortlist(): Shortlist {
    if (!this.knownShortlist) this.knownShortlist = new Shortlist(this, this.table);
    return this.knownShortlist!;
  }

  get ranking(): Ranking {
    if (!this.knownRanking) this.knownRanking = new Ranking(this.shortlist);
    return this.knownRanking!;
  }
}
