// What keeps a config from taking long or much memory. Evaluation is synchronous, so one count
// serves whatever is being evaluated.
import { forgetNull } from './nulls.ts';
import { Problem } from './problems.ts';

export const LIMITS = {
  /** Bytes, of all the files together. */
  bytes: 1_000_000,
  files: 1_000,
  /** Of brackets and operators, as written. */
  nesting: 200,
  /** Syntax errors in one file. */
  skipped: 100,
  /** Of expressions and calls, as evaluated. */
  depth: 500,
  /** To load the files, or to evaluate one attempt. */
  steps: 250_000,
  /** Items of a list, or characters of a text. */
  size: 100_000,
} as const;

let steps = 0;
let depth = 0;

/** Runs one whole evaluation, with a new allowance of steps. */
export function metered<Result>(compute: () => Result): Result {
  steps = 0;
  forgetNull();
  return compute();
}

export function spend(count: number): void {
  steps += count;
  if (steps > LIMITS.steps)
    throw new Problem(`this takes more than ${LIMITS.steps} steps. Is there an endless loop?`);
}

/** To pass a throw on takes as long as many steps. */
const STEPS_PER_THROW = 20;

/** Takes a step that may recur. */
export function deeper<Result>(compute: () => Result): Result {
  spend(1);
  if (depth >= LIMITS.depth)
    throw new Problem(`this goes more than ${LIMITS.depth} deep. Does a function call itself?`);
  depth++;
  try {
    const result = compute();
    depth--;
    return result;
  } catch (thrown) {
    depth--;
    steps += STEPS_PER_THROW;
    throw thrown;
  }
}

const ITEMS_PER_STEP = 10;

/** Pays for making or reading a list or text of this size. */
export function allow(size: number): void {
  if (!(size <= LIMITS.size))
    throw new Problem(`a range, list or text may hold ${LIMITS.size} items, and this has ${size}.`);
  spend(Math.max(0, size) / ITEMS_PER_STEP);
}

/** Joins texts, if the result is not too long. */
export function joined(texts: readonly string[], separator = ''): string {
  allow(texts.reduce((sum, text) => sum + separator.length + text.length, 0));
  return texts.join(separator);
}
