import { loadSettings } from '../../load/config.ts';
import { cancelRun } from '../../workflow/cancel.ts';
import { executorOf } from '../policy.ts';
import { printLines, printWarning } from '../print.ts';

export default async function cancel(
  dir: string,
  flags: { executor?: string; config?: string; force?: boolean },
): Promise<number> {
  const config: Awaited<ReturnType<typeof loadSettings>> =
    flags.config === undefined ? { plugins: [] } : await loadSettings(flags.config);
  const executor = executorOf(flags.executor, config);
  const wasRunning = await cancelRun(dir, printWarning, {
    executor,
    slurm: config.slurm,
    remember: config.remember,
    force: flags.force,
  });
  printLines([
    wasRunning
      ? 'The run has stopped. To go on from here, run it again with --resume.'
      : 'The run had ended already.',
  ]);
  return 0;
}
