import { Ranking } from './ranking';
import { Shortlist } from './shortlist';
import { Table } from './table';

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

/** The least that a column must hold for a row to be worth descending into. */
@final
export class Need {
  constructor(
    public column: StaticArray<f64>,
    public amount: f64,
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
  needs: Need[] = [];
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
    if (kind == Kind.Amount) this.needs.push(new Need(table.left, 1));
  }

  addRun(run: Run): void {
    if (this.runs.length == 0) this.least = run.first;
    this.runs.push(run);
    this.most = run.last;
    if (this.most > this.least) this.hasRange = true;
  }

  addChild(child: Step): void {
    // One copy of some steps is just those steps.
    if (child.kind != Kind.Copies || child.most > 1) this.children.push(child);
    else for (let i = 0; i < child.children.length; i++) this.children.push(child.children[i]);
    if (child.hasRange) this.hasRange = true;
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
