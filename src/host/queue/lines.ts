import { Heap } from '../../lib/heap.ts';
import { compareWaiters, type Waiter } from './waiter.ts';

/**
 * Waiters that are held up by the same thing stand in one line. If the first cannot start, nor can
 * the rest, so the cost of a turn does not grow with the number who wait.
 */
export class Lines {
  /** The first waiter of each line that is awake, in order. */
  readonly heads: Waiter[] = [];
  readonly #lines = new Map<string, Heap<Waiter>>();
  readonly #asleep = new Set<string>();
  readonly #stirred = new Set<string>();

  get isEmpty(): boolean {
    return this.#lines.size === 0;
  }

  headOf(key: string): Waiter | undefined {
    return this.#lines.get(key)?.first;
  }

  add(waiter: Waiter, key: string): void {
    const line = this.#lines.get(key) ?? new Heap(compareWaiters);
    const head = line.first;
    if (!head) this.#lines.set(key, line);
    waiter.line = key;
    line.add(waiter);
    if (!this.isAsleep(key)) this.#replaceHead(head, line.first);
    else if (waiter.reserved) this.stir(key);
  }

  remove(waiter: Waiter): void {
    const key = waiter.line!;
    const line = this.#lines.get(key)!;
    const head = line.first;
    line.remove(waiter);
    waiter.line = undefined;
    if (this.isAsleep(key)) this.stir(key);
    else this.#replaceHead(head, line.first);
    if (line.first) return;
    this.#lines.delete(key);
    this.#asleep.delete(key);
  }

  isAsleep(key: string): boolean {
    return this.#asleep.size > 0 && this.#asleep.has(key);
  }

  /** Takes a head out of `heads` until its line is stirred and woken. */
  putToSleep(head: Waiter): void {
    this.#replaceHead(head, undefined);
    this.#asleep.add(head.line!);
  }

  stir(key: string): void {
    if (this.isAsleep(key)) this.#stirred.add(key);
  }

  wakeStirred(): void {
    if (this.#stirred.size === 0) return;
    for (const key of this.#stirred)
      if (this.#asleep.delete(key)) this.#replaceHead(undefined, this.headOf(key));
    this.#stirred.clear();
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
