import type { ClusterState } from '../../cluster/cluster.ts';
import type { Backend } from '../backend.ts';
import { adoptCommand } from './adopt.ts';
import { runCommandIn } from './run-command.ts';

export function localBackend(cluster: ClusterState): Backend {
  const inherited = { ...process.env };
  return {
    cluster,
    plugins: [],
    start: (attempt, lease, { workdir, env, onAllEnded }) =>
      runCommandIn(workdir, attempt, lease, { env: { ...inherited, ...env }, onAllEnded }),
    adopt: (attempt, lease, { workdir }) => adoptCommand(attempt, lease, workdir),
  };
}
