// The executor `slurm`, and what it asks of the site before anything is submitted.
import { counted } from '../../lib/counted.ts';
import { suggest } from '../../lib/suggest.ts';
import { type AllotError, invalid } from '../../model/errors.ts';
import { listIn } from '../../lib/list-in.ts';
import { defineExecutor, type ExecutorContext } from '../define.ts';
import { SlurmBackend } from './backend.ts';
import { type Answer, isUnreachable, query } from './commands.ts';
import { jobSchema, refusedVariable, slurmSchema } from './options.ts';
import { readSite, type SlurmSite } from './site.ts';

/** How `scontrol` says that `PrivateData` hides something, or that there is none of it. */
const NOT_TOLD = /permission denied|No (nodes|partitions) in the system/i;

export const slurm = defineExecutor({
  name: 'slurm',
  options: slurmSchema,
  taskOptions: jobSchema,
  async setup(given, context) {
    const refusal = refusedVariable(process.env);
    if (refusal) throw invalid(refusal);
    const { partition = process.env.SBATCH_PARTITION || undefined } = given;
    const site = given.fit ? await discoverSite(context) : undefined;
    const unknown = listIn(partition || '').find((name) => site && !site.partitions.has(name));
    if (unknown) {
      const hint = suggest(unknown, site!.partitions.keys());
      throw invalid(`Slurm has no partition "${unknown}". ${hint}`, {
        path: ['slurm', 'partition'],
      });
    }
    return new SlurmBackend({ ...given, partition }, site, context);
  },
});

/** In a dry run, a site that cannot be asked is a warning, and is not waited for. */
async function discoverSite({ simulated, warn }: ExecutorContext): Promise<SlurmSite | undefined> {
  const mayPass = (failure: Answer): boolean => {
    if (simulated || !(isUnreachable(failure) || failure.stderr.includes('timed out')))
      return false;
    warn(`waiting for Slurm, which says: ${failure.stderr}`);
    return true;
  };
  const show = (what: string): Promise<string> =>
    query('scontrol', ['--all', '--oneliner', 'show', what], mayPass).catch((error: AllotError) => {
      if (NOT_TOLD.test(error.message)) return '';
      throw error;
    });
  const shown = await Promise.all([show('partition'), show('node'), show('config')]).catch(
    (error: AllotError) => {
      if (!simulated) throw error;
      warn(`nothing is fitted to the site: ${error.message}`);
    },
  );
  if (!shown) return undefined;

  const site = readSite(...shown);
  if (!site.fleet.topology.types.has('node')) {
    warn('nothing is fitted to the site, since Slurm shows no partition with nodes.');
    return undefined;
  }
  const partial = [...site.partitions.values()].filter(({ hidden }) => hidden.length > 0);
  const hidden = new Set(partial.flatMap((partition) => partition.hidden));
  if (hidden.size > 0)
    warn(
      `Slurm does not show ${counted(hidden.size, 'node')} of ${partial.map(({ name }) => name).join(', ')}, so there a task is fitted only to the partition's limits.`,
    );
  return site;
}
