import { compareWaiters, type Waiter } from './waiter.ts';

/**
 * Waiters that are held up by the same thing stand in one line. If the first cannot start, nor can
 * the rest, so the cost of a turn does not grow with the number who wait.
 */
export class Lines {
  /** The first waiter of each line, in order. */
  readonly heads: Waiter[] = [];
  /** Each line is a binary heap. */
  readonly #lines = new Map<string, Waiter[]>();

  add(waiter: Waiter, key: string): void {
    const line = this.#lines.get(key) ?? [];
    this.#lines.set(key, line);
    const head = line[0];
    waiter.line = key;
    siftUp(line, waiter, line.length);
    this.#replaceHead(head, line[0]);
  }

  remove(waiter: Waiter): void {
    const line = this.#lines.get(waiter.line!)!;
    const head = line[0];
    const last = line.pop()!;
    if (last !== waiter) siftUp(line, last, sinkHole(line, waiter.index));
    if (line.length === 0) this.#lines.delete(waiter.line!);
    waiter.line = undefined;
    this.#replaceHead(head, line[0]);
  }

  #replaceHead(before: Waiter | undefined, after: Waiter | undefined): void {
    if (before === after) return;
    if (before) this.heads.splice(this.heads.indexOf(before, this.#countAhead(before)), 1);
    if (after) this.heads.splice(this.#countAhead(after), 0, after);
  }

  #countAhead(waiter: Waiter): number {
    let [low, high] = [0, this.heads.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compareWaiters(this.heads[middle]!, waiter) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function put(heap: Waiter[], waiter: Waiter, index: number): void {
  heap[index] = waiter;
  waiter.index = index;
}

function siftUp(heap: Waiter[], waiter: Waiter, index: number): void {
  while (index > 0) {
    const parent = (index - 1) >> 1;
    if (compareWaiters(heap[parent]!, waiter) <= 0) break;
    put(heap, heap[parent]!, index);
    index = parent;
  }
  put(heap, waiter, index);
}

/** Fills a hole with its better child until it reaches the bottom, and says where that is. */
function sinkHole(heap: Waiter[], hole: number): number {
  for (let child = 2 * hole + 1; child < heap.length; child = 2 * hole + 1) {
    if (child + 1 < heap.length && compareWaiters(heap[child + 1]!, heap[child]!) < 0) child++;
    put(heap, heap[child]!, hole);
    hole = child;
  }
  return hole;
}
