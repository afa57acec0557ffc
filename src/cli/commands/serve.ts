import { Socket } from 'node:net';
import { loadCluster } from '../../load/files.ts';
import { serveHost } from '../../adapters/rpc/server.ts';
import { toClusterState } from '../../formats/cluster.ts';
import { createDriverHost } from '../../host/host.ts';
import { watchForInterruption } from '../interruption.ts';
import { loadLivePolicy, type PolicyFlags } from '../policy.ts';
import { printWarning } from '../print.ts';
import { RELAYED } from '../relay.ts';

export default async function serve(flags: PolicyFlags & { fleet?: string }): Promise<number> {
  const policy = await loadLivePolicy(flags);
  const cluster = toClusterState(policy.cluster ?? {});
  const { plugin, signal } = watchForInterruption(printWarning);
  const host = await createDriverHost({
    ...policy,
    plugins: [...policy.plugins, plugin],
    cluster,
    fleet: flags.fleet === undefined ? undefined : loadCluster(flags.fleet),
    warn: printWarning,
  });
  const output = new Socket({ fd: RELAYED, readable: false });
  await serveHost({ host, cluster, input: process.stdin, output, signal, warn: printWarning });
  return signal.aborted ? 1 : 0;
}
