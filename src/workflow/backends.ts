import { localBackend } from '../executors/local/backend.ts';
import { localCluster, localLimits } from '../executors/local/cluster.ts';
import type { Backend } from '../executors/backend.ts';
import { toClusterState } from '../formats/cluster.ts';
import type { HostOptions } from '../host/options.ts';
import { type SlurmOptions, slurmSchema } from '../load/define-config.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { about, parse } from '../model/schema.ts';
import type { ExecutorName } from './entries.ts';
import type { JournalState } from './journal-state.ts';

/** The executor of a run, and this machine, where `local` tasks run under any executor. */
export interface Backends {
  readonly executor: ExecutorName;
  readonly main: Backend;
  readonly local: Backend;
}

interface Choice extends Pick<HostOptions, 'cluster'> {
  readonly executor?: ExecutorName;
  readonly slurm?: SlurmOptions;
  readonly isDryRun: boolean;
  readonly warn: (message: string) => void;
}

/** A run that is resumed keeps its executor, unless another is named. */
export async function connectExecutors(
  jobspec: Jobspec,
  past: JournalState,
  choice: Choice,
): Promise<Backends> {
  const {
    executor = past.run?.executor ?? 'local',
    slurm = {},
    cluster = {},
    isDryRun,
    warn,
  } = choice;
  if (executor === 'local') {
    const jobs = [...past.open.values()].filter(({ start }) => start.executor === 'slurm');
    if (jobs.length > 0)
      throw invalid(
        `this run may still have ${counted(jobs.length, 'job')} on Slurm. Resume it with --executor slurm.`,
      );
    const local = localBackend(localCluster(cluster));
    for (const limit of localLimits(local.cluster)) warn(limit);
    return { executor, main: local, local };
  }
  const { connectToSlurm } = await import('../executors/slurm/connect.ts');
  const settings = parse(slurmSchema, slurm, about('slurm'));
  const main = await connectToSlurm(jobspec, {
    settings,
    cluster: toClusterState(cluster),
    isDryRun,
    warn,
  });
  return { executor, main, local: localBackend(main.cluster) };
}
