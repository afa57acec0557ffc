// A config is read from top to bottom, but nothing in it is evaluated until a resource needs it.
// Each statement therefore gets a moment, and sees only what was written before that.
import { deeper } from './groovy/limits.ts';
import type { Value, View } from './groovy/values.ts';

/** What a directive's closure can reach, and a statement of the file cannot. */
export interface Running {
  readonly task: View;
  readonly sleep: (time: number) => void;
  readonly input: (name: string) => Value | undefined;
  /** Is told of an input that is read and was not supplied. */
  readonly lacks: (name: string, remedy: string) => void;
}

export class Timeline {
  /** The moment as of which settings are being read. */
  now: number = Infinity;
  running?: Running;
  #moments = 0;

  next(): number {
    return ++this.#moments;
  }

  /** Puts off a computation. It runs as if at this moment, and once, unless it gives null. */
  defer<Result>(compute: () => Result): () => Result {
    const moment = this.next();
    let kept: Result | undefined;
    // A null is computed again, so that an error can say where it came from.
    return () => (kept ??= this.asOf(moment, compute));
  }

  asOf<Result>(moment: number, compute: () => Result): Result {
    return this.#as(moment, undefined, compute);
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
