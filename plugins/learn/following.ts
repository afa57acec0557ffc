// Some tools fill whatever they are given, as a JVM does with a heap that is set from the request.
// Sized by such peaks, a request would sink without end. Sizes here are logarithms, of shares of what the task declared.

/** A peak follows its request if it moved by between these shares of the request's move. */
const SLOPE = { least: 0.5, most: 1.5 };
/** A process is taken to follow while this share of its recent peaks do. */
const VOTE = { share: 0.6, fading: 0.9 };
/** Peaks that all fill about the same large share of one request may be that request's doing. */
const STEADY = { leastFill: Math.log(0.45), spread: 0.06 };

/** What the completed attempts of one process show of how their peaks depend on their requests. */
export class Following {
  /** The first request that was seen, and the peaks under it. */
  #anchor?: { readonly request: number; count: number; sum: number; squares: number };
  #followed = 0;
  #compared = 0;
  #hasSeenUncut = false;

  /** Takes the logarithm of a peak, and gives what it would have been under the first request that was seen. */
  add(
    peak: number,
    bytes: number | undefined,
    declared: number | undefined,
    isOwn: boolean,
    isRetry: boolean,
  ): number {
    this.#hasSeenUncut ||= bytes === undefined || declared === undefined || bytes >= declared;
    if (bytes === undefined || isRetry) return peak;
    const unit = Math.log(declared ?? 1);
    const [request, share] = [Math.log(bytes) - unit, peak - unit];

    const anchor = (this.#anchor ??= { request, count: 0, sum: 0, squares: 0 });
    const move = request - anchor.request;
    if (move === 0) {
      anchor.count++;
      anchor.sum += share;
      anchor.squares += share * share;
      return peak;
    }
    const slope = (share - anchor.sum / anchor.count) / move;
    const follows = slope > SLOPE.least && slope < SLOPE.most;
    this.#followed = VOTE.fading * this.#followed + Number(follows);
    this.#compared = VOTE.fading * this.#compared + 1;
    // A pipeline that asks for more may know that the task needs more.
    const mayAdjust = move < 0 || isOwn;
    return mayAdjust && this.#followed > VOTE.share * this.#compared ? peak - move : peak;
  }

  /**
   * The least first request in bytes. Steady peaks under a request that was cut already, with none
   * under a larger one to compare, do not show that less would do.
   */
  leastFor(declared = 0): number {
    if (!this.#anchor || this.#hasSeenUncut) return 0;
    const { request, count, sum, squares } = this.#anchor;
    const mean = sum / count;
    const isSteady = squares / count - mean * mean < STEADY.spread ** 2;
    const isFilled = isSteady && mean - request > STEADY.leastFill;
    return isFilled ? Math.floor(declared * Math.exp(request)) : 0;
  }
}
