import type { ClusterState } from '../../cluster/cluster.ts';
import type { Backend } from '../backend.ts';
import { adoptCommand } from './adopt.ts';
import { runCommand } from './run-command.ts';

export function localBackend(cluster: ClusterState): Backend {
  const inherited = { ...process.env };
  return {
    cluster,
    plugins: [],
    start: (attempt, lease, { workdir, env }) =>
      runCommand(attempt, lease, { workdir, env: { ...inherited, ...env } }),
    adopt: (attempt, lease, { workdir }) => adoptCommand(attempt, lease, workdir),
  };
}
