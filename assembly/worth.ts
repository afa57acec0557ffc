// What a vertex is worth to the kinds of request that `tight` has seen: the capacity that they could
// use of it, each by how often it came. Four kinds are scored at a time, with SIMD.
import { rowsBetween } from './filter';
import { lessons, MOST_KINDS } from './lessons';
import { Step } from './step';
import { BLOCK_SHIFT, Span, Table, WHOLE } from './table';

const LANES = 4;
/** The words in a set of kinds. */
export const KIND_WORDS = MOST_KINDS / 32;
/** Further shared leaves of one type, in one vertex, add nothing to its worth. */
const MOST_PIECES = 32;
/** How many copies of a kind fit in a type that it does not need. */
const ENDLESS: f32 = 1e9;
/** A kind is large if one copy takes so many times the mean. */
const LARGE: f64 = 2;
/** A kind's weight has its size to this power, and more by so much of the share that large kinds have of all demand. */
const SIZE_POWER: f64 = -0.7;
const SIZE_POWER_PER_SHARE: f64 = 2.2;
/** Added to a whole amount before it is divided, so that no rounding loses a copy. */
const HALF: f32 = 0.5;

/** One leaf type: what each kind needs of it, and what the vertex being scored has free. */
@final
export class Supply {
  /** By kind: the amount in whole leaves, the largest share, and one over each of them and their sum. */
  needs: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  shares: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  perWhole: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  perShare: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  perNeed: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  isShared: bool = false;
  /** The value of one of the core's amounts. */
  price: f32 = 0;

  free: f32 = 0;
  /** What is left of each shared leaf. */
  pieces: StaticArray<f32> = new StaticArray<f32>(MOST_PIECES);
  pieceCount: i32 = 0;

  constructor(public span: Span) {}

  read(row: i32): void {
    const span = this.span;
    const table = span.table;
    this.free = f32(span.free[row]);
    this.pieceCount = 0;
    if (span.leftover[row] == 0) return;
    const from = span.from[row];
    const to = span.to[row];
    for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
      for (let rows = table.shared[block] & rowsBetween(block, from, to); rows; rows &= rows - 1) {
        const leaf = (block << BLOCK_SHIFT) + ctz(rows);
        if (table.blocked[leaf] == 0) this.addPiece(f32(table.left[leaf]));
      }
    }
  }

  /** Takes as the matcher would. False if there is too little. */
  take(whole: f32, share: f32): bool {
    this.free -= whole;
    let best = -1;
    for (let i = 0; share > 0 && i < this.pieceCount; i++) {
      if (this.pieces[i] >= share && (best < 0 || this.pieces[i] < this.pieces[best])) best = i;
    }
    if (best >= 0) this.pieces[best] -= share;
    else if (share > 0) {
      this.free -= f32(WHOLE);
      this.addPiece(f32(WHOLE) - share);
    }
    return this.free >= 0;
  }

  private addPiece(left: f32): void {
    if (this.pieceCount < MOST_PIECES) this.pieces[this.pieceCount++] = left;
  }
}

/** The lessons, laid out for the vertices of one table. */
@final
export class Worth {
  supplies: Supply[] = [];
  /** For each row, the set of kinds that it could hold if it were empty. */
  suits: StaticArray<u32>;
  private weights: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  /** The value of what one copy takes. */
  private values: StaticArray<f32> = new StaticArray<f32>(MOST_KINDS);
  /** All bits set for a kind that takes its vertex whole. */
  private exclusive: StaticArray<i32> = new StaticArray<i32>(MOST_KINDS);

  constructor(private table: Table) {
    this.suits = new StaticArray<u32>(table.parents.length * KIND_WORDS);
    for (let i = 0; i < table.leavesBelow.length; i++)
      this.supplies.push(new Supply(table.leavesBelow[i]));
  }

