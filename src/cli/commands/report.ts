import type { LoadedHistory } from '../../report/subject.ts';
import { type NextflowFlags, nextflowOf } from '../nextflow-config.ts';
import { saveReport } from '../save-report.ts';
import { applyConfigCauses, loadLabels, loadWithWarnings } from '../trace-flags.ts';

interface ReportFlags extends NextflowFlags {
  output?: string;
  config?: string;
  labels?: string;
}

export default async function report(paths: string[], flags: ReportFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const loadTrace = async (): Promise<LoadedHistory> => {
    const { trace, warnings } = await loadWithWarnings(paths);
    const adviceOptions = { pipeline, labels: loadLabels(flags.labels, trace) };
    return { trace: await applyConfigCauses(trace, flags.config), warnings, adviceOptions };
  };
  await saveReport({ paths, loadTrace }, flags.output);
  return 0;
}
