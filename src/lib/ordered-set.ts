/** How to sum up a run of neighbouring items, so that a search can pass over them all at once. */
export interface Summarizer<Item, Summary> {
  of(item: Item): Summary;
  join(a: Summary, b: Summary): Summary;
}

interface Node<Item, Summary> {
  readonly item: Item;
  readonly weight: number;
  left?: Node<Item, Summary>;
  right?: Node<Item, Summary>;
  /** Of the whole subtree. A change clears it, and the next search makes it again. */
  summary?: Summary;
}

let seed = 1;

/** A treap. Only an item itself may compare equal to it, and its place must not change while it is here. */
export class OrderedSet<Item, Summary = never> {
  readonly #compare: (a: Item, b: Item) => number;
  readonly #summarizer?: Summarizer<Item, Summary>;
  #root?: Node<Item, Summary>;
  #first?: Item;

  constructor(compare: (a: Item, b: Item) => number, summarizer?: Summarizer<Item, Summary>) {
    this.#compare = compare;
    this.#summarizer = summarizer;
  }

  get first(): Item | undefined {
    return this.#first;
  }

  /** Of all the items, of which there must be some. */
  get summary(): Summary {
    return this.#summaryOf(this.#root!);
  }

  add(item: Item): void {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    const node = { item, weight: seed >> 2, left: undefined, right: undefined, summary: undefined };
    this.#root = this.#with(this.#root, node);
    if (this.#first === undefined || this.#compare(item, this.#first) < 0) this.#first = item;
  }

  /** The item must be in the set. */
  delete(item: Item): void {
    this.#root = this.#without(this.#root!, item);
    if (item !== this.#first) return;
    let node = this.#root;
    while (node?.left) node = node.left;
    this.#first = node?.item;
  }

  *[Symbol.iterator](): Generator<Item> {
    const above: Node<Item, Summary>[] = [];
    for (let node = this.#root; node ?? above.length > 0; node = node.right) {
      for (; node; node = node.left) above.push(node);
      node = above.pop()!;
      yield node.item;
    }
  }

  /**
   * Visits items in order, but none of a run that `mayHold` rules out. That gets the run's summary,
   * and an item that is not after any of the run.
   */
  search(mayHold: (summary: Summary, from: Item) => boolean, visit: (item: Item) => void): void {
    const descend = (node: Node<Item, Summary> | undefined, from: Item): void => {
      if (!node || !mayHold(this.#summaryOf(node), from)) return;
      descend(node.left, from);
      visit(node.item);
      descend(node.right, node.item);
    };
    descend(this.#root, this.#first!);
  }

  #summaryOf(node: Node<Item, Summary>): Summary {
    if (node.summary !== undefined) return node.summary;
    const summarizer = this.#summarizer!;
    let summary = summarizer.of(node.item);
    if (node.left) summary = summarizer.join(this.#summaryOf(node.left), summary);
    if (node.right) summary = summarizer.join(summary, this.#summaryOf(node.right));
    return (node.summary = summary);
  }

  #with(node: Node<Item, Summary> | undefined, added: Node<Item, Summary>): Node<Item, Summary> {
    if (!node) return added;
    node.summary = undefined;
    if (this.#compare(added.item, node.item) < 0) {
      const child = (node.left = this.#with(node.left, added));
      if (child.weight <= node.weight) return node;
      node.left = child.right;
      child.right = node;
      return child;
    }
    const child = (node.right = this.#with(node.right, added));
    if (child.weight <= node.weight) return node;
    node.right = child.left;
    child.left = node;
    return child;
  }

  #without(node: Node<Item, Summary>, item: Item): Node<Item, Summary> | undefined {
    if (node.item === item) return merge(node.left, node.right);
    node.summary = undefined;
    if (item === this.#first || this.#compare(item, node.item) < 0)
      node.left = this.#without(node.left!, item);
    else node.right = this.#without(node.right!, item);
    return node;
  }
}

function merge<Item, Summary>(
  left: Node<Item, Summary> | undefined,
  right: Node<Item, Summary> | undefined,
): Node<Item, Summary> | undefined {
  if (!left || !right) return left ?? right;
  const top = left.weight > right.weight ? left : right;
  top.summary = undefined;
  if (top === left) left.right = merge(left.right, right);
  else right.left = merge(left, right.left);
  return top;
}
