import { Costs } from './tight';

/** A block is 32 rows, so that a set of its rows is one word. */
export const BLOCK_SHIFT = 5;
export const BLOCK_ROWS = 1 << BLOCK_SHIFT;
/** A section is 32 blocks. */
export const SECTION_SHIFT = 5;
/** The rows of an `i32` column that one SIMD instruction covers. */
export const I32_LANES = 4;
/** The size of a counted leaf, such as a core or a GPU. A share of one is so many thousandths. */
export const WHOLE: f64 = 1000;

/** For each row of an inner table, the rows of one other table that lie beneath it. */
@final
export class Span {
  from: StaticArray<i32>;
  to: StaticArray<i32>;
  /** Of a leaf table: the total size of those rows. */
  capacity: StaticArray<f64>;
  /** How much of that can be taken now. Counted leaves are in here only while they are whole. */
  free: StaticArray<f64>;
  /** How much can be taken now of the counted leaves that are shared. */
  leftover: StaticArray<f64>;

  constructor(
    public table: Table,
    length: i32,
  ) {
    this.from = new StaticArray<i32>(length);
    this.to = new StaticArray<i32>(length);
    this.capacity = new StaticArray<f64>(table.isLeaf ? length : 0);
    this.free = new StaticArray<f64>(table.isLeaf ? length : 0);
    this.leftover = new StaticArray<f64>(table.isLeaf ? length : 0);
  }
}

/**
 * The vertices of one type, as columns, in depth-first order. That order makes the descendants of
 * any vertex one range of each table, so skipping a level costs nothing.
 */
@final
export class Table {
  rows: i32 = 0;
  /** Those that are in use. The columns may have room for more. */
  blocks: i32 = 0;
  sections: i32 = 1;

  parents: StaticArray<Table | null>;
  parentRows: StaticArray<i32>;
  /** Indexed by table id; null where no row has a descendant of that type. */
  spans: StaticArray<Span | null>;
  below: Span[] = [];
  leavesBelow: Span[] = [];

  /** How many exclusive holds and drains are on the row itself. */
  holdsAndDrains: StaticArray<i32>;
  /** How many are on the row or above it. */
  blocked: StaticArray<i32>;
  /** How many holds and drains bear on any row. While there are none, `blocked` need not be read. */
  blockers: i32 = 0;
  drained: StaticArray<bool>;
  /** Of an inner table: how many grants are at or beneath the row. */
  grants: StaticArray<i32>;
  /** One bit for each row at or above a grant that `markVacated` was called on. */
  vacated: StaticArray<u32>;
  /** Of a leaf table: the amount not taken. A reservation can push it below zero. */
  left: StaticArray<f64>;
  /** The sum of the sizes of all its rows. */
  capacity: f64 = 0;
  /** One bit for each counted leaf of which a part is taken and a part is left. */
  shared: StaticArray<u32>;

  /**
   * A 64-bit sum over every grant and drain that bears on a block or section. Undoing a change
   * restores the sum, so what was learnt about a block survives rollbacks and what-if questions.
   */
  blockHashes: StaticArray<u64>;
  sectionHashes: StaticArray<u64>;
  /**
   * A row's part in those sums, which leaves out the holds and drains above it. Null until `watch`:
   * only differences between fingerprints matter, so they are kept from when someone first reads them.
   */
  rowHashes: StaticArray<u64> | null = null;
  private knownCosts: Costs | null = null;

  constructor(
    public id: i32,
    public isLeaf: bool,
    /** Whether it is a leaf table whose rows are devices, each of size `WHOLE`. */
    public isCounted: bool,
    rows: i32,
    tableCount: i32,
  ) {
    const blocks = (rows + BLOCK_ROWS - 1) >> BLOCK_SHIFT;
    const sections = (blocks >> SECTION_SHIFT) + 1;
    // Columns are padded to whole blocks, so vector loads never leave them.
    const length = blocks << BLOCK_SHIFT;
    this.parents = new StaticArray<Table | null>(length);
    this.parentRows = new StaticArray<i32>(length);
    this.spans = new StaticArray<Span | null>(tableCount);
    this.holdsAndDrains = new StaticArray<i32>(length);
    this.blocked = new StaticArray<i32>(length);
    this.drained = new StaticArray<bool>(length);
    this.grants = new StaticArray<i32>(isLeaf ? 0 : length);
    this.left = new StaticArray<f64>(isLeaf ? length : 0);
    this.shared = new StaticArray<u32>(blocks);
    this.vacated = new StaticArray<u32>(blocks);
    this.blockHashes = new StaticArray<u64>(blocks);
    this.sectionHashes = new StaticArray<u64>(sections);
  }

