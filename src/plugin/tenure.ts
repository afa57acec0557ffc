// What a plugin does through its context is guarded like its hooks, and ends when the plugin does.
import type { Clock } from '../lib/clock.ts';
import { toCallback } from '../lib/maybe-promise.ts';
import type { PluginContext } from './define.ts';
import { guard } from './guard.ts';

/** One plugin's time in one host. */
export class Tenure {
  /** What the plugin's `setup` is given. */
  readonly context: PluginContext;
  readonly #given: PluginContext;
  readonly #timers = new Set<() => void>();
  readonly #ranks = new Map<string | undefined, number>();
  #isOver = false;

  constructor(given: PluginContext) {
    this.#given = given;
    const clock: Clock = Object.freeze({
      now: () => given.clock.now(),
      after: (delay: number, callback: () => void) => this.#after(delay, callback),
    });
    const rankAccount: PluginContext['rankAccount'] = (account, rank) => this.#rank(account, rank);
    // Spreading the context would call its getters.
    const fields = {
      ...Object.getOwnPropertyDescriptors(given),
      ...Object.getOwnPropertyDescriptors({ clock, rankAccount }),
    };
    this.context = Object.freeze(Object.defineProperties({}, fields) as PluginContext);
  }

  /** Sets its ranks again, which another plugin may have cleared as it left. */
  restoreRanks(): void {
    for (const [account, rank] of this.#ranks) this.#given.rankAccount(account, rank);
  }

  /** For a plugin that has left a host which goes on. */
  clearRanks(): void {
    for (const account of this.#ranks.keys()) this.#given.rankAccount(account, 0);
  }

  end(): void {
    this.#isOver = true;
    for (const callOff of this.#timers) callOff();
  }

  #after(delay: number, callback: () => void): () => void {
    if (this.#isOver) return () => {};
    const { clock, warn } = this.#given;
    const stop = clock.after(delay, () => {
      this.#timers.delete(callOff);
      toCallback(
        () => guard(() => callback(), {}, {}),
        (error) => error && warn(`a timer failed: ${error.message}`),
      );
    });
    const callOff = (): void => {
      if (this.#timers.delete(callOff)) stop();
    };
    this.#timers.add(callOff);
    return callOff;
  }

  #rank(account: string | undefined, rank: number): void {
    if (this.#isOver) return;
    this.#given.rankAccount(account, rank);
    if (rank === 0) this.#ranks.delete(account);
    else this.#ranks.set(account, rank);
  }
}
