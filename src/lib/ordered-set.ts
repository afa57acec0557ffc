interface Settings<Note> {
  /** The most items in a run. */
  readonly runLength?: number;
  /** Gets each note that a change has taken away. */
  readonly discard?: (note: Note) => void;
}

/** Neighbouring items, in order. */
export interface Run<Item, Note> {
  readonly items: Item[];
  /** What the set's owner has worked out about them. A change takes it away. */
  note?: Note;
}

/** A sorted list, cut into short runs. Only an item itself may compare equal to it, and its place must not change while it is here. */
export class OrderedSet<Item, Note = never> {
  readonly runs: Run<Item, Note>[] = [];
  readonly #compare: (a: Item, b: Item) => number;
  readonly #runLength: number;
  readonly #discard?: (note: Note) => void;

  constructor(
    compare: (a: Item, b: Item) => number,
    { runLength = 32, discard }: Settings<Note> = {},
  ) {
    this.#compare = compare;
    this.#runLength = runLength;
    this.#discard = discard;
  }

  get first(): Item | undefined {
    return this.runs[0]?.items[0];
  }

  add(item: Item): void {
    const { runs } = this;
    const last = runs.at(-1)?.items;
    if (!last || this.#compare(last.at(-1)!, item) < 0) {
      if (last && last.length < this.#runLength) this.#change(runs.length - 1).push(item);
      else runs.push({ items: [item], note: undefined });
      return;
    }
    const at = this.#runFor(item);
    const items = this.#change(at);
    const row = bisect(items.length, (one) => this.#compare(items[one]!, item) < 0);
    items.splice(row, 0, item);
    if (items.length > this.#runLength)
      runs.splice(at + 1, 0, { items: items.splice(this.#runLength / 2), note: undefined });
  }

  /** The item must be in the set. */
  delete(item: Item): void {
    const { runs } = this;
    const at = item === this.first ? 0 : this.#runFor(item);
    const items = this.#change(at);
    if (item === items[0]) items.shift();
    else items.splice(items.indexOf(item), 1);
    const next = runs[at + 1]?.items;
    const isSparse = next && items.length + next.length <= this.#runLength * 0.75;
    if (isSparse) this.#change(at + 1).unshift(...items);
    if (isSparse || items.length === 0) runs.splice(at, 1);
  }

  *[Symbol.iterator](): Generator<Item> {
    for (const { items } of this.runs) yield* items;
  }

  /** The first run that does not end before an item. */
  #runFor(item: Item): number {
    const { runs } = this;
    return bisect(runs.length, (at) => this.#compare(runs[at]!.items.at(-1)!, item) < 0);
  }

  #change(at: number): Item[] {
    const run = this.runs[at]!;
    if (run.note !== undefined) this.#discard?.(run.note);
    run.note = undefined;
    return run.items;
  }
}

function bisect(length: number, isBefore: (at: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
