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

  /** Goes on once no call is left, counting those that are made meanwhile. */
  async afterAll(next: () => MaybePromise<void>): Promise<void> {
    do
      await new Promise<void>((resolve) =>
        this.#calls > 0 ? (this.#onNone = resolve) : resolve(),
      );
    while (this.#calls > 0);
    await next();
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
