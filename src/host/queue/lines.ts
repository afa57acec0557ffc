import { Heap } from '../../model/heap.ts';
import { compareWaiters, type Waiter } from './waiter.ts';

/**
 * Waiters that are held up by the same thing stand in one line. If the first cannot start, nor can
 * the rest, so the cost of a turn does not grow with the number who wait.
 */
export class Lines {
  /** The first waiter of each line, in order. */
  readonly heads: Waiter[] = [];
  readonly #lines = new Map<string, Heap<Waiter>>();

  headOf(key: string): Waiter | undefined {
    return this.#lines.get(key)?.first;
  }

  add(waiter: Waiter, key: string): void {
    const line = this.#lines.get(key) ?? new Heap(compareWaiters);
    const head = line.first;
    if (!head) this.#lines.set(key, line);
    waiter.line = key;
    line.add(waiter);
    this.#replaceHead(head, line.first);
  }

  remove(waiter: Waiter): void {
    const line = this.#lines.get(waiter.line!)!;
    const head = line.first;
    line.remove(waiter);
    if (!line.first) this.#lines.delete(waiter.line!);
    waiter.line = undefined;
    this.#replaceHead(head, line.first);
  }

  #replaceHead(before: Waiter | undefined, after: Waiter | undefined): void {
    if (before === after) return;
    if (before) this.heads.splice(this.#countAhead(before), 1);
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
