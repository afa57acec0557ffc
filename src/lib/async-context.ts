import type { MaybePromise } from './maybe-promise.ts';

/**
 * A value that follows some work through its awaits. A browser cannot tell whose work is running, so
 * there the value is that of the latest work which has not ended.
 */
export class AsyncContext<Value> {
  readonly #open = new Set<Value>();
  readonly #storage =
    typeof globalThis.process?.getBuiltinModule === 'function'
      ? new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<Value>()
      : undefined;

  get current(): Value | undefined {
    if (this.#open.size === 0) return undefined;
    return this.#storage ? this.#storage.getStore() : [...this.#open].at(-1);
  }

  run<Result>(value: Value, work: () => MaybePromise<Result>): MaybePromise<Result> {
    const end = (): void => {
      this.#open.delete(value);
      // While it is on, it slows every promise of the process.
      if (this.#open.size === 0) this.#storage?.disable();
    };
    this.#open.add(value);
    let result: MaybePromise<Result> | undefined;
    try {
      return (result = this.#storage ? this.#storage.run(value, work) : work());
    } finally {
      if (result instanceof Promise) result.then(end, end);
      else end();
    }
  }
}
