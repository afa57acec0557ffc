// What a plugin's `setup` is given.
import type { ClusterState } from '../cluster/cluster.ts';
import type { Clock } from '../lib/clock.ts';
import { frozen } from '../lib/plain.ts';
import { invalid } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { toClusterState } from '../formats/cluster.ts';
import type { PluginContext } from '../plugin/define.ts';
import { inMemory, type StoreBackend, Stores } from '../plugin/store.ts';
import { Scheduler } from '../scheduler/scheduler.ts';

interface Setting extends Pick<PluginContext, 'simulated' | 'resumed' | 'backfill' | 'executor'> {
  readonly clock: Clock;
  readonly history: readonly TraceRecord[];
  /** The default has no nodes and no meters. */
  readonly cluster?: ClusterState;
  readonly store?: StoreBackend;
  readonly unfinished?: PluginContext['unfinished'];
}

/** What the plugins of all hosts on one cluster have in common. */
interface Common {
  readonly cluster: PluginContext['cluster'];
  readonly memory: StoreBackend;
}

const commons = new WeakMap<ClusterState, Common>();

function commonTo(state: ClusterState): Common {
  const cluster: PluginContext['cluster'] = Object.freeze({
    usage: () => state.usage(),
    nodes: () => state.nodes(),
    drain: state.drain.bind(state),
    undrain: (path: string) => state.undrain(path),
  });
  return { cluster, memory: inMemory() };
}

/** Gives the function that makes each plugin's context. */
export function contextsFor(
  setting: Setting,
): (warn: PluginContext['warn'], name?: string, history?: readonly TraceRecord[]) => PluginContext {
  const { history: first, cluster: state = toClusterState({}), store, ...plain } = setting;
  const scheduler = Scheduler.of(state, plain.clock);
  if (!commons.has(state)) commons.set(state, commonTo(state));
  const { cluster, memory } = plain.simulated ? commonTo(state) : commons.get(state)!;
  const backend = store ?? memory;
  const stores = new Stores(plain.simulated || plain.backfill ? inMemory(backend) : backend);
  const rankAccount = (account: string | undefined, rank: number): void => {
    if (!Number.isFinite(rank)) throw invalid(`an account's rank must be a number, not ${rank}.`);
    scheduler.moveAccount(account ?? '', { rank });
  };
  const demoteAccount = (account: string | undefined, isDemoted: boolean): void =>
    scheduler.moveAccount(account ?? '', { isDemoted: Boolean(isDemoted) });
  const copies = new WeakMap<object, readonly TraceRecord[]>();
  return (warn, name = '', records = first) =>
    Object.freeze({
      unfinished: () => 0,
      ...plain,
      warn,
      cluster,
      store: stores.of(name),
      rankAccount,
      demoteAccount,
      // A long history is costly to copy, and most plugins never read it.
      get history() {
        if (!copies.has(records)) copies.set(records, frozen(structuredClone(records)));
        return copies.get(records)!;
      },
    });
}