  /** Appends siblings, and extends the spans of all their ancestors over them. */
  append(parent: Table | null, parentRow: i32, count: i32, size: f64): void {
    const first = this.rows;
    this.rows += count;
    this.blocks = (this.rows + BLOCK_ROWS - 1) >> BLOCK_SHIFT;
    this.sections = (this.blocks >> SECTION_SHIFT) + 1;
    this.capacity += count * size;
    for (let row = first; row < this.rows; row++) {
      this.parents[row] = parent;
      this.parentRows[row] = parentRow;
      if (this.isLeaf) this.left[row] = size;
    }

    while (parent) {
      const span = parent.spanOver(this);
      if (span.to[parentRow] == 0) span.from[parentRow] = first;
      span.to[parentRow] = this.rows;
      if (this.isLeaf) {
        span.capacity[parentRow] += count * size;
        span.free[parentRow] += count * size;
      }
      const above: Table | null = parent.parents[parentRow];
      parentRow = parent.parentRows[parentRow];
      parent = above;
    }
  }

  @inline
  get costs(): Costs {
    if (!this.knownCosts) this.knownCosts = new Costs(this);
    return this.knownCosts!;
  }

  /** Whether one of its rows lies beneath another. */
  get nests(): bool {
    return this.spans[this.id] != null;
  }

  /** The least that must be left of a leaf for it to count in `Span.free`. Less counts in `Span.leftover`. */
  @inline
  get leastFree(): f64 {
    return this.isCounted ? WHOLE : 1;
  }

  @inline
  areSiblings(a: i32, b: i32): bool {
    return this.parentRows[a] == this.parentRows[b] && this.parents[a] == this.parents[b];
  }

  watch(): void {
    if (!this.rowHashes) this.rowHashes = new StaticArray<u64>(this.parents.length);
  }

  @inline
  addHash(row: i32, change: u64): void {
    const rowHashes = this.rowHashes;
    if (!rowHashes) return;
    rowHashes[row] += change;
    this.addBlockHash(row >> BLOCK_SHIFT, change);
  }

  @inline
  addBlockHash(block: i32, change: u64): void {
    this.blockHashes[block] += change;
    this.sectionHashes[block >> SECTION_SHIFT] += change;
  }

  /** Sets the `vacated` bit of a row and of its ancestors. */
  setVacated(row: i32): void {
    if (this.vacated[row >> BLOCK_SHIFT] & (1 << row)) return;
    this.vacated[row >> BLOCK_SHIFT] |= 1 << row;
    const parent = this.parents[row];
    if (parent) parent.setVacated(this.parentRows[row]);
  }

  /** The mean, over the leaf types that an inner row has, of the fraction that is free. */
  freeShare(row: i32): f64 {
    let sum: f64 = 0;
    let types: f64 = 0;
    for (let i = 0; i < this.leavesBelow.length; i++) {
      const span = this.leavesBelow[i];
      if (span.capacity[row] == 0) continue;
      sum += (span.free[row] + span.leftover[row]) / span.capacity[row];
      types++;
    }
    return types == 0 ? 1 : sum / types;
  }

  /** Whether an allocation holds the row, or an ancestor, exclusively. */
  isHeld(row: i32): bool {
    if (this.blocked[row] == 0) return false;
    if (this.holdsAndDrains[row] > i32(this.drained[row])) return true;
    const parent = this.parents[row];
    return parent != null && parent.isHeld(this.parentRows[row]);
  }

  isDrained(row: i32): bool {
    if (this.blocked[row] == 0) return false;
    if (this.drained[row]) return true;
    const parent = this.parents[row];
    return parent != null && parent.isDrained(this.parentRows[row]);
  }

  spanOver(table: Table): Span {
    const known = this.spans[table.id];
    if (known) return known;
    const span = new Span(table, this.parents.length);
    this.spans[table.id] = span;
    this.below.push(span);
    if (table.isLeaf) this.leavesBelow.push(span);
    return span;
  }
}

/** Table 0 has one row, the root, above everything else. */
export const tables: Table[] = [];
