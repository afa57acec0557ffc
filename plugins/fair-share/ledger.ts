// What each account holds and has used on one cluster, over all its hosts, and the ranks that follow.
import type { PluginContext, TraceRecord } from 'allot';

/**
 * What an account holds counts as if it had used it for so many typical runtimes. That splits the
 * cluster at once among those who wait, while past use decides in the long run.
 */
const RUNTIMES_AHEAD = 5;
/** An account whose use has decayed to under a cpu-millisecond is forgotten. */
const NEGLIGIBLE = 1;
/** Use is saved so many milliseconds after it has changed. Other processes' use is read then too. */
const SAVE_AFTER = 1000;
const KEY = 'use';

/** One instance of the plugin. */
export interface Member {
  readonly shares: ReadonlyMap<string, number>;
  readonly halfLife: number;
  readonly context: PluginContext;
}

interface Use {
  /** The cpus that its attempts hold. */
  held: number;
  /** The cpu-milliseconds that it has used, decayed until `at`, and the part of those that the store lacks. */
  used: number;
  unsaved: number;
  at: number;
}

/** In the store: each account's cpu-milliseconds, decayed until `at`. */
interface Saved {
  readonly at: number;
  readonly used: readonly (readonly [account: string, used: number])[];
}

const onClusters = new WeakMap<object, Ledger>();

export class Ledger {
  readonly #accounts = new Map<string, Use>();
  readonly #members = new Set<Member>();
  /** The last to join, whose options hold for all. */
  #member: Member;
  #runtime: number;
  #runs = 0;
  #horizon = 0;
  #rankedAt = 0;
  #changes = 0;
  #callOffSave?: () => void;
  #saving: Promise<void> = Promise.resolve();

  private constructor(member: Member) {
    this.#member = member;
    this.#runtime = member.halfLife / 100;
  }

  /** Takes up what the store has. `sizeOf` weighs the records of the member's history. */
  static async join(member: Member, sizeOf: (record: TraceRecord) => number): Promise<Ledger> {
    const { cluster, clock, history } = member.context;
    const ledger = onClusters.get(cluster) ?? new Ledger(member);
    onClusters.set(cluster, ledger);
    ledger.#members.add(member);
    ledger.#member = member;
    const [now, remembered] = [clock.now(), new Map<string, number>()];
    for (const record of history) {
      const { account = '', start, complete } = record;
      if (start === undefined) continue;
      const counted = ledger.#decay(now - complete) - ledger.#decay(now - start);
      const used = sizeOf(record) * ledger.#lifetime * counted;
      remembered.set(account, (remembered.get(account) ?? 0) + used);
      ledger.#noteRuntime(complete - start);
    }
    await ledger.#save(remembered);
    return ledger;
  }

  async leave(member: Member): Promise<void> {
    this.#members.delete(member);
    this.#member = [...this.#members].at(-1) ?? member;
    await this.#save();
    if (this.#members.size > 0) return;
    onClusters.delete(member.context.cluster);
    for (const account of this.#accounts.keys()) member.context.rankAccount(account, 0);
  }

  /** Counts an attempt that runs, until the function that it returns is called. */
  hold(account: string, size: number): () => void {
    const start = this.#now;
    this.#change(account, size);
    return () => {
      this.#noteRuntime(this.#now - start);
      this.#change(account, -size);
    };
  }

  get #now(): number {
    return this.#member.context.clock.now();
  }

  get #lifetime(): number {
    return this.#member.halfLife / Math.LN2;
  }

  #decay(time: number): number {
    return Math.exp(-Math.max(0, time) / this.#lifetime);
  }

  #noteRuntime(time: number): void {
    this.#runtime += (time - this.#runtime) / Math.min(++this.#runs, 100);
  }

  /** The others are ranked again seldom enough that this costs the same however many there are. */
  #change(account: string, size: number): void {
    const { halfLife, context } = this.#member;
    const now = this.#now;
    const use = this.#useOf(account, now);
    use.held = Math.round((use.held + size) * 1e6) / 1e6;
    if (++this.#changes >= this.#accounts.size || now - this.#rankedAt > halfLife / 100)
      this.#rankAll();
    else this.#rank(account, use);
    if (!context.simulated)
      this.#callOffSave ??= context.clock.after(SAVE_AFTER, () => void this.#save());
  }

  #useOf(account: string, now: number): Use {
    let use = this.#accounts.get(account);
    if (!use) this.#accounts.set(account, (use = { held: 0, used: 0, unsaved: 0, at: now }));
    if (now === use.at) return use;
    const left = this.#decay(now - use.at);
    const added = use.held * this.#lifetime * (1 - left);
    use.used = use.used * left + added;
    use.unsaved = use.unsaved * left + added;
    use.at = now;
    return use;
  }

  #rank(account: string, { held, used }: Use): void {
    const { shares, context } = this.#member;
    const total = used + held * this.#horizon;
    const isForgotten = total < NEGLIGIBLE && held === 0;
    if (isForgotten) this.#accounts.delete(account);
    context.rankAccount(account, isForgotten ? 0 : total / (shares.get(account) ?? 1));
  }

  #rankAll(): void {
    const now = (this.#rankedAt = this.#now);
    this.#horizon = RUNTIMES_AHEAD * Math.max(1, this.#runtime);
    this.#changes = 0;
    for (const account of this.#accounts.keys()) this.#rank(account, this.#useOf(account, now));
  }

  /** Saves take turns, and never fail: what could not be saved is tried again with the next. */
  #save(remembered: ReadonlyMap<string, number> = new Map()): Promise<void> {
    this.#callOffSave?.();
    this.#callOffSave = undefined;
    return (this.#saving = this.#saving.then(() => this.#exchange(remembered)));
  }

  /** A history holds only what the store has counted too, or would have, so it is a least amount. */
  async #exchange(remembered: ReadonlyMap<string, number>): Promise<void> {
    const { store, warn } = this.#member.context;
    const at = this.#now;
    const added = [...this.#accounts.keys()].map((account) => {
      const use = this.#useOf(account, at);
      const { unsaved } = use;
      use.unsaved = 0;
      return [account, unsaved] as const;
    });
    const merge = (saved?: Saved): Saved | undefined => {
      const left = saved ? this.#decay(at - saved.at) : 0;
      const all = new Map(saved?.used.map(([account, used]) => [account, used * left]));
      for (const [account, used] of added) all.set(account, (all.get(account) ?? 0) + used);
      for (const [account, used] of remembered)
        all.set(account, Math.max(all.get(account) ?? 0, used));
      const used = [...all].filter(([, amount]) => amount >= NEGLIGIBLE);
      return used.length > 0 ? { at: Math.max(at, saved?.at ?? at), used } : undefined;
    };
    const saved = await store.update<Saved | undefined>(KEY, merge).catch((error: Error) => {
      warn(`use is not saved, nor shared with other processes: ${error.message}`);
      for (const [account, used] of added) this.#useOf(account, this.#now).unsaved += used;
      return { at, used: [...remembered] };
    });
    const now = this.#now;
    for (const [account, used] of saved?.used ?? []) {
      const use = this.#useOf(account, now);
      use.used = Math.max(use.used, used * this.#decay(now - at) + use.unsaved);
    }
    this.#rankAll();
  }
}
