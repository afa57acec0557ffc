// What learning has saved a process, less what it has cost. Amounts are bytes times milliseconds.
import { GROWTH, type Stakes } from './ladder.ts';

export class Balance {
  #saved = 0;

  get isLosing(): boolean {
    return this.#saved < 0;
  }

  /** Takes an attempt with a request of `learn`'s. One that failed has a peak of `Infinity`. */
  add(request: number, peak: number, runtime: number, { declared, others }: Stakes): void {
    if (!declared) return;
    if (peak > request) {
      if (request < declared) this.#saved -= (request + others) * runtime;
      return;
    }
    // Left alone, a task that needs more than it declares fails, and is then retried with more.
    const without = peak > declared ? declared + others + GROWTH * declared : declared;
    this.#saved += (without - request) * runtime;
  }
}
