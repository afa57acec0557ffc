import { loadTraces } from '../../load/traces.ts';
import { printWarning } from '../print.ts';
import { saveReport } from '../save-report.ts';

export default async function report(paths: string[], flags: { output?: string }): Promise<number> {
  await saveReport({ paths, loadTrace: () => loadTraces(paths, printWarning) }, flags.output);
  return 0;
}
