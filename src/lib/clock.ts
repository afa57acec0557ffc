/** The host's source of time, so that tests and replay need not wait. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Calls back after a delay in milliseconds, unless the returned function is called first. */
  after(delay: number, callback: () => void): () => void;
  /** Called with the work of an async plugin. A virtual clock should stand still until it is done. */
  pauseFor?(work: Promise<unknown>): void;
}

/** A longer timeout would fire at once. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delay, callback) {
    let timer: ReturnType<typeof setTimeout>;
    const wait = (left: number): void => {
      const next = left > LONGEST_TIMEOUT ? (): void => wait(left - LONGEST_TIMEOUT) : callback;
      timer = setTimeout(next, Math.min(left, LONGEST_TIMEOUT));
    };
    wait(delay);
    return () => clearTimeout(timer);
  },
};
