/** A binary heap from which any item can be removed. Each item keeps its own position in `index`. */
export class Heap<Item extends { index: number }> {
  readonly #items: Item[] = [];
  readonly #compare: (a: Item, b: Item) => number;

  constructor(compare: (a: Item, b: Item) => number) {
    this.#compare = compare;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  add(item: Item): void {
    this.#siftUp(item, this.#items.length);
  }

  /** Does nothing if the item is not here. */
  remove(item: Item): void {
    if (this.#items[item.index] !== item) return;
    const last = this.#items.pop()!;
    if (last !== item) this.#siftUp(last, this.#sinkHole(item.index));
  }

  #put(item: Item, index: number): void {
    this.#items[index] = item;
    item.index = index;
  }

  #siftUp(item: Item, index: number): void {
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (this.#compare(this.#items[parent]!, item) <= 0) break;
      this.#put(this.#items[parent]!, index);
      index = parent;
    }
    this.#put(item, index);
  }

  /** Fills a hole with its better child until it reaches the bottom, and says where that is. */
  #sinkHole(hole: number): number {
    const items = this.#items;
    for (let child = 2 * hole + 1; child < items.length; child = 2 * hole + 1) {
      if (child + 1 < items.length && this.#compare(items[child + 1]!, items[child]!) < 0) child++;
      this.#put(items[child]!, hole);
      hole = child;
    }
    return hole;
  }
}