  learn(): void {
    this.suits.fill(0);
    this.values.fill(0);
    this.weights.fill(0);
    let highest: f64 = 0;
    for (let i = 0; i < this.supplies.length; i++)
      highest = max(highest, this.pressureOn(this.supplies[i].span));
    for (let i = 0; i < this.supplies.length; i++) this.learnNeeds(this.supplies[i], highest);
    const sizePower = SIZE_POWER + SIZE_POWER_PER_SHARE * this.shareOfLarge();
    for (let kind = 0; kind < lessons.kinds.length; kind++) this.learnPlaces(kind, sizePower);
  }

  /** How much of the value that was asked for is in large kinds. */
  private shareOfLarge(): f64 {
    let count: f64 = 0;
    let all: f64 = 0;
    for (let kind = 0; kind < lessons.kinds.length; kind++) {
      count += lessons.counts[kind];
      all += lessons.counts[kind] * this.values[kind];
    }
    let large: f64 = 0;
    for (let kind = 0; kind < lessons.kinds.length; kind++) {
      if (this.values[kind] > (LARGE * all) / count)
        large += lessons.counts[kind] * this.values[kind];
    }
    return all > 0 ? large / all : 0;
  }

  /** How many times over the requests seen would use up a type. */
  private pressureOn(span: Span): f64 {
    let asked: f64 = 0;
    for (let kind = 0; kind < lessons.kinds.length; kind++) {
      asked += lessons.counts[kind] * this.takenBy(lessons.kinds[kind], span.table);
    }
    return asked / max(1, span.table.capacity);
  }

  private takenBy(step: Step, leaves: Table): f64 {
    if (step.exclusive) return leaves.capacity / this.table.rows;
    const need = step.needOf(leaves);
    return need ? need.whole + need.shares : 0;
  }

  /** The type that would run out first has the highest price. */
  private learnNeeds(supply: Supply, highest: f64): void {
    const table = supply.span.table;
    const scarcity = highest > 0 ? this.pressureOn(supply.span) / highest : 1;
    supply.price = f32((scarcity * scarcity) / max(1, table.capacity));
    supply.isShared = false;
    for (let kind = 0; kind < lessons.kinds.length; kind++) {
      const need = lessons.kinds[kind].needOf(table);
      const whole = need ? f32(need.whole) : 0;
      const share = need ? f32(need.largestShare) : 0;
      const all = need ? f32(need.whole + need.shares) : 0;
      supply.needs[kind] = all;
      supply.shares[kind] = share > 0 ? share : Infinity;
      supply.perWhole[kind] = inverseOf(whole);
      supply.perShare[kind] = inverseOf(share);
      supply.perNeed[kind] = inverseOf(all);
      if (share > 0) supply.isShared = true;
      this.values[kind] += supply.price * f32(this.takenBy(lessons.kinds[kind], table));
    }
  }

  /**
   * A kind that few vertices suit counts for more, so that others leave those to it. Large kinds count for less while
   * they are rare, since keeping nodes empty for them strands capacity elsewhere. Where they are much of the demand they
   * count for more, or small tasks would break up the nodes that they need. The powers were chosen on Alibaba's GPU trace.
   */
  private learnPlaces(kind: i32, sizePower: f64): void {
    const step = lessons.kinds[kind];
    const table = this.table;
    let places: f64 = 0;
    for (let row = 0; row < table.rows; row++) {
      if (!isLargeEnough(step, table, row) || !meetsRequires(step, table, row)) continue;
      this.suits[row * KIND_WORDS + (kind >> 5)] |= 1 << kind;
      places++;
    }
    this.exclusive[kind] = step.exclusive ? -1 : 0;
    if (places == 0 || this.values[kind] == 0) return;
    const rarity = sqrt(table.rows / places);
    const size = Math.pow(f64(this.values[kind]), sizePower);
    this.weights[kind] = f32(lessons.counts[kind] * rarity * sqrt(rarity) * size);
  }

