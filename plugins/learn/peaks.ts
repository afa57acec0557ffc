// The recent peaks of one process. They take a fixed space, so a task costs the same after any history.
import { type Attempt, formatSize, type Task, type TraceRecord } from 'allot';
import {
  type Forecast,
  forecastAt,
  forecastFrom,
  type Sample,
  type Scale,
  scaleIn,
} from './forecast.ts';
import { Following } from './following.ts';
import { GROWTH, nextRequest, ROOM, type Stakes } from './ladder.ts';

export const MOST_SAMPLES = 128;
/** A forecast is made again when this share of its samples is new. */
const STALE = 1 / 16;
/** In a long run it may stand for this share of all the tasks so far, until none of its samples is left. */
const STALE_OF_ALL = 1 / 64;

/** Counts of unfinished tasks are rounded to steps of this share. */
const UNFINISHED_STEP = 0.2;

const BY: Record<Scale, string> = { input: 'by input size', declared: 'by what it declares' };

/** A peak, or a guess at the peak of a task that ran out of memory and has not completed since. */
interface Entry extends Sample {
  readonly guessFor: string | null;
}

export interface Evidence {
  readonly forecast: Forecast;
  readonly reason: string;
}

export class Peaks {
  #entries: Entry[] = [];
  /** The peaks as they were when the forecast last went stale. `#news` have come since. */
  #settled: readonly Entry[] = [];
  #largestSettled = -Infinity;
  /** What those peaks go by, if anything, and the largest of each scale among them. */
  #scale?: Scale;
  #seen: Record<Scale, number> = { input: -Infinity, declared: -Infinity };
  #news = 0;
  /** The evidence for any task, scale aside: with the guesses, and from the settled peaks. */
  #withGuesses?: Evidence;
  #ofPeaks?: Evidence;
  #count = 0;
  #ofEarlierRuns = 0;
  /** The last first request. It spares the work for the same evidence and stakes, and changes no answer. */
  #first?: { readonly evidence: Evidence; readonly stakes: Stakes; readonly amount: number };
  readonly #following = new Following();
  #guesses = 0;
  /** The largest declared request that has proved too little. */
  #outgrown = 0;
  #isOld: boolean;

  /** `isOld` says that what is added first is from earlier runs, until `beginRun`. */
  constructor(isOld: boolean) {
    this.#isOld = isOld;
  }

