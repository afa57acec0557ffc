import type { Trace } from '../../formats/trace-reader/read.ts';
import { loadTraces } from '../../load/traces.ts';
import { printWarning } from '../print.ts';
import { saveReport } from '../save-report.ts';
import { applyConfigCauses } from '../trace-flags.ts';

export default async function report(
  paths: string[],
  flags: { output?: string; config?: string },
): Promise<number> {
  const loadTrace = async (): Promise<Trace> =>
    applyConfigCauses(await loadTraces(paths, printWarning), flags.config);
  await saveReport({ paths, loadTrace }, flags.output);
  return 0;
}