  /**
   * The worth of a row that has free what the supplies say. For each kind it is the sum of two values:
   * what is free in pieces large enough for it, and what it would fill if no other kind came.
   */
  of(row: i32, isUntouched: bool): f32 {
    const supplies = this.supplies;
    const zero = f32x4.splat(0);
    let everything: f32 = 0;
    for (let i = 0; isUntouched && i < supplies.length; i++)
      everything += supplies[i].price * supplies[i].free;

    let sum = zero;
    for (let kind = 0; kind < lessons.kinds.length; kind += LANES) {
      const bits = (this.suits[row * KIND_WORDS + (kind >> 5)] >> kind) & 15;
      if (!bits) continue;
      let copies = f32x4.splat(ENDLESS);
      let usable = zero;
      for (let i = 0; i < supplies.length; i++) {
        const supply = supplies[i];
        let free = f32x4.splat(supply.free);
        copies = f32x4.pmin(copies, timesIn(supply.free, lanes(supply.perWhole, kind)));
        if (supply.isShared) {
          const share = lanes(supply.shares, kind);
          const perShare = lanes(supply.perShare, kind);
          const wholes = f32x4.splat(supply.free / f32(WHOLE));
          let places = f32x4.mul(wholes, timesIn(f32(WHOLE), perShare));
          places = f32x4.add(places, timesIn(0, perShare));
          for (let at = 0; at < supply.pieceCount; at++) {
            const piece = f32x4.splat(supply.pieces[at]);
            places = f32x4.add(places, timesIn(supply.pieces[at], perShare));
            free = f32x4.add(free, v128.and(piece, f32x4.ge(piece, share)));
          }
          const byAmount = f32x4.floor(
            f32x4.mul(f32x4.add(free, f32x4.splat(HALF)), lanes(supply.perNeed, kind)),
          );
          copies = f32x4.pmin(copies, f32x4.pmin(places, byAmount));
        }
        const isNeeded = f32x4.gt(lanes(supply.needs, kind), zero);
        usable = f32x4.add(usable, v128.and(f32x4.mul(free, f32x4.splat(supply.price)), isNeeded));
      }
      const filled = f32x4.mul(copies, lanes(this.values, kind));
      let worth = v128.and(f32x4.add(usable, filled), f32x4.gt(copies, zero));
      worth = v128.bitselect(f32x4.splat(2 * everything), worth, lanes(this.exclusive, kind));
      const isSuited = i32x4.ne(v128.and(i32x4.splat(bits), i32x4(1, 2, 4, 8)), zero);
      sum = f32x4.add(sum, v128.and(f32x4.mul(worth, lanes(this.weights, kind)), isSuited));
    }
    return (
      f32x4.extract_lane(sum, 0) +
      f32x4.extract_lane(sum, 1) +
      f32x4.extract_lane(sum, 2) +
      f32x4.extract_lane(sum, 3)
    );
  }
}

function inverseOf(amount: f32): f32 {
  return amount > 0 ? 1 / amount : ENDLESS;
}

function timesIn(amount: f32, inverses: v128): v128 {
  return f32x4.floor(f32x4.mul(f32x4.splat(amount + HALF), inverses));
}

function lanes<T>(column: StaticArray<T>, first: i32): v128 {
  return v128.load(changetype<usize>(column) + first * sizeof<T>());
}

function isLargeEnough(step: Step, table: Table, row: i32): bool {
  for (let i = 0; i < step.needs.length; i++) {
    const need = step.needs[i];
    const span = table.spans[need.table.id];
    if (!span || span.capacity[row] < need.whole + need.shares) return false;
  }
  return true;
}

/** Whether each `requires` in a step is met by a row, or by some vertex beneath or above it. */
function meetsRequires(step: Step, table: Table, row: i32): bool {
  for (let i = 0; i < step.children.length; i++) {
    if (!meetsRequires(step.children[i], table, row)) return false;
  }
  if (!step.mask) return true;
  const span = table.spans[step.table.id];
  if (span && table != step.table) {
    for (let at = span.from[row]; at < span.to[row]; at++) if (step.allows(at)) return true;
    return false;
  }
  for (let above: Table | null = table; above;) {
    if (above == step.table) return step.allows(row);
    const parent: Table | null = above.parents[row];
    row = above.parentRows[row];
    above = parent;
  }
  return false;
}
