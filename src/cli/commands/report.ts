import { loadTrace } from '../../load/traces.ts';
import { printWarning } from '../print.ts';
import { saveReport } from '../save-report.ts';

export default async function report(path: string, flags: { output?: string }): Promise<number> {
  await saveReport({ path, loadTrace: () => loadTrace(path, printWarning) }, flags.output);
  return 0;
}
