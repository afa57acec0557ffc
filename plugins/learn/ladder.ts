// Chooses a request together with the retries that would follow it, for the least expected waste.
import type { Forecast } from './forecast.ts';

export interface Stakes {
  /** What the task would get with no history, in bytes. */
  readonly declared?: number;
  /** The memory, in bytes, that costs as much as the task's cpus and GPUs. A failure wastes those too. */
  readonly others: number;
  /** What a failure costs beyond all that it wastes, in bytes times milliseconds. */
  readonly penalty: number;
  /** How many other tasks of the process wait or run. */
  readonly unfinished: number;
}

interface Rung {
  readonly amount: number;
  /** The chance that it is too little. */
  readonly risk: number;
  /** The expected cost of the best retries after it. */
  rest: number;
}

/** What a retry is multiplied by when nothing is known of such amounts. */
export const GROWTH = 2;
/** What a first request is multiplied by, for samples that differ from those that were seen. */
export const ROOM = 1.2;
const LEAST_GROWTH = 1.2;

/**
 * The best request in bytes, for a task that has run out at `failed` bytes, or at none. With S the
 * chance of a peak above an amount, going from a to b costs b × S(a), and a failure's price × S(b).
 */
export function nextRequest(forecast: Forecast, stakes: Stakes, failed = 0): number {
  const { largest, runtime, candidates } = forecast;
  const novelty = forecast.noveltyWith(stakes.unfinished);
  const { declared = 0, others, penalty } = stakes;
  const failurePrice = others + penalty / runtime;
  // A task unlike the earlier ones may need anything up to what it declares.
  const unknown = declared > Math.exp(largest) ? Math.log(declared) - largest : Math.log(GROWTH);
  const rungAt = (amount: number, size = Math.log(amount), risk = forecast.riskAt(size)): Rung => {
    const ifNovel = Math.min(1, Math.max(0, 1 - (size - largest) / unknown));
    return { amount, risk: novelty * ifNovel + (1 - novelty) * risk, rest: 0 };
  };

  // However cheap the task, its first request is not raised far for caution alone.
  const most = failed ? Infinity : Math.max(declared, 1.5 * Math.exp(largest));
  const rungs = candidates
    .map(({ amount, risk }) => rungAt(Math.exp(amount), amount, risk))
    .concat(rungAt(declared))
    .filter(({ amount }) => amount > LEAST_GROWTH * failed && amount <= most)
    .sort((a, b) => a.amount - b.amount);
  const top = rungs.at(-1);
  if (!top) return GROWTH * failed;

  const costOf = ({ amount, risk, rest }: Rung, reached: number): number =>
    amount * reached + failurePrice * risk + rest;
  /** The best rung from `first` up, for a task that gets so far with the chance `reached`. */
  const best = (first: number, reached: number): Rung => {
    let chosen = rungs[first]!;
    let least = Infinity;
    for (let i = first; i < rungs.length; i++) {
      const cost = costOf(rungs[i]!, reached);
      if (cost >= least) continue;
      least = cost;
      chosen = rungs[i]!;
    }
    return chosen;
  };
  top.rest = GROWTH * top.amount * top.risk;
  for (let i = rungs.length - 2; i >= 0; i--) {
    const rung = rungs[i]!;
    rung.rest = costOf(best(i + 1, rung.risk), rung.risk);
  }
  return best(0, failed ? rungAt(failed).risk : 1).amount;
}
