import { mix64 } from './capacity';

export enum Strategy {
  /** As `First`, but vacated rows come before the others. A reservation then leaves the most free now. */
  Vacated = -1,
  First,
  Pack,
  Spread,
  Tight,
}

export enum Verdict {
  NoFit,
  Fits,
  /** The search used up its steps before it had tried everything. */
  GaveUp,
}

/** The settings of the search in progress. */
export namespace search {
  export let strategy: Strategy = Strategy.First;
  /** No count range takes more than this, unless its minimum is higher. */
  export let rangeLimit: f64 = Infinity;
  /** Siblings are matched from the one at `order / 2` on, round the list: backwards if `order` is odd. */
  export let order: i32 = 0;
  /** Added to fingerprints, so that nothing learnt under other settings is trusted. */
  export let salt: u64 = 0;

  export function begin(newStrategy: Strategy, newRangeLimit: f64, newOrder: i32): void {
    strategy = newStrategy;
    rangeLimit = newRangeLimit;
    order = newOrder;
    salt = mix64(~(reinterpret<u64>(newRangeLimit) + u64(newStrategy + 8 * newOrder)));
  }
}
