// From earlier peaks to the chance that the next is above any amount. Sizes here are logarithms.

export interface Sample {
  readonly peak: number;
  /** In milliseconds. Waste is memory times time, so a long task counts for more. */
  readonly runtime: number;
  readonly input?: number;
}

/** An amount that is worth asking for, and the chance that the peak is above it. */
interface Candidate {
  readonly amount: number;
  readonly risk: number;
}

/** How near another input must be to count fully, in standard deviations of the inputs. */
const NEIGHBOURHOOD = 0.3;

const DECILES = Array.from({ length: 10 }, (_, i) => (i + 1) / 10);
/** From 0.4% above the largest peak, to 14 times it. */
const STEPS = Array.from({ length: 17 }, (_, i) => 0.004 * 1.5 ** i);

/** The peaks that a task may have. Each has a heavy tail, wider when they are few or far apart. */
export class Forecast {
  readonly largest: number;
  readonly runtime: number;
  /** The chance that the task is unlike all of them, which a short history leaves. */
  readonly novelty: number;
  /** In ascending order. */
  readonly candidates: readonly Candidate[];
  readonly #peaks: readonly number[];
  readonly #weights: readonly number[];
  readonly #tail: number;

  /** `likeness` says how much each sample has in common with the task. */
  constructor(peaks: readonly number[], runtimes: readonly number[], likeness: readonly number[]) {
    const count = likeness.reduce((sum, one) => sum + one) / meanOf(likeness, likeness);
    this.#peaks = peaks;
    this.#weights = runtimes.map((runtime, i) => runtime * likeness[i]!);
    const spread = Math.sqrt(covarianceOf(peaks, peaks, this.#weights));
    this.#tail = (0.4 * spread) / Math.sqrt(count) + 0.005 / count + 0.001;
    this.novelty = 0.3 / (count ** 2 + 0.3);
    this.runtime = meanOf(runtimes, likeness);

    const sorted = new Float64Array(peaks).sort();
    this.largest = sorted.at(-1)!;
    this.candidates = [
      ...new Set(
        DECILES.map((share) => sorted[Math.ceil(share * sorted.length) - 1]! + this.#tail),
      ),
      ...STEPS.map((step) => this.largest + step),
    ]
      .sort((a, b) => a - b)
      .map((amount) => ({ amount, risk: this.riskAt(amount) }));
  }

  riskAt(amount: number): number {
    let risk = 0;
    let total = 0;
    for (let i = 0; i < this.#peaks.length; i++) {
      const distance = 1 + Math.max(0, amount - this.#peaks[i]!) / this.#tail;
      risk += this.#weights[i]! / (distance * distance);
      total += this.#weights[i]!;
    }
    return risk / total;
  }
}

/** The next task is like any of the earlier ones. */
export function forecastFrom(samples: readonly Sample[]): Forecast {
  return new Forecast(
    samples.map(({ peak }) => peak),
    samples.map(({ runtime }) => runtime),
    samples.map(() => 1),
  );
}

/**
 * The next task is like those with a similar input, moved along the trend among them. The trend is
 * local, because memory often levels off. Every sample must have an input.
 */
export function forecastAt(input: number, samples: readonly Sample[]): Forecast {
  const peaks = samples.map(({ peak }) => peak);
  const offsets = samples.map((sample) => sample.input! - input);
  const alike = samples.map(() => 1);
  const width = NEIGHBOURHOOD ** 2 * covarianceOf(offsets, offsets, alike);
  const likeness = width > 1e-9 ? offsets.map((offset) => (1 + offset ** 2 / width) ** -2) : alike;

  const variance = covarianceOf(offsets, offsets, likeness);
  const slope =
    variance > 1e-9 ? Math.max(0, covarianceOf(offsets, peaks, likeness) / variance) : 0;
  return new Forecast(
    peaks.map((peak, i) => peak - slope * offsets[i]!),
    samples.map(({ runtime }) => runtime),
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
  const [meanA, meanB] = [meanOf(a, weights), meanOf(b, weights)];
  return meanOf(
    a.map((value, i) => (value - meanA) * (b[i]! - meanB)),
    weights,
  );
}
