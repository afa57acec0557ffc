// Sets the Slurm executor up for one jobspec, before anything is submitted.
import type { ClusterState } from '../../cluster/cluster.ts';
import type { SlurmSettings } from '../../load/define-config.ts';
import { resize, SHARED_NODE } from '../../model/amounts.ts';
import { AllotError, invalid } from '../../model/errors.ts';
import type { Jobspec } from '../../model/jobspec.ts';
import { asList } from '../../model/terms.ts';
import type { Backend } from '../backend.ts';
import { SlurmBackend } from './backend.ts';
import { type Answer, isUnreachable, query } from './commands.ts';
import { inexpressible, layoutOf } from './layout.ts';
import { readSite, type SlurmSite } from './site.ts';

export interface Connection {
  readonly settings: SlurmSettings;
  /** Only its meters count. */
  readonly cluster: ClusterState;
  /** If so, a site that cannot be asked is a warning, and is not waited for. */
  readonly isDryRun: boolean;
  readonly warn: (message: string) => void;
}

export async function connectToSlurm(jobspec: Jobspec, connection: Connection): Promise<Backend> {
  const { settings, cluster, warn } = connection;
  refuseInexpressible(jobspec);
  if (cluster.hasTree)
    warn("on Slurm the nodes are the site's, so only the cluster's meters count.");
  return new SlurmBackend(settings, await discoverSite(connection), cluster, warn);
}

function refuseInexpressible({ stages }: Jobspec): void {
  for (const stage of stages) {
    const kind = 'group' in stage ? 'group' : 'task';
    try {
      if ('group' in stage)
        throw inexpressible('a group. Give each of its tasks resources of its own');
      const { shape = SHARED_NODE, resources = {} } = stage.tasks[0]!;
      for (const one of asList(shape)) layoutOf(resize(one, resources));
    } catch (error) {
      throw error instanceof AllotError
        ? invalid(`${kind} "${stage.name}": ${error.problem}`)
        : error;
    }
  }
}

async function discoverSite({
  settings,
  isDryRun,
  warn,
}: Connection): Promise<SlurmSite | undefined> {
  const mayPass = (failure: Answer): boolean => {
    if (isDryRun || !(isUnreachable(failure) || failure.stderr.includes('timed out'))) return false;
    warn(`waiting for Slurm, which says: ${failure.stderr}`);
    return true;
  };
  const show = (what: string): Promise<string> =>
    query('scontrol', ['--all', '--oneliner', 'show', what], mayPass);
  const shown = await Promise.all([show('partition'), show('node')]).catch((error: AllotError) => {
    if (!isDryRun) throw error;
    warn(`nothing is fitted to the site: ${error.message}`);
  });
  return shown ? readSite(...shown, settings.partition ?? process.env.SBATCH_PARTITION) : undefined;
}
