// What a plugin does through its context is guarded like its hooks, and ends when the plugin does.
import type { Clock } from '../lib/clock.ts';
import { toCallback } from '../lib/maybe-promise.ts';
import type { PluginContext } from './define.ts';
import { guard } from './guard.ts';

/** By cluster, those that have not ended, oldest first. Ranks hold for all its hosts. */
const onClusters = new WeakMap<object, Set<Tenure>>();

/** One plugin's time in one host. */
export class Tenure {
  /** What the plugin's `setup` is given. */
  readonly context: PluginContext;
  readonly #given: PluginContext;
  readonly #timers = new Set<() => void>();
  readonly #ranks = new Map<string | undefined, number>();
  #hasRanked = false;
  #isOver = false;

  constructor(given: PluginContext) {
    this.#given = given;
    onClusters.set(given.cluster, (onClusters.get(given.cluster) ?? new Set<Tenure>()).add(this));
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

  /** Ends it, for a plugin that leaves a host. Its ranks go, and those of other plugins hold again. */
  withdraw(): void {
    const { cluster, rankAccount } = this.#given;
    this.end();
    for (const account of this.#ranks.keys()) rankAccount(account, 0);
    if (!this.#hasRanked) return;
    for (const other of onClusters.get(cluster)!)
      for (const [account, rank] of other.#ranks) rankAccount(account, rank);
  }

  end(): void {
    this.#isOver = true;
    onClusters.get(this.#given.cluster)!.delete(this);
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
    this.#hasRanked = true;
    if (rank === 0) this.#ranks.delete(account);
    else this.#ranks.set(account, rank);
  }
}
