/** What waits to be sent, oldest first. Records come before updates, and push them out when it is full. */
export class Backlog<Item> {
  readonly #records = new Map<unknown, Item>();
  readonly #updates = new Map<unknown, Item>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get size(): number {
    return this.#records.size + this.#updates.size;
  }

  /** False if there is no room. */
  add(record: Item, key: unknown = Symbol()): boolean {
    this.#updates.delete(key);
    if (this.#records.size >= this.#limit) return false;
    if (this.size >= this.#limit) this.#updates.clear();
    this.#records.set(key, record);
    return true;
  }

  update(item: Item, key: unknown): void {
    if (this.size < this.#limit || this.#updates.has(key)) this.#updates.set(key, item);
  }

  /** `records` says how many of the items are records. */
  take(most: number): { items: Item[]; records: number } {
    const records = takeFrom(this.#records, most);
    const updates = takeFrom(this.#updates, most - records.length);
    return { items: [...records, ...updates], records: records.length };
  }
}

function takeFrom<Item>(map: Map<unknown, Item>, most: number): Item[] {
  const taken: Item[] = [];
  for (const [key, item] of map) {
    if (taken.length >= most) break;
    taken.push(item);
    map.delete(key);
  }
  return taken;
}
