import type { MaybePromise } from '../lib/maybe-promise.ts';

/** The calls of a host that have not settled, and how many of them wait for capacity. */
export class OpenCalls {
  onChange?: () => void;
  #calls = 0;
  #waiting = 0;
  #onNone?: () => void;

  get isAllWaiting(): boolean {
    return this.#calls > 0 && this.#calls === this.#waiting;
  }

  track<Result>(start: () => Promise<Result>): Promise<Result> {
    this.#calls++;
    this.onChange?.();
    let call: Promise<Result>;
    try {
      call = start();
    } catch (error) {
      call = Promise.reject(error);
    }
    return call.then(this.#succeed, this.#fail);
  }

  countWaiting(change: number): void {
    this.#waiting += change;
    this.onChange?.();
  }

  /** Goes on once no call is left, counting those that are made meanwhile, and `isBusy` is false. */
  async afterAll(next: () => MaybePromise<void>, isBusy: () => boolean): Promise<void> {
    const mustWait = (): boolean => this.#calls > 0 || isBusy();
    // The caller may yet make `isBusy` true.
    await Promise.resolve();
    while (mustWait()) await new Promise<void>((resolve) => (this.#onNone = resolve));
    await next();
  }

  /** For when `isBusy` may have changed outside any call. */
  lookAgain(): void {
    this.#onNone?.();
  }

  readonly #succeed = <Result>(result: Result): Result => {
    if (--this.#calls === 0) this.#onNone?.();
    this.onChange?.();
    return result;
  };

  readonly #fail = (error: unknown): never => {
    throw this.#succeed(error);
  };
}
