import type { Owners } from '../../analysis/people.ts';
import { type NextflowFlags, nextflowOf } from '../nextflow-config.ts';
import { saveReport } from '../save-report.ts';
import { causesIn, loadHistory } from '../trace-flags.ts';

interface ReportFlags extends NextflowFlags, Owners {
  output?: string;
  config?: string;
  labels?: string;
}

export default async function report(paths: string[], flags: ReportFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const causes = await causesIn(flags.config);
  const { labels, ...loaded } = await loadHistory(paths, { ...flags, causes, mayBeEmpty: true });
  await saveReport({ paths, ...loaded, adviceOptions: { pipeline, labels } }, flags.output);
  return 0;
}
