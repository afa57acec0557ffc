import { type Format, formatOf, FORMATS } from '../../analysis/advise/formats.ts';
import { replayedAdvice } from '../../analysis/advise/replayed.ts';
import { slurmAdvice } from '../../analysis/advise/slurm.ts';
import { savingsOf } from '../../analysis/replay/words.ts';
import { counted } from '../../lib/counted.ts';
import { loadTraces } from '../../history/traces.ts';
import { nextflowOf } from '../nextflow-config.ts';
import type { PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { applyConfigCauses, loadLabels } from '../trace-flags.ts';

interface AdviseFlags extends Pick<PolicyFlags, 'config' | 'nextflowConfig' | 'profile' | 'json'> {
  format?: Format;
  labels?: string;
}

export default async function advise(paths: string[], flags: AdviseFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const trace = await applyConfigCauses(await loadTraces(paths, printWarning), flags.config);
  const labels = loadLabels(flags.labels, trace);
  const { format = formatOf(trace) ?? 'nextflow' } = flags;
  const advice = await (format === 'slurm'
    ? slurmAdvice(trace)
    : replayedAdvice(trace, { pipeline, labels }));
  const { processes, expected, warnings } = advice;
  const notes = [...trace.notes, ...advice.notes];

  if (flags.json) printJson({ processes, saving: expected.saving, warnings, notes });
  else process.stdout.write(FORMATS[format].write(processes));
  warnings.forEach((warning) => printWarning(warning));
  const savings = savingsOf(expected);
  const { failedAttempts } = expected.total;
  printLines(
    [
      savings
        ? `On the same tasks, this ${savings}, with ${counted(failedAttempts, 'failed attempt')}.`
        : 'The saving is unknown.',
      FORMATS[format].onRetries,
      ...notes,
    ],
    process.stderr,
  );
  return 0;
}
