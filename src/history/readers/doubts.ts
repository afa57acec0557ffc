// Guards against a table of some other program whose headings are those of a trace.
// In a trace a bare number is bytes or milliseconds. Elsewhere it is often megabytes or seconds.
import { invalid } from '../../model/errors.ts';
import { formatSize, MB } from '../../model/units.ts';
import { keyOf, type TraceRow } from './columns.ts';
import type { Sink } from '../source.ts';

/** A table with all the headings of one of these groups is Nextflow's or allot's. */
const SIGNATURES = [
  ['hash'],
  ['nativeid'],
  ['rchar'],
  ['peakvmem'],
  ['reasons'],
  ['realtime', '%cpu'],
];
const WITH_UNITS = /^(memory|(peak)?rss|time|realtime|duration|submit|start|complete)$/;
/** No run has only tasks below these. A shell alone takes more. */
const LEAST = { memory: MB, peakRss: MB / 4 };

export class UnitDoubts {
  /** The first heading with a bare number under it, and that number. */
  #example?: string;
  readonly #most = { memory: 0, peakRss: 0 };

  static isKnown(headings: readonly string[]): boolean {
    const keys = headings.map(keyOf);
    return SIGNATURES.some((group) => group.every((key) => keys.includes(key)));
  }

  /** Notes a row of a table that is not known by its headings. */
  see(headings: readonly string[], cells: readonly unknown[], row: TraceRow): void {
    this.#most.memory = Math.max(this.#most.memory, row.memory ?? 0);
    this.#most.peakRss = Math.max(this.#most.peakRss, row.peakRss ?? 0);
    if (this.#example) return;
    const at = headings.findIndex(
      (heading, i) => Number(cells[i]) > 0 && WITH_UNITS.test(keyOf(heading)),
    );
    if (at >= 0) this.#example = `${headings[at]} is ${String(cells[at]).trim()}`;
  }

  /** It throws if the sizes cannot be bytes, and warns if they can. */
  settle(sink: Sink): void {
    if (!this.#example) return;
    const doubt = `this may not be a trace of Nextflow's, and its numbers have no units (${this.#example}).`;
    const fix = 'write the units in the cells, as in 2h and 6 GB.';
    const [tiny] = (['memory', 'peakRss'] as const).filter(
      (field) => this.#most[field] > 0 && this.#most[field] < LEAST[field],
    );
    if (!tiny)
      return sink.warn(`${doubt} They are read as bytes and milliseconds. If they are not, ${fix}`);
    const what = tiny === 'memory' ? 'request' : 'peak';
    throw invalid(
      `${doubt} As bytes, its largest ${what} would be only ${formatSize(this.#most[tiny])}, so ${fix}`,
      { file: sink.file },
    );
  }
}
