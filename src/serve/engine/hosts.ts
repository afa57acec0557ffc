// An engine sizes a task before it knows whether the task is cached, so sizing must leave no record.
import { toClusterState } from '../../formats/cluster.ts';
import { createDriverHost, createHost, type DriverHost } from '../../host/host.ts';
import type { Host } from '../../host/api.ts';
import type { HostOptions } from '../../host/options.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { Execution } from '../execution.ts';

export interface Hosts {
  /** The one that plugins know of. It books meters, decides and records. */
  readonly live: DriverHost;
  /** It has only the `beforeSubmit` of each plugin, which has no side effects. */
  readonly sizer: Host;
  /** The same, of the user's `post` plugins alone. Absent if there is none. */
  readonly caps?: Host;
  readonly hasMeters: boolean;
  /** Says, the first time only, that a share was rounded up. */
  readonly onRounding: () => void;
}

export type EngineHostOptions = HostOptions & {
  plugins: readonly Plugin[];
  /** Present if allot runs the attempts, and not the engine. */
  execution?: Execution;
};

/** Without an executor, the engine does the placing. So a cluster's nodes only bound a size, and its meters are booked. */
export async function createHosts({ execution, ...options }: EngineHostOptions): Promise<Hosts> {
  const { executor } = execution ?? {};
  const fleet = toClusterState(options.cluster ?? {});
  const meters = [...fleet.meters.declared.values()];
  const place = executor
    ? { fleet: executor.fleet, cluster: executor.cluster }
    : { fleet, cluster: toClusterState({ meters }) };

  const sizers: Plugin[] = [];
  const sharingItsSizing = (plugin: Plugin): Plugin => ({
    ...plugin,
    async setup(context) {
      const taps = await plugin.setup(context);
      // The host has yet to check what `setup` returned.
      if (typeof taps?.beforeSubmit === 'function') {
        const beforeSubmit = taps.beforeSubmit.bind(taps);
        sizers.push({ ...plugin, setup: () => ({ beforeSubmit }) });
      }
      return taps;
    },
  });
  const plugins = [...options.plugins, ...(executor?.plugins ?? [])].map(sharingItsSizing);
  const live = await createDriverHost({ ...options, ...place, plugins }, executor?.name);

  const quiet = { hookTimeout: options.hookTimeout, warn: options.warn };
  const isUsers = (name: string): boolean => options.plugins.some((one) => one.name === name);
  const post = sizers.filter(({ name, enforce }) => enforce === 'post' && isUsers(name));
  let hasRounded = false;
  return {
    onRounding() {
      if (!hasRounded)
        options.warn?.(
          'an engine gives out whole cpus and GPUs, so shares of them are rounded up.',
        );
      hasRounded = true;
    },
    live,
    sizer: await createHost({ ...quiet, ...place, plugins: sizers }),
    caps: post.length > 0 ? await createHost({ ...quiet, plugins: post }) : undefined,
    hasMeters: meters.length > 0,
  };
}
