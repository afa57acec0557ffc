import type { Owners } from '../../analysis/people.ts';
import { type NextflowFlags, nextflowOf } from '../nextflow-config.ts';
import { saveReport } from '../save-report.ts';
import { saveUserPages } from '../save-user-pages.ts';
import { causesIn, loadHistory } from '../trace-flags.ts';

interface ReportFlags extends NextflowFlags, Owners {
  by?: 'user';
  output?: string;
  config?: string;
  labels?: string;
}

export default async function report(paths: string[], flags: ReportFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const causes = await causesIn(flags.config);
  const { labels, ...loaded } = await loadHistory(paths, { ...flags, causes, mayBeEmpty: true });
  if (flags.by) saveUserPages(loaded.trace, flags.output);
  else await saveReport({ paths, ...loaded, adviceOptions: { pipeline, labels } }, flags.output);
  return 0;
}
