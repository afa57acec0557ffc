// From earlier peaks to the chance that the next is above any amount. Sizes here are logarithms.

export interface Sample {
  readonly peak: number;
  /** In milliseconds. Waste is memory times time, so a long task counts for more. */
  readonly runtime: number;
  /** The size of its input, and the memory that it declared. */
  readonly input?: number;
  readonly declared?: number;
  /** Whether it is from an earlier run. */
  readonly isOld: boolean;
}

/** What a task's peak may go by. */
export type Scale = 'input' | 'declared';

/** An amount that is worth asking for, and the chance that the peak is above it. */
interface Candidate {
  readonly amount: number;
  readonly risk: number;
}

/** Peaks go by a scale if it explains this share of their variance, or more of it where they are fewer than `enough`. */
const EXPLAINED = { share: 0.6, enough: 8 };
/** How near another input must be to count fully, in standard deviations of the inputs. */
const NEIGHBOURHOOD = 0.3;
/** Each sample counts for this share of the next newer one. */
const FADING = 0.95;
/** The width of a peak's tail: from the spread of all, from their being few, from another run, and the least. */
const TAIL = { spread: 0.15, few: 0.002, old: 0.02, least: 0.001 };
/** Several peaks within about this much of each other are a sign that the next will be so too. */
const ALIKE = 0.02;

const DECILES = Array.from({ length: 10 }, (_, i) => (i + 1) / 10);
/** From 0.4% above the largest peak, to 14 times it. */
const STEPS = Array.from({ length: 17 }, (_, i) => 0.004 * 1.5 ** i);

/** The peaks that a task may have. Each has a heavy tail, wider when they are few or far apart. */
export class Forecast {
  readonly largest: number;
  readonly runtime: number;
  /** In ascending order. */
  readonly candidates: readonly Candidate[];
  readonly #peaks: readonly number[];
  /** They add up to 1. */
  readonly #weights: number[] = [];
  readonly #tail: number;
  readonly #count: number;
  readonly #variety: number;

  /** `likeness` says how much each sample has in common with the task. */
  constructor(peaks: readonly number[], samples: readonly Sample[], likeness: readonly number[]) {
    const weights = this.#weights;
    let alike = 0;
    let squares = 0;
    let runtime = 0;
    let old = 0;
    let total = 0;
    for (let i = 0, recency = 1; i < samples.length; i++, recency /= FADING) {
      const sample = samples[i]!;
      const like = likeness[i]!;
      alike += like;
      squares += like * like;
      runtime += like * sample.runtime;
      if (sample.isOld) old += like;
      weights.push(sample.runtime * like * recency);
      total += weights[i]!;
    }
    for (let i = 0; i < weights.length; i++) weights[i]! /= total;

    const count = (alike * alike) / squares;
    const spread = Math.sqrt(covarianceOf(peaks, peaks, weights));
    this.#peaks = peaks;
    this.#count = count;
    this.#variety = (spread + ALIKE / count ** 3) / (spread + ALIKE);
    this.#tail =
      (TAIL.spread * spread) / Math.sqrt(count) +
      TAIL.few / count +
      (TAIL.old * old) / alike +
      TAIL.least;
    this.runtime = runtime / alike;

    const sorted = new Float64Array(peaks).sort();
    this.largest = sorted.at(-1)!;
    const amounts = DECILES.map(
      (share) => sorted[Math.ceil(share * sorted.length) - 1]! + this.#tail,
    );
    for (const step of STEPS) amounts.push(this.largest + step);
    this.candidates = amounts
      .sort((a, b) => a - b)
      .filter((amount, i) => amount !== amounts[i - 1])
      .map((amount) => ({ amount, risk: this.riskAt(amount) }));
  }

