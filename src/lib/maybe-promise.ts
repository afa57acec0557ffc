/** A value now, if every plugin answered at once; else a promise of it. */
export type MaybePromise<T> = T | Promise<T>;

export function andThen<T, U>(
  value: MaybePromise<T>,
  next: (value: T) => MaybePromise<U>,
): MaybePromise<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

type Done<T> = (error?: Error | null, value?: T) => void;

/** Runs work, and calls back with its result or error as soon as there is one. */
export function toCallback<T>(work: () => MaybePromise<T>, done: Done<T>): void {
  let value: MaybePromise<T>;
  try {
    value = work();
  } catch (error) {
    return done(error as Error);
  }
  if (value instanceof Promise) value.then((later) => done(null, later), done);
  else done(null, value);
}

/** The opposite of `toCallback`: the result of work that calls back. */
export function fromCallback<T>(start: (done: Done<T>) => void): MaybePromise<T> {
  let early: { error?: Error | null; value?: T } | undefined;
  let done: Done<T> = (error, value) => void (early = { error, value });
  start((error, value) => done(error, value));
  if (early?.error) throw early.error;
  if (early) return early.value!;
  return new Promise((resolve, reject) => {
    done = (error, value) => (error ? reject(error) : resolve(value!));
  });
}
