import type { Subject } from '../../report/subject.ts';
import { saveReport } from '../save-report.ts';
import { applyConfigCauses, loadWithWarnings } from '../trace-flags.ts';

export default async function report(
  paths: string[],
  flags: { output?: string; config?: string },
): Promise<number> {
  const loadTrace = async (): Promise<Pick<Subject, 'trace' | 'warnings'>> => {
    const { trace, warnings } = await loadWithWarnings(paths);
    return { trace: await applyConfigCauses(trace, flags.config), warnings };
  };
  await saveReport({ paths, loadTrace }, flags.output);
  return 0;
}
