/**
 * A set, in order of entry, for large objects that come and go. Each keeps its own position in `index`.
 * A long-lived `Set` leaves its former members in the tables that it outgrows, and V8 then moves them
 * all to the old heap.
 */
export class Roster<Item extends { index: number }> {
  #items: (Item | undefined)[] = [];
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** It goes through a copy, so the set may change meanwhile. */
  [Symbol.iterator](): Iterator<Item> {
    return this.#items.filter((item) => item !== undefined).values();
  }

  add(item: Item): void {
    if (this.#items[item.index] === item) return;
    item.index = this.#items.push(item) - 1;
    this.#size++;
  }

  delete(item: Item): void {
    if (this.#items[item.index] !== item) return;
    this.#items[item.index] = undefined;
    if (this.#items.length <= 4 * --this.#size + 16) return;
    const items = this.#items.filter((one) => one !== undefined);
    items.forEach((one, index) => (one.index = index));
    this.#items = items;
  }
}
