// How long the recent tasks of one process ran, and how many cpus they kept busy.
import { type Measurement, measurementOf, slowdownOn, type TraceRecord } from 'allot';

const MOST_RUNS = 64;
const MINUTE = 60_000;
/** A task that runs so long is doing real work, and not only starting. */
export const REAL_WORK = 3 * MINUTE;
const LEAST_LIMIT = 30 * MINUTE;
/** A task that kept this share of its cpus busy may have been held back by them. */
const SATURATED = 0.8;
/** The cpu use of a task that ran under this share of the mean says little, and costs little. */
const BRIEF = 0.1;
/** So many of the recent tasks end within the expected time. */
const EXPECTED_SHARE = 0.9;

interface Timing extends Measurement {
  /** Whether `learn` had cut its cpus. */
  readonly wasCut: boolean;
}

type Measured = Timing & { readonly cpus: number; readonly busy: number };

export class Runs {
  readonly #runs: Timing[] = [];
  #expected = 0;
  #news = 0;
  #mostBusy = 0;
  #hasShownLoad = false;

  get count(): number {
    return this.#runs.length;
  }

  /** The most cpus that a task of a minute or more kept busy, where it could use more than one. */
  get mostBusy(): number {
    return this.#mostBusy;
  }

  /** Whether such a task did real work, so that `mostBusy` stands by itself. */
  get hasShownLoad(): boolean {
    return this.#hasShownLoad;
  }

  /** Takes a completed attempt, or one that timed out and so needs more than it had. */
  add(record: TraceRecord, wasCut: boolean): void {
    const use = measurementOf(record);
    const held = record.status === 'COMPLETED' ? use.held : 2 * use.held;
    if (held === 0) return;
    const { cpus = 1, busy, runtime } = use;
    if (busy !== undefined && runtime >= MINUTE && (cpus > 1 || busy > 1)) {
      this.#mostBusy = Math.max(this.#mostBusy, busy);
      this.#hasShownLoad ||= cpus > 1 && runtime >= REAL_WORK;
    }
    if (this.#runs.push({ ...use, held, wasCut }) > MOST_RUNS) this.#runs.shift();
    if (++this.#news > this.#runs.length / 2) this.forecast();
  }

  /** Works out the expected time again. */
  forecast(): void {
    this.#news = 0;
    if (this.count > 0) this.#expected = Math.ceil(this.#heldAt(EXPECTED_SHARE));
  }

  /** The cpus that a task which declares so many can use; undefined if nothing shows that. */
  cpusFor(declared: number): number | undefined {
    const mean = this.#runs.reduce((sum, { held }) => sum + held, 0) / this.count;
    const runs = this.#runs.filter(
      (run): run is Measured => !!run.cpus && run.busy !== undefined && run.held >= BRIEF * mean,
    );
    if (runs.length === 0) return undefined;
    const headroom = 1.1 + 0.3 / runs.length;
    const uncut = runs.filter(({ cpus }) => cpus >= declared).map(({ busy }) => busy);
    const wantOf = ({ cpus, busy, wasCut }: Measured): number => {
      const enough = Math.round(headroom * busy);
      // A tool that starts a thread for each cpu uses less as it gets less, so that is no reason to cut again.
      if (busy < SATURATED * cpus) return uncut.length > 0 || !wasCut ? enough : cpus;
      if (uncut.length === 0) return wasCut ? Math.max(cpus, enough) : declared;
      const wantsMore = cpus > 1 && busy > 1.1 * Math.max(...uncut);
      return Math.max(enough, wantsMore ? Math.ceil(1.5 * cpus) : cpus);
    };
    return Math.min(declared, Math.max(1, ...runs.map(wantOf)));
  }

  /** The longest that a recent task would have taken on so many cpus. */
  longestOn(cpus: number): number {
    return Math.max(...this.#runs.map((run) => run.held * slowdownOn(cpus, run).likely));
  }

  /** A time limit with room to spare. The first tasks to end are the shortest, so a few leave more. */
  limitOn(cpus: number): number {
    const longest = this.longestOn(cpus);
    const spread = longest - this.#heldAt(0.5);
    const limit = Math.max(LEAST_LIMIT, longest * (2 + 40 / this.count) + spread);
    return Math.ceil(limit / MINUTE) * MINUTE;
  }

  expectedTime(): number {
    return this.#expected;
  }

  #heldAt(share: number): number {
    const sorted = new Float64Array(this.#runs.map(({ held }) => held)).sort();
    return sorted[Math.ceil(share * sorted.length) - 1]!;
  }
}
