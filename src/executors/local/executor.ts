// Runs each attempt as a process tree on this machine.
import { defineExecutor } from '../define.ts';
import { adoptCommand } from './adopt.ts';
import { localCluster, localLimits } from './cluster.ts';
import { runCommandIn } from './run-command.ts';

export const local = defineExecutor({
  name: 'local',
  setup(_, { cluster: described, warn }) {
    const cluster = localCluster(described);
    localLimits(cluster).forEach(warn);
    const inherited = { ...process.env };
    return {
      files: 'local',
      cluster,
      start: (attempt, lease, { workdir, env }) =>
        runCommandIn(workdir, attempt, lease, { env: { ...inherited, ...env } }),
      adopt: (attempt, lease, { workdir }) => adoptCommand(attempt, lease, workdir),
    };
  },
});