  /**
   * The chance that the task is unlike all the samples, which a short history leaves. It is higher
   * while many tasks have not ended, since the first to end are often the smallest.
   */
  noveltyWith(unfinished: number): number {
    const count = this.#count;
    const ofFew = 0.2 / (count ** 2 + 0.2);
    return this.#variety * Math.max(ofFew, (0.5 * unfinished) / (unfinished + count ** 3));
  }

  riskAt(amount: number): number {
    const peaks = this.#peaks;
    const weights = this.#weights;
    const perTail = 1 / this.#tail;
    let risk = 0;
    for (let i = 0; i < peaks.length; i++) {
      const above = (amount - peaks[i]!) * perTail;
      // Only the part above 0 counts. A branch here would be mispredicted half the time.
      const distance = 1 + (above + Math.abs(above)) / 2;
      risk += weights[i]! / (distance * distance);
    }
    return risk;
  }
}

/** The next task is like any of the earlier ones. */
export function forecastFrom(samples: readonly Sample[]): Forecast {
  return new Forecast(
    samples.map(({ peak }) => peak),
    samples,
    samples.map(() => 1),
  );
}

/** The scale that the peaks rise with most closely, if they do with any. */
export function scaleIn(samples: readonly Sample[]): Scale | undefined {
  const [input, declared] = [fitTo('input', samples), fitTo('declared', samples)];
  if (input <= 0 && declared <= 0) return undefined;
  return input >= declared ? 'input' : 'declared';
}

/** How much more of the peaks' variance it explains than it must. */
function fitTo(scale: Scale, all: readonly Sample[]): number {
  const samples = all.filter((sample) => sample[scale] !== undefined);
  const values = samples.map((sample) => sample[scale]!);
  if (values.length < 3 || values.every((value) => value === values[0])) return 0;
  const peaks = samples.map(({ peak }) => peak);
  const alike = samples.map(() => 1);
  const covariance = covarianceOf(values, peaks, alike);
  if (covariance < 1e-9) return 0;
  const variances = covarianceOf(values, values, alike) * covarianceOf(peaks, peaks, alike);
  const trust = Math.min(1, (samples.length - 2) / (EXPLAINED.enough - 2));
  return covariance ** 2 / variances - (1 - trust * (1 - EXPLAINED.share));
}

/**
 * The next task is like those near it on a scale, moved along the trend among them. The trend is
 * local, because memory often levels off, and is not followed below them. Every sample must have the scale.
 */
export function forecastAt(scale: Scale, value: number, samples: readonly Sample[]): Forecast {
  const peaks = samples.map(({ peak }) => peak);
  const at = Math.max(value, Math.min(...samples.map((sample) => sample[scale]!)));
  const offsets = samples.map((sample) => sample[scale]! - at);
  const alike = samples.map(() => 1);
  const width = NEIGHBOURHOOD ** 2 * covarianceOf(offsets, offsets, alike);
  const likeness = width > 1e-9 ? offsets.map((offset) => (1 + offset ** 2 / width) ** -2) : alike;

  const variance = covarianceOf(offsets, offsets, likeness);
  const slope =
    variance > 1e-9 ? Math.max(0, covarianceOf(offsets, peaks, likeness) / variance) : 0;
  return new Forecast(
    peaks.map((peak, i) => peak - slope * offsets[i]!),
    samples,
    likeness,
  );
}

function meanOf(values: readonly number[], weights: readonly number[]): number {
  let sum = 0;
  let total = 0;
  for (let i = 0; i < values.length; i++) {
    sum += weights[i]! * values[i]!;
    total += weights[i]!;
  }
  return sum / total;
}

function covarianceOf(
  a: readonly number[],
  b: readonly number[],
  weights: readonly number[],
): number {
  const meanA = meanOf(a, weights);
  const meanB = meanOf(b, weights);
  let sum = 0;
  let total = 0;
  for (let i = 0; i < a.length; i++) {
    sum += weights[i]! * (a[i]! - meanA) * (b[i]! - meanB);
    total += weights[i]!;
  }
  return sum / total;
}
