// Matches the globs under `inputs`. The rows of a sweep share one search, such as `reads/*_*.fq` for
// `reads/{{sample}}_*.fq`, since a search for each row would cost the square of the rows.
import { posix, resolve } from 'node:path';
import picomatch from 'picomatch';
import { escapePath, globSync, isDynamicPattern } from 'tinyglobby';
import { findMatches } from '../load/matches.ts';
import { cellOf, filledIn, placeholdersIn, type Row } from '../model/row.ts';
import { CLAIMS, KEPT } from '../load/paths.ts';

/** A search is used again for so many milliseconds. */
export const FRESH = 1000;
/** Searching takes at most one part in so many of a run's time. */
const PAUSE = 10;
/** A search that takes fewer milliseconds is not worth a pause. */
const QUICK = 2;
/** Stands for a cell while a glob is taken apart. No path holds it. */
const CELL = '\0';

const IGNORED = [KEPT, CLAIMS].map((name) => `**/${name}/**`);

/** A glob as the folder that it starts from, with the row filled in, and the rest as written. */
export function splitGlob(glob: string, row: Row): { base: string; rest: string } {
  const parts = glob.split('/');
  const first = parts.findIndex((part) => {
    const literal = filledIn(part, row, () => 'x');
    return /[*\\]/.test(literal) || (literal !== '' && isDynamicPattern(literal));
  });
  return {
    base: first === 0 ? '' : filledIn(`${parts.slice(0, first).join('/')}/`, row),
    rest: posix.normalize(parts.slice(first).join('/')).replace(/\/$/, ''),
  };
}

/** All the files in a folder, however deep, as paths from it. */
export function filesUnder(folder: string): string[] {
  return globSync('**', { cwd: folder, dot: true, ignore: IGNORED });
}

/** The glob with `*` for each cell, if that surely matches all that the row's own does. */
function widened(glob: string, row: Row): string | undefined {
  let isPlain = true;
  const marked = filledIn(glob, row, (cell) => {
    isPlain &&= /^[^./][^/]*$/.test(cell);
    return CELL;
  });
  const beforeLast = marked.slice(0, marked.lastIndexOf(CELL) + 1);
  const unbracketed = beforeLast.replace(/\{[^{}\0]*\}|\[[^[\]\0]*\]|\([^()\0]*\)/g, '');
  if (!isPlain || beforeLast === '' || /^!|[{[(\\]/.test(unbracketed)) return undefined;
  return marked.replace(/[*\0]+/g, (run) => (run.includes(CELL) ? '*' : run));
}

/** The cells of one column, and their different lengths. */
interface Cells {
  readonly values: ReadonlySet<string>;
  readonly lengths: readonly number[];
}

/** What a wide glob matched. */
class Listing {
  readonly #paths: readonly string[];
  readonly #indexes = new Map<Cells, Map<string, string[]>>();

  constructor(paths: readonly string[]) {
    this.#paths = paths;
  }

  /** The paths in which one of a column's cells occurs. */
  holding(value: string, cells: Cells): readonly string[] {
    if (!this.#indexes.has(cells)) this.#indexes.set(cells, this.#indexBy(cells));
    return this.#indexes.get(cells)!.get(value) ?? [];
  }

  #indexBy({ values, lengths }: Cells): Map<string, string[]> {
    const index = new Map<string, string[]>();
    for (const path of this.#paths)
      for (const length of lengths)
        for (let at = 0; at + length <= path.length; at++) {
          const part = path.slice(at, at + length);
          if (!values.has(part)) continue;
          const paths = index.get(part) ?? index.set(part, []).get(part)!;
          if (paths.at(-1) !== path) paths.push(path);
        }
    return index;
  }
}

export class Globs {
  readonly #listings = new Map<string, Listing>();
  readonly #cells = new Map<readonly Row[], Map<string, Cells>>();
  /** Counts the times that files may have changed. */
  #changes = 0;
  /** Of the listings: the changes that all have seen, when the first was made, and the longest that one took. */
  #age = { changes: 0, time: 0, cost: 0 };
  #pause?: Promise<void>;

  /** The files and folders that a glob matches for one of these rows, as paths from `folder`. */
  match(glob: string, folder: string, row: Row, rows: readonly Row[]): string[] {
    const own = filledIn(glob, row, escapePath);
    const wide = widened(glob, row);
    if (wide === undefined) return findMatches(own, folder, IGNORED);
    const listing = this.#listingOf(wide, resolve(folder));
    const [fewest] = placeholdersIn(glob)
      .map((column) => listing.holding(cellOf(row, column)!, this.#cellsOf(rows, column)))
      .sort((a, b) => a.length - b.length);
    const isMatch = picomatch(own, { posix: true });
    return fewest!.filter((path) => isMatch(path));
  }

  /** Call it when a task has ended. */
  noteChange(): void {
    this.#changes++;
  }

  /**
   * Sees to it that later matches show every change noted so far. After a long search, and if it
   * `mayWait`, it first gives a promise to wait for, so that the rows that are ready by then share the next.
   */
  refresh(mayWait: boolean): Promise<void> | undefined {
    const { changes, time, cost } = this.#age;
    if (this.#listings.size === 0 || changes === this.#changes) return undefined;
    const wait = time + PAUSE * cost - performance.now();
    if (!mayWait || cost < QUICK || wait <= 0) {
      this.#listings.clear();
      return undefined;
    }
    return (this.#pause ??= new Promise((resume) =>
      setTimeout(() => {
        this.#pause = undefined;
        this.#listings.clear();
        resume();
      }, wait),
    ));
  }

  #listingOf(wide: string, folder: string): Listing {
    const now = performance.now();
    if (now - this.#age.time > Math.max(FRESH, PAUSE * this.#age.cost)) this.#listings.clear();
    if (this.#listings.size === 0) this.#age = { changes: this.#changes, time: now, cost: 0 };
    const key = folder + CELL + wide;
    if (!this.#listings.has(key)) {
      this.#listings.set(key, new Listing(findMatches(wide, folder, IGNORED)));
      this.#age.cost = Math.max(this.#age.cost, performance.now() - now);
    }
    return this.#listings.get(key)!;
  }

  #cellsOf(rows: readonly Row[], column: string): Cells {
    const known = this.#cells.get(rows) ?? this.#cells.set(rows, new Map()).get(rows)!;
    if (!known.has(column)) {
      const values = new Set(rows.map((row) => cellOf(row, column)!).filter(Boolean));
      known.set(column, { values, lengths: [...new Set([...values].map(({ length }) => length))] });
    }
    return known.get(column)!;
  }
}
