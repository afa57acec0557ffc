import { definePlugin, GB, timeLimit } from 'allot';
import { z } from 'zod';

/**
 * What an account holds counts as if it had used it for so many typical runtimes. That splits the
 * cluster at once among those who wait, while past use decides in the long run.
 */
const RUNTIMES_AHEAD = 5;
/** An account whose use has decayed to under a cpu-millisecond is forgotten. */
const NEGLIGIBLE = 1;

interface Use {
  /** The cpus that its attempts hold. */
  held: number;
  /** The cpu-milliseconds that it has used, decayed until `at`. */
  used: number;
  at: number;
}

const weight = z.number().min(0);

/** Within a priority, the account that has used least of its share goes first. */
export default definePlugin({
  name: 'fair-share',
  options: z.object({
    shares: z.record(z.string(), z.number().positive()).default({}),
    halfLife: timeLimit.prefault('7d'),
    weights: z
      .strictObject({ cpus: weight, memory: weight, accelerator: weight })
      .partial()
      .default({}),
  }),
  setup({ shares: given, halfLife, weights }, { clock, history, rankAccount }) {
    const shares = new Map(Object.entries(given));
    const accounts = new Map<string, Use>();
    const lifetime = halfLife / Math.LN2;
    const decay = (time: number): number => Math.exp(-Math.max(0, time) / lifetime);
    const sizeOf = (nodes: readonly string[], cpus = 1, memory = 0, gpus = 0): number =>
      Math.max(1, nodes.length) *
      (cpus * (weights.cpus ?? 1) +
        (memory / GB) * (weights.memory ?? 0) +
        gpus * (weights.accelerator ?? 0));
    let [runtime, runs] = [halfLife / 100, 0];
    const noteRuntime = (time: number): number =>
      (runtime += (time - runtime) / Math.min(++runs, 100));
    let [horizon, rankedAt, changes] = [0, 0, 0];

    function useOf(account = ''): Use {
      const now = clock.now();
      const use = accounts.get(account) ?? { held: 0, used: 0, at: now };
      const left = decay(now - use.at);
      use.used = use.used * left + use.held * lifetime * (1 - left);
      use.at = now;
      accounts.set(account, use);
      return use;
    }

    function rank(account = ''): void {
      const { held, used } = useOf(account);
      const total = used + held * horizon;
      if (total < NEGLIGIBLE && held === 0) accounts.delete(account);
      rankAccount(account, accounts.has(account) ? total / (shares.get(account) ?? 1) : 0);
    }

    function rankAll(): void {
      [horizon, rankedAt, changes] = [RUNTIMES_AHEAD * Math.max(1, runtime), clock.now(), 0];
      for (const account of accounts.keys()) rank(account);
    }

    /** The others are ranked again seldom enough that this costs the same however many there are. */
    function hold(account: string | undefined, size: number): void {
      const use = useOf(account);
      use.held = Math.round((use.held + size) * 1e6) / 1e6;
      if (++changes >= accounts.size || clock.now() - rankedAt > halfLife / 100) rankAll();
      else rank(account);
    }

    for (const { account, nodes = [], cpus, memory, accelerator, start, complete } of history) {
      if (start === undefined) continue;
      const counted = decay(clock.now() - complete) - decay(clock.now() - start);
      useOf(account).used += sizeOf(nodes, cpus, memory, accelerator) * lifetime * counted;
      noteRuntime(complete - start);
    }
    rankAll();

    return {
      onRunning({ attempt: { account, resources }, nodes, signal }) {
        const size = sizeOf(nodes, resources.cpus, resources.memory, resources.accelerator?.count);
        const start = clock.now();
        hold(account, size);
        signal.addEventListener('abort', () => {
          noteRuntime(clock.now() - start);
          hold(account, -size);
        });
      },
      onClose() {
        for (const account of accounts.keys()) rankAccount(account, 0);
      },
    };
  },
});
