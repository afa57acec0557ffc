import { filter, rowsBetween } from './filter';
import { search } from './search';
import { Step } from './step';
import { BLOCK_SHIFT, SECTION_SHIFT, Table } from './table';

/**
 * What one step has learnt about its table: which rows may fit. An entry holds for as long as the
 * fingerprint it was made under, so a search only looks again at blocks that have changed.
 */
@final
export class Shortlist {
  private mayFit: StaticArray<u32>;
  private filteredAt: StaticArray<u64>;
  private sectionEmptyAt: StaticArray<u64>;
  /** The first row that may fit in the latest block, or -1, and the fingerprint of the rest of that block. */
  private likelyRow: i32 = -1;
  private othersAt: u64 = 0;
  /** Likewise the first block of a section that had such a row, and the fingerprint of the rest of that. */
  private likelyBlock: i32 = -1;
  private otherBlocksAt: u64 = 0;

  constructor(
    public step: Step,
    public table: Table,
  ) {
    table.watch();
    this.mayFit = new StaticArray<u32>(table.blocks);
    this.filteredAt = new StaticArray<u64>(table.blocks);
    this.sectionEmptyAt = new StaticArray<u64>(table.sections);
  }

  @inline
  rows(block: i32): u32 {
    const hash = this.table.blockHashes[block] + search.salt;
    if (this.filteredAt[block] != hash) this.filterAgain(block, hash);
    return this.mayFit[block];
  }

  /** A match mostly takes the first row that passed. If no other has changed, only that one is looked at. */
  private filterAgain(block: i32, hash: u64): void {
    const row = this.likelyRow;
    // A grant of several leaves counts in the fingerprint of its first alone.
    const isAlone =
      !this.table.isLeaf &&
      row >> BLOCK_SHIFT == block &&
      hash - this.table.rowHashes![row] == this.othersAt;
    const stale: u32 = isAlone ? 1 << row : rowsBetween(block, 0, this.table.rows);
    this.filteredAt[block] = hash;
    this.keep(block, (this.mayFit[block] & ~stale) | filter(this.step, block, stale));
  }

  /** Notes that a row passed the filter but could not hold the step. */
  ruleOut(row: i32): void {
    const block = row >> BLOCK_SHIFT;
    this.keep(block, this.rows(block) & ~(1 << row));
  }

  @inline
  private keep(block: i32, rows: u32): void {
    this.mayFit[block] = rows;
    const row = rows ? (block << BLOCK_SHIFT) + ctz(rows) : -1;
    this.likelyRow = row;
    if (rows) this.othersAt = this.filteredAt[block] - this.table.rowHashes![row];
  }

  /** The first block, from this one on, with a row that may fit; else the number of blocks. */
  nextBlock(block: i32): i32 {
    const table = this.table;
    while (block < table.blocks) {
      const section = block >> SECTION_SHIFT;
      const end = min(table.blocks, (section + 1) << SECTION_SHIFT);
      const hash = table.sectionHashes[section] + search.salt;
      if (this.sectionEmptyAt[section] != hash) {
        const seenWhole = block == section << SECTION_SHIFT;
        const likely = this.likelyBlock;
        const isHere = likely >> SECTION_SHIFT == section;
        if (isHere && hash - table.blockHashes[likely] == this.otherBlocksAt)
          block = max(block, likely);
        while (block < end && !this.rows(block)) block++;
        if (seenWhole && block == end) this.sectionEmptyAt[section] = hash;
        else if (seenWhole) {
          this.likelyBlock = block;
          this.otherBlocksAt = hash - table.blockHashes[block];
        }
        if (block < end) return block;
      }
      block = end;
    }
    return table.blocks;
  }
}
