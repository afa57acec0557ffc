// What is remembered of one process. It has a fixed size, so a task costs the same after any history.
import { formatSize, type TraceRecord } from 'allot';
import { type Forecast, forecastAt, forecastFrom, type Sample } from './forecast.ts';
import { Following } from './following.ts';
import { GROWTH, nextRequest, type Stakes, wasteOf } from './ladder.ts';

export const MOST_SAMPLES = 128;
/** A forecast is made again when this share of its samples is new. */
const STALE = 1 / 16;
/** In a long run it may stand for this share of all the tasks so far, until none of its samples is left. */
const STALE_OF_ALL = 1 / 64;

/** Counts of unfinished tasks are rounded to steps of this share. */
const UNFINISHED_STEP = 0.2;

/** Input size is trusted after so many tasks, while it wastes at most this share of ignoring it. */
const TRIAL = { tasks: 8, share: 2 / 3, fading: 0.95 };

/** A peak, or a guess at the peak of a task that ran out of memory and has not completed since. */
interface Entry extends Sample {
  readonly guessFor: string | null;
}

/** What recent tasks would have wasted, had they been sized with their input and without. */
interface Score {
  tasks: number;
  withInput: number;
  without: number;
}

export interface Evidence {
  readonly forecast: Forecast;
  readonly reason: string;
  readonly isByInput: boolean;
}

export class Peaks {
  readonly #entries: Entry[] = [];
  /** A trend that holds among the inputs seen may not hold beyond them, so each is scored apart. */
  readonly #within: Score = { tasks: 0, withInput: 0, without: 0 };
  readonly #beyond: Score = { tasks: 0, withInput: 0, without: 0 };
  /** The peaks as they were when the forecast last went stale. `#news` have come since. */
  #settled: readonly Entry[] = [];
  #largestSettled = -Infinity;
  #news = 0;
  /** The evidence for any task, input size aside: with the guesses, and from the settled peaks. */
  #withGuesses?: Evidence;
  #ofPeaks?: Evidence;
  #count = 0;
  /** The last first request. It spares the work for the same evidence and stakes, and changes no answer. */
  #first?: { readonly evidence: Evidence; readonly stakes: Stakes; readonly amount: number };
  readonly #following = new Following();
  #guesses = 0;
  #isOld: boolean;
  /** Whether any task has stated its input size. */
  hasInputs = false;

  /** `isOld` says that what is added first is from earlier runs, until `beginRun`. */
  constructor(isOld: boolean) {
    this.#isOld = isOld;
  }

  beginRun(): void {
    this.#isOld = false;
    this.#settle();
  }

