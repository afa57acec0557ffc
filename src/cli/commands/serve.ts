import { Socket } from 'node:net';
import { loadCluster } from '../../load/files.ts';
import { serveHost } from '../../serve/server.ts';
import { toClusterState } from '../../formats/cluster.ts';
import { createDriverHost } from '../../host/host.ts';
import { RECORDS, runPath } from '../../history/engine-runs.ts';
import { connectExecution, type ExecutionFlags } from '../execution.ts';
import { watchForInterruption } from '../interruption.ts';
import { loadLivePolicy, type PolicyFlags } from '../policy.ts';
import { printWarning } from '../print.ts';
import { RELAYED } from '../relay.ts';
import { policySetter } from '../reload.ts';

interface ServeFlags extends PolicyFlags, ExecutionFlags {
  fleet?: string;
  records?: string;
}

export default async function serve(flags: ServeFlags): Promise<number> {
  const policy = await loadLivePolicy(flags);
  const execution = await connectExecution(flags, policy, runPath(flags.records ?? RECORDS));
  const { executor } = execution ?? {};
  const cluster = executor?.cluster ?? toClusterState(policy.cluster ?? {});
  const { plugin, signal } = watchForInterruption(printWarning);
  const own = [plugin, ...(executor?.plugins ?? [])];
  try {
    const host = await createDriverHost(
      {
        ...policy,
        plugins: [...policy.plugins, ...own],
        cluster,
        fleet: flags.fleet === undefined ? executor?.fleet : loadCluster(flags.fleet),
        warn: printWarning,
      },
      executor?.name,
      executor?.runId,
    );
    const output = new Socket({ fd: RELAYED, readable: false });
    await serveHost({
      host,
      cluster,
      execution,
      setPolicy: policySetter(host, flags, policy, own),
      input: process.stdin,
      output,
      signal,
      warn: printWarning,
    });
  } finally {
    await executor?.close();
  }
  return signal.aborted ? 1 : 0;
}
