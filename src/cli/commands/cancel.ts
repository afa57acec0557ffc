import { cancelRun } from '../../workflow/cancel.ts';
import { printLines, printWarning } from '../print.ts';

export default async function cancel(dir: string): Promise<number> {
  const wasRunning = await cancelRun(dir, printWarning);
  printLines([
    wasRunning
      ? 'The run has stopped. To go on from here, run it again with --resume.'
      : 'The run had ended already.',
  ]);
  return 0;
}