  addPeak(
    record: TraceRecord,
    peak: number,
    runtime: number,
    stakes: Stakes,
    isOwn: boolean,
  ): void {
    const { taskId, inputSize, memory, attempt } = record;
    const input = logOf(inputSize);
    this.hasInputs ||= input !== undefined;
    const hadRunOut = this.#dropGuessFor(taskId);
    const sized = input === undefined ? [] : withInputs(this.#entries);
    const general = sized.length > 1 && this.evidenceFor(taskId);
    if (general) {
      const score = this.#scoreAt(input!, sized);
      const waste = (forecast: Forecast): number => runtime * wasteOf(forecast, stakes, peak);
      score.withInput = TRIAL.fading * score.withInput + waste(forecastAt(input!, sized));
      score.without = TRIAL.fading * score.without + waste(general.forecast);
      score.tasks++;
    }
    const adjusted = this.#following.add(Math.log(peak), memory || undefined, isOwn, attempt > 1);
    this.#add({ peak: adjusted, runtime, input, isOld: this.#isOld, guessFor: null }, hadRunOut);
  }

  /** Other tasks need not wait for the retry to learn that this much can be too little. */
  addFailure({ taskId, inputSize }: TraceRecord, memory: number, runtime: number): void {
    this.#dropGuessFor(taskId);
    this.#add({
      peak: Math.log(GROWTH * memory),
      runtime,
      input: logOf(inputSize),
      isOld: this.#isOld,
      guessFor: taskId,
    });
  }

  /** What a task that has not completed last ran out at, as before a run was resumed; else 0. */
  tooLittleFor(taskId: string): number {
    const guess = this.#guessFor(taskId);
    return guess ? Math.round(Math.exp(guess.peak) / GROWTH) : 0;
  }

  /** Undefined until a task has completed. A retry is sized without the guess at its own peak. */
  evidenceFor(taskId: string, inputSize?: number): Evidence | undefined {
    const own = this.#guessFor(taskId);
    const others = (): Entry[] => this.#entries.filter((entry) => entry !== own);
    const input = logOf(inputSize);
    const sized = input === undefined ? [] : withInputs(others());
    if (sized.length > 1 && isTrusted(this.#scoreAt(input!, sized)))
      return evidenceOf(sized, input);
    if (this.#guesses === (own ? 1 : 0)) return (this.#ofPeaks ??= evidenceOf(this.#settled));
    return own ? evidenceOf(others()) : (this.#withGuesses ??= evidenceOf(others()));
  }

  /** The request of a task that has not run out of memory, in bytes. */
  firstRequest(evidence: Evidence, exact: Stakes): number {
    const stakes = rounded(exact);
    if (this.#first?.evidence !== evidence || !areAlike(this.#first.stakes, stakes))
      this.#first = { evidence, stakes, amount: nextRequest(evidence.forecast, stakes) };
    const { amount } = this.#first;
    if (evidence.isByInput || this.#guesses > 0) return amount;
    const { declared } = stakes;
    const following = this.#following;
    return Math.max(Math.min(amount, following.mostFor(declared)), following.leastFor(declared));
  }

  #guessFor(taskId: string): Entry | undefined {
    return this.#guesses > 0
      ? this.#entries.find(({ guessFor }) => guessFor === taskId)
      : undefined;
  }

  /** One more peak among many changes little, unless it is the largest or had run out. */
  #add(entry: Entry, isSurprise = false): void {
    const entries = this.#entries;
    if (entries.push(entry) > MOST_SAMPLES && entries.shift()!.guessFor !== null) this.#guesses--;
    this.#withGuesses = undefined;
    if (entry.guessFor !== null) {
      this.#guesses++;
      return;
    }
    const isLargest = entry.peak > this.#largestSettled;
    const ofAll = Math.min(MOST_SAMPLES, STALE_OF_ALL * ++this.#count);
    const isFresh = ++this.#news <= Math.max(STALE * entries.length, ofAll);
    if (!isFresh || isSurprise || isLargest) this.#settle();
  }

  #settle(): void {
    this.#settled = this.#entries.filter(({ guessFor }) => guessFor === null);
    this.#largestSettled = Math.max(...this.#settled.map(({ peak }) => peak));
    this.#ofPeaks = undefined;
    this.#news = 0;
  }

  /** False if there was none. */
  #dropGuessFor(taskId: string): boolean {
    const guess = this.#guessFor(taskId);
    if (!guess) return false;
    this.#entries.splice(this.#entries.indexOf(guess), 1);
    this.#guesses--;
    return true;
  }

  #scoreAt(input: number, sized: readonly Sample[]): Score {
    return sized.some((other) => other.input! >= input) ? this.#within : this.#beyond;
  }
}

function evidenceOf(entries: readonly Entry[], input?: number): Evidence | undefined {
  const peaks = entries.filter(({ guessFor }) => !guessFor);
  if (peaks.length === 0) return undefined;
  const largest = peaks.reduce((most, entry) => (entry.peak > most.peak ? entry : most)).peak;
  const count = peaks.length === 1 ? '1 peak' : `${peaks.length} peaks`;
  const reason = `from ${count}, largest ${formatSize(Math.round(Math.exp(largest)))}`;
  return input === undefined
    ? { forecast: forecastFrom(entries), reason, isByInput: false }
    : { forecast: forecastAt(input, entries), reason: `${reason}, by input size`, isByInput: true };
}

/** The stakes drift with every task that comes or ends, and a small drift changes no choice. */
function rounded({ declared, others, penalty, unfinished }: Stakes): Stakes {
  const toStep = (amount: number, step: number): number =>
    Math.exp(step * Math.round(Math.log(amount) / step));
  return {
    declared,
    others,
    penalty: toStep(penalty, STALE),
    unfinished: toStep(unfinished, UNFINISHED_STEP),
  };
}

function areAlike(a: Stakes, b: Stakes): boolean {
  if (a.declared !== b.declared || a.others !== b.others) return false;
  return a.penalty === b.penalty && a.unfinished === b.unfinished;
}

function isTrusted({ tasks, withInput, without }: Score): boolean {
  return tasks >= TRIAL.tasks && withInput < TRIAL.share * without;
}

function withInputs(entries: readonly Entry[]): Entry[] {
  return entries.filter(({ input }) => input !== undefined);
}

function logOf(bytes?: number): number | undefined {
  return bytes === undefined ? undefined : Math.log(bytes + 1);
}
