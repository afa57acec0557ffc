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
  /** What was written before this moment is hidden. A file given with `-c` sees none of the others. */
  floor: number = 0;
  running?: Running;
  #moments = 0;
  #fileStart = 0;

  /** Marks the start of a file that the user named. */
  startFile(): number {
    return (this.#fileStart = this.next());
  }

  next(): number {
    return ++this.#moments;
  }

  /** Puts off a computation. It runs as if at this moment, and once, unless it gives null. */
  defer<Result>(compute: () => Result): () => Result {
    const state = { now: this.next(), floor: this.#fileStart, running: undefined };
    let kept: Result | undefined;
    // A null is computed again, so that an error can say where it came from.
    return () => (kept ??= this.#as(state, compute));
  }

  asOf<Result>(moment: number, compute: () => Result): Result {
    return this.#as({ now: moment, floor: this.floor, running: undefined }, compute);
  }

  /** Computes for a task, which sees the config as it stands in the end. */
  during<Result>(running: Running, compute: () => Result): Result {
    return this.#as({ now: Infinity, floor: 0, running }, compute);
  }

  #as<Result>(state: Pick<Timeline, 'now' | 'floor' | 'running'>, compute: () => Result): Result {
    const before = { now: this.now, floor: this.floor, running: this.running };
    Object.assign(this, state);
    try {
      return deeper(compute);
    } finally {
      Object.assign(this, before);
    }
  }
}
