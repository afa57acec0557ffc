import { rowsBetween } from './filter';
import { lessons } from './lessons';
import { search, Strategy } from './search';
import { Shortlist } from './shortlist';
import { BLOCK_SHIFT, SECTION_SHIFT, Table } from './table';

export const NO_ROW = -1;

/** The best row of each block or section, with the fingerprint under which it was found. */
@final
class BestRows {
  rows: StaticArray<i32>;
  ranks: StaticArray<f64>;
  foundAt: StaticArray<u64>;

  constructor(length: i32) {
    this.rows = new StaticArray<i32>(length);
    this.ranks = new StaticArray<f64>(length);
    this.foundAt = new StaticArray<u64>(length);
  }

  @inline
  reset(index: i32, hash: u64): void {
    this.rows[index] = NO_ROW;
    this.ranks[index] = Infinity;
    this.foundAt[index] = hash;
  }

  /** The lowest rank wins, and of equals the first offered. */
  @inline
  offer(index: i32, row: i32, rank: f64): void {
    if (rank >= this.ranks[index]) return;
    this.rows[index] = row;
    this.ranks[index] = rank;
  }
}

/** Finds the best row of a step's shortlist, for any strategy but `first`. Only what changed is ranked again. */
@final
export class Ranking {
  private table: Table;
  private blocks: BestRows;
  private sections: BestRows;
  private overall: BestRows = new BestRows(1);
  private excluded: StaticArray<u32>;

  constructor(private shortlist: Shortlist) {
    const table = shortlist.table;
    this.table = table;
    this.blocks = new BestRows(table.blocks);
    this.sections = new BestRows(table.sections);
    this.excluded = new StaticArray<u32>(table.blocks);
  }

  /** The row in [from, to) that the strategy prefers among those that may fit. */
  best(from: i32, to: i32): i32 {
    const overall = this.overall;
    overall.reset(0, 0);
    if (to - from == this.table.rows) {
      for (let section = 0; section < this.table.sections; section++) {
        this.rankSection(section);
        overall.offer(0, this.sections.rows[section], this.sections.ranks[section]);
      }
    } else {
      for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
        this.offerRows(overall, 0, block, rowsBetween(block, from, to));
      }
    }
    return overall.rows[0];
  }

  ruleOut(row: i32): void {
    this.shortlist.ruleOut(row);
    this.forget(row);
  }

  /** Leaves a row out of the ranking, or lets it back in. */
  toggle(row: i32): void {
    this.excluded[row >> BLOCK_SHIFT] ^= 1 << row;
    this.forget(row);
  }

  private forget(row: i32): void {
    this.blocks.foundAt[row >> BLOCK_SHIFT] = 0;
    this.sections.foundAt[row >> (BLOCK_SHIFT + SECTION_SHIFT)] = 0;
  }

  private rankSection(section: i32): void {
    const table = this.table;
    const blocks = this.blocks;
    const sections = this.sections;
    const salt = search.salt + lessons.salt;
    const sectionHash = table.sectionHashes[section] + salt;
    if (sections.foundAt[section] == sectionHash) return;

    sections.reset(section, sectionHash);
    const end = min(table.blocks, (section + 1) << SECTION_SHIFT);
    for (let block = section << SECTION_SHIFT; block < end; block++) {
      const hash = table.blockHashes[block] + salt;
      if (blocks.foundAt[block] != hash) {
        blocks.reset(block, hash);
        this.offerRows(blocks, block, block, u32.MAX_VALUE);
      }
      sections.offer(section, blocks.rows[block], blocks.ranks[block]);
    }
  }

  private offerRows(best: BestRows, index: i32, block: i32, rows: u32): void {
    rows &= this.shortlist.rows(block) & ~this.excluded[block];
    for (; rows; rows &= rows - 1) {
      const row = (block << BLOCK_SHIFT) + ctz(rows);
      best.offer(index, row, this.rankOf(row));
    }
  }

  @inline
  private rankOf(row: i32): f64 {
    if (search.strategy == Strategy.Tight) return this.table.costs.of(this.shortlist.step, row);
    return (search.strategy == Strategy.Pack ? 1 : -1) * this.table.freeShare(row);
  }
}
