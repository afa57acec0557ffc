import type { Advice } from '../../analysis/advise/advise.ts';
import { allotConfig, nextflowConfig } from '../../analysis/advise/configs.ts';
import { replayedAdvice } from '../../analysis/advise/replayed.ts';
import { slurmAdvice, slurmLines } from '../../analysis/advise/slurm.ts';
import { savingsOf } from '../../analysis/replay/words.ts';
import { counted } from '../../lib/counted.ts';
import { loadTraces } from '../../load/traces.ts';
import { nextflowOf } from '../nextflow-config.ts';
import type { PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { applyConfigCauses, loadLabels } from '../trace-flags.ts';

export const FORMATS = {
  nextflow: nextflowConfig,
  allot: allotConfig,
  slurm: slurmLines,
} satisfies Record<string, (processes: readonly Advice[]) => string>;

interface AdviseFlags extends Pick<PolicyFlags, 'config' | 'nextflowConfig' | 'profile' | 'json'> {
  format?: keyof typeof FORMATS;
  labels?: string;
}

export default async function advise(paths: string[], flags: AdviseFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const trace = await applyConfigCauses(await loadTraces(paths, printWarning), flags.config);
  const labels = loadLabels(flags.labels, trace);
  const { format = trace.source === 'sacct' ? 'slurm' : 'nextflow' } = flags;
  const advice = await (format === 'slurm'
    ? slurmAdvice(trace)
    : replayedAdvice(trace, { pipeline, labels }));
  const { processes, expected, warnings } = advice;
  const notes = [...trace.notes, ...advice.notes];

  if (flags.json) printJson({ processes, saving: expected.saving, warnings, notes });
  else process.stdout.write(FORMATS[format](processes));
  warnings.forEach((warning) => printWarning(warning));
  const savings = savingsOf(expected);
  const { failedAttempts } = expected.total;
  printLines(
    [
      savings
        ? `On the same tasks, this ${savings}, with ${counted(failedAttempts, 'failed attempt')}.`
        : 'The saving is unknown.',
      format === 'slurm'
        ? 'Slurm does not retry with more, so a job that outgrows these amounts fails.'
        : 'It replaces your error strategy, so that a lowered task that fails is retried with more.',
      ...notes,
    ],
    process.stderr,
  );
  return 0;
}