  /** In bytes; 0 until a task has completed. */
  get largest(): number {
    return Math.exp(this.#largestSettled);
  }

  /** How many peaks of this run are like any task's. Where peaks go by a scale, few are. */
  get alikeInThisRun(): number {
    return this.#scale ? 0 : this.#count - this.#ofEarlierRuns;
  }

  beginRun(): void {
    this.#isOld = false;
    this.#ofEarlierRuns = this.#count;
    this.#settle();
  }

  addPeak(
    record: TraceRecord,
    bytes: number,
    runtime: number,
    asked: number | undefined,
    isOwn: boolean,
  ): void {
    const { taskId, inputSize, memory, attempt } = record;
    const declared = this.#declaredBy(record, asked);
    if (bytes > (declared ?? 0)) this.#outgrown = Math.max(this.#outgrown, declared ?? bytes);
    const hadRunOut = this.#dropGuessFor(taskId);
    const peak = Math.log(bytes);
    const adjusted = this.#following.add(peak, memory || undefined, declared, isOwn, attempt > 1);
    const scales = { input: logOf(inputSize), declared: logOf(declared) };
    const isBeyond = scales.input! > this.#seen.input || scales.declared! > this.#seen.declared;
    // Samples that need this much more for no larger input are of another kind than those of earlier runs.
    if (!this.#isOld && !isBeyond && bytes > ROOM * this.largest) this.#forgetOld();
    const entry = { peak: this.#scale ? peak : adjusted, runtime, ...scales };
    this.#add({ ...entry, isOld: this.#isOld, guessFor: null }, hadRunOut || isBeyond);
  }

  /** Other tasks need not wait for the retry to learn that this much can be too little. */
  addFailure(record: TraceRecord, memory: number, runtime: number, asked?: number): void {
    const declared = this.#declaredBy(record, asked);
    if (declared && memory >= declared) this.#outgrown = Math.max(this.#outgrown, declared);
    this.#dropGuessFor(record.taskId);
    this.#add({
      peak: Math.log(GROWTH * memory),
      runtime,
      input: logOf(record.inputSize),
      declared: logOf(declared),
      isOld: this.#isOld,
      guessFor: record.taskId,
    });
  }

  /** What a task that has not completed last ran out at, as before a run was resumed; else 0. */
  tooLittleFor(taskId: string): number {
    const guess = this.#guessFor(taskId);
    return guess ? Math.round(Math.exp(guess.peak) / GROWTH) : 0;
  }

  /** Whether a task that declared this much, or more, needed more. */
  hasOutgrown(declared: number): boolean {
    return this.#outgrown >= declared;
  }

  /** How many times the largest that has completed a task's input or its request is, whichever is further above. */
  excessOf(task: Task, declared?: number): { times: number; of: Scale } {
    const inputSize = this.#seen.input === -Infinity ? undefined : task.inputSize;
    const over = (value: number | undefined, seen: number): number =>
      value === undefined || seen === -Infinity ? 1 : Math.exp(logOf(value)! - seen);
    const [input, request] = [
      over(inputSize, this.#seen.input),
      over(declared, this.#seen.declared),
    ];
    return input >= request ? { times: input, of: 'input' } : { times: request, of: 'declared' };
  }

  /** Undefined until a task has completed. A retry is sized without the guess at its own peak. */
  evidenceFor({ taskId, task }: Attempt, declared?: number): Evidence | undefined {
    const own = this.#guessFor(taskId);
    const others = (): Entry[] => this.#entries.filter((entry) => entry !== own);
    const scale = this.#scale;
    const value = scale && logOf(scale === 'input' ? task.inputSize : declared);
    if (scale && value !== undefined) {
      const scaled = others().filter((entry) => entry[scale] !== undefined);
      const at = Math.min(value, this.#seen[scale]);
      const reason = reasonFor(scaled);
      if (reason)
        return { forecast: forecastAt(scale, at, scaled), reason: `${reason}, ${BY[scale]}` };
    }
    if (this.#guesses === (own ? 1 : 0)) return (this.#ofPeaks ??= evidenceOf(this.#settled));
    return own ? evidenceOf(others()) : (this.#withGuesses ??= evidenceOf(others()));
  }

  /** The request of a task that has not run out of memory, in bytes, before any room is left. */
  firstRequest(evidence: Evidence, exact: Stakes): number {
    const stakes = rounded(exact);
    if (this.#first?.evidence !== evidence || !areAlike(this.#first.stakes, stakes))
      this.#first = { evidence, stakes, amount: nextRequest(evidence.forecast, stakes) };
    const least = this.#scale ? 0 : this.#following.leastFor(stakes.declared);
    return Math.max(this.#first.amount, least);
  }

  /** A pipeline asks for more on a retry, which says nothing of the task. */
  #declaredBy({ attempt, taskId }: TraceRecord, asked?: number): number | undefined {
    const first = attempt > 1 ? (this.#guessFor(taskId) ?? this.#entries.at(-1)) : undefined;
    if (first?.declared === undefined || asked === undefined) return asked;
    return Math.min(asked, Math.round(Math.exp(first.declared) - 1));
  }

  #guessFor(taskId: string): Entry | undefined {
    return this.#guesses > 0
      ? this.#entries.find(({ guessFor }) => guessFor === taskId)
      : undefined;
  }

  /** One more peak among many changes little, unless it is the largest or a surprise. */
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
    const settled = this.#entries.filter(({ guessFor }) => guessFor === null);
    const largestOf = (field: Scale | 'peak'): number =>
      Math.max(...settled.map((entry) => entry[field] ?? -Infinity));
    this.#settled = settled;
    this.#largestSettled = largestOf('peak');
    this.#seen = { input: largestOf('input'), declared: largestOf('declared') };
    this.#scale = scaleIn(settled);
    this.#ofPeaks = undefined;
    this.#news = 0;
  }

  #forgetOld(): void {
    this.#entries = this.#entries.filter(({ isOld, guessFor }) => !isOld || guessFor !== null);
    this.#news = Infinity;
  }

  /** False if there was none. */
  #dropGuessFor(taskId: string): boolean {
    const guess = this.#guessFor(taskId);
    if (!guess) return false;
    this.#entries.splice(this.#entries.indexOf(guess), 1);
    this.#guesses--;
    return true;
  }
}

function evidenceOf(entries: readonly Entry[]): Evidence | undefined {
  const reason = reasonFor(entries);
  return reason === undefined ? undefined : { forecast: forecastFrom(entries), reason };
}

/** Undefined if they are all guesses. */
function reasonFor(entries: readonly Entry[]): string | undefined {
  const peaks = entries.flatMap(({ guessFor, peak }) => (guessFor === null ? peak : []));
  if (peaks.length === 0) return undefined;
  const count = peaks.length === 1 ? '1 peak' : `${peaks.length} peaks`;
  return `from ${count}, largest ${formatSize(Math.round(Math.exp(Math.max(...peaks))))}`;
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

function logOf(bytes?: number): number | undefined {
  return bytes === undefined ? undefined : Math.log(bytes + 1);
}
