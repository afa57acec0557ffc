// The strategy `tight`: a request goes where it lowers the worth of a vertex least. Vertices in the
// same state cost the same, so costs are remembered by a hash of the state, and few are worked out.
import { mix64 } from './capacity';
import { lessons } from './lessons';
import { Step } from './step';
import { Table } from './table';
import { KIND_WORDS, Worth } from './worth';

const MEMO_SIZE = 1 << 15;
/** The cost of a vertex that seems too small. It is finite, since only a match may rule one out. */
const LAST_RESORT: f32 = 1e30;

@final
export class Costs {
  private worth: Worth;
  private learntAt: u64 = 0;
  /** For each row, the hash of its state, and the fingerprint under which that was made. */
  private states: StaticArray<u64>;
  private hashedAt: StaticArray<u64>;
  private keys: StaticArray<u64> = new StaticArray<u64>(MEMO_SIZE);
  private values: StaticArray<f32> = new StaticArray<f32>(MEMO_SIZE);

  constructor(private table: Table) {
    this.worth = new Worth(table);
    this.states = new StaticArray<u64>(table.parents.length);
    this.hashedAt = new StaticArray<u64>(table.parents.length);
  }

  /** The worth that one copy of a step would take from a row that is neither held nor drained. */
  @inline
  of(step: Step, row: i32): f32 {
    const fingerprint = this.table.rowHashes![row] + lessons.salt;
    if (this.hashedAt[row] != fingerprint) {
      this.states[row] = this.hashState(row);
      this.hashedAt[row] = fingerprint;
    }
    const key = this.states[row] + step.needsHash;
    const slot = slotOf(key);
    return this.keys[slot] == key ? this.values[slot] : this.remember(key, this.workOut(step, row));
  }

  private remember(key: u64, value: f32): f32 {
    this.keys[slotOf(key)] = key;
    return (this.values[slotOf(key)] = value);
  }

  private hashState(row: i32): u64 {
    const worth = this.worth;
    if (this.learntAt != lessons.salt) worth.learn();
    this.learntAt = lessons.salt;

    let hash = lessons.salt + u64(this.table.grants[row] == 0);
    for (let i = 0; i < KIND_WORDS; i += 2) {
      const at = row * KIND_WORDS + i;
      hash = mix64(hash + ((u64(worth.suits[at]) << 32) | worth.suits[at + 1]));
    }
    for (let i = 0; i < worth.supplies.length; i++) {
      const supply = worth.supplies[i];
      supply.read(row);
      for (let at = 0; at < supply.pieceCount; at++)
        hash += mix64(reinterpret<u32>(supply.pieces[at]));
      hash = mix64(hash + reinterpret<u32>(supply.free));
    }
    return hash;
  }

  private workOut(step: Step, row: i32): f32 {
    const worth = this.worth;
    const supplies = worth.supplies;
    for (let i = 0; i < supplies.length; i++) supplies[i].read(row);
    const state = this.states[row];
    const slot = slotOf(state);
    const before =
      this.keys[slot] == state
        ? this.values[slot]
        : this.remember(state, worth.of(row, this.table.grants[row] == 0));
    if (step.exclusive) return before;

    for (let i = 0; i < supplies.length; i++) {
      const need = step.needOf(supplies[i].span.table);
      if (need && !supplies[i].take(f32(need.whole), f32(need.largestShare))) return LAST_RESORT;
    }
    return before - worth.of(row, false);
  }
}

function slotOf(key: u64): i32 {
  return i32(key) & (MEMO_SIZE - 1);
}
