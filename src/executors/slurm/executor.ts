import type { AllotError } from '../../model/errors.ts';
import { defineExecutor, type ExecutorContext } from '../define.ts';
import { SlurmBackend } from './backend.ts';
import { type Answer, isUnreachable, query } from './commands.ts';
import { slurmSchema, type SlurmSettings } from './options.ts';
import { readSite, type SlurmSite } from './site.ts';

export const slurm = defineExecutor({
  name: 'slurm',
  options: slurmSchema,
  setup: async (settings, context) =>
    new SlurmBackend(settings, await discoverSite(settings, context), context.warn),
});

/** In a dry run, a site that cannot be asked is a warning, and is not waited for. */
async function discoverSite(
  settings: SlurmSettings,
  { simulated: isDryRun, warn }: ExecutorContext,
): Promise<SlurmSite | undefined> {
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
