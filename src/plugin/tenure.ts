// What a plugin does through its context is guarded like its hooks, and ends when the plugin does.
import type { Clock } from '../lib/clock.ts';
import { toCallback } from '../lib/maybe-promise.ts';
import type { PluginContext } from './define.ts';
import { guard } from './guard.ts';

/** By cluster, those that may order accounts, oldest first. Ranks and demotions hold for all its hosts. */
const onClusters = new WeakMap<object, Set<Tenure>>();

/** One plugin's time in one host. */
export class Tenure {
  /** What the plugin's `setup` is given. */
  readonly context: PluginContext;
  readonly #given: PluginContext;
  readonly #timers = new Set<() => void>();
  readonly #ranks = new Map<string | undefined, number>();
  readonly #demoted = new Set<string | undefined>();
  readonly #peers: Set<Tenure>;
  #hasOrdered = false;
  #isOver = false;

  constructor(given: PluginContext) {
    this.#given = given;
    this.#peers = (onClusters.get(given.cluster) ?? new Set<Tenure>()).add(this);
    onClusters.set(given.cluster, this.#peers);
    const clock: Clock = Object.freeze({
      now: () => given.clock.now(),
      after: (delay: number, callback: () => void) => this.#after(delay, callback),
    });
    const rankAccount: PluginContext['rankAccount'] = (account, rank) => this.#rank(account, rank);
    const demoteAccount: PluginContext['demoteAccount'] = (account, isDemoted) =>
      this.#demote(account, isDemoted);
    // Spreading the context would call its getters.
    const fields = {
      ...Object.getOwnPropertyDescriptors(given),
      ...Object.getOwnPropertyDescriptors({ clock, rankAccount, demoteAccount }),
    };
    this.context = Object.freeze(Object.defineProperties({}, fields) as PluginContext);
  }

  /** Ends it, for a plugin that leaves a host. */
  withdraw(): void {
    this.stopOrdering();
    this.end();
  }

  /** Its ranks and demotions go for good, and those of other plugins hold again. */
  stopOrdering(): void {
    if (!this.#peers.delete(this) || !this.#hasOrdered) return;
    const { rankAccount, demoteAccount } = this.#given;
    for (const account of this.#ranks.keys()) rankAccount(account, 0);
    for (const account of this.#demoted) demoteAccount(account, false);
    for (const other of this.#peers) {
      for (const [account, rank] of other.#ranks) rankAccount(account, rank);
      for (const account of other.#demoted) demoteAccount(account, true);
    }
  }

  end(): void {
    this.#isOver = true;
    this.#peers.delete(this);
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
    if (!this.#peers.has(this)) return;
    this.#given.rankAccount(account, rank);
    this.#hasOrdered = true;
    if (rank === 0) this.#ranks.delete(account);
    else this.#ranks.set(account, rank);
  }

  #demote(account: string | undefined, isDemoted: boolean): void {
    if (!this.#peers.has(this)) return;
    this.#given.demoteAccount(account, isDemoted);
    this.#hasOrdered = true;
    this.#demoted[isDemoted ? 'add' : 'delete'](account);
  }
}
