// A config is read from top to bottom, but nothing in it is evaluated until a resource needs it.
// Each statement therefore gets a moment, and sees only what was written before that.
import { deeper } from './groovy/limits.ts';
import type { View } from './groovy/values.ts';

/** What a directive's closure can reach, and a statement of the file cannot. */
export interface Running {
  readonly task: View;
  readonly sleep: (time: number) => void;
}

export class Timeline {
  /** The moment as of which settings are being read. */
  now: number = Infinity;
  running?: Running;
  #moments = 0;

  next(): number {
    return ++this.#moments;
  }

  /** Puts off a computation. It runs at most once, and as if at this moment. */
  defer<Result>(compute: () => Result): () => Result {
    const moment = this.next();
    let kept: { result: Result } | undefined;
    return () => (kept ??= { result: this.#as(moment, undefined, compute) }).result;
  }

  /** Computes for a task, which sees the config as it stands in the end. */
  during<Result>(running: Running, compute: () => Result): Result {
    return this.#as(Infinity, running, compute);
  }

  #as<Result>(moment: number, running: Running | undefined, compute: () => Result): Result {
    const before = { now: this.now, running: this.running };
    this.now = moment;
    this.running = running;
    try {
      return deeper(compute);
    } finally {
      this.now = before.now;
      this.running = before.running;
    }
  }
}
