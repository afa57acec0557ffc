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

type State = Pick<Timeline, 'now' | 'reader' | 'floor' | 'running'>;

export class Timeline {
  /** The moment as of which settings are being read. */
  now: number = Infinity;
  /** The moment of the statement that is reading, which may look back from there. */
  reader: number = Infinity;
  /** What was written before this moment is hidden. A file given with `-c` sees none of the others. */
  floor: number = 0;
  running?: Running;
  #moments = 0;
  #fileStart = 0;
  /** The moment at which each include ended, by that at which it began. */
  readonly #includes = new Map<number, number>();

  /** Marks the start of a file that the user named. */
  startFile(): number {
    return (this.#fileStart = this.next());
  }

  /** Loads an include, which is given the moment at which it begins. */
  include(load: (since: number) => void): void {
    const since = this.next();
    this.#includes.set(since, Infinity);
    try {
      load(since);
    } finally {
      this.#includes.set(since, this.next());
    }
  }

  /** Whether the reader stands in the include that began at this moment. */
  isReadInside(since: number): boolean {
    return this.reader < (this.#includes.get(since) ?? 0);
  }

  next(): number {
    return ++this.#moments;
  }

  /** Puts off a computation. It runs as if at this moment, and once, unless it gives null. */
  defer<Result>(compute: () => Result): () => Result {
    const now = this.next();
    const state = { now, reader: now, floor: this.#fileStart, running: undefined };
    let kept: Result | undefined;
    // A null is computed again, so that an error can say where it came from.
    return () => (kept ??= this.#as(state, compute));
  }

  /** Lets the present reader compute as of an earlier moment. */
  asOf(now: number): <Result>(compute: () => Result) => Result {
    const { reader } = this;
    return (compute) => this.#as({ now, reader, floor: this.floor, running: undefined }, compute);
  }

  /** Computes for a task, which sees the config as it stands in the end. */
  during<Result>(running: Running, compute: () => Result): Result {
    return this.#as({ now: Infinity, reader: Infinity, floor: 0, running }, compute);
  }

  #as<Result>(state: State, compute: () => Result): Result {
    const before = { now: this.now, reader: this.reader, floor: this.floor, running: this.running };
    Object.assign(this, state);
    try {
      return deeper(compute);
    } finally {
      Object.assign(this, before);
    }
  }
}
