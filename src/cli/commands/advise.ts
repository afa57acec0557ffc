import { advise as adviseOn } from '../../analysis/advise/advise.ts';
import { allotConfig, nextflowConfig, pluginOf } from '../../analysis/advise/configs.ts';
import { replay } from '../../analysis/replay/replay.ts';
import { loadTraces } from '../../load/traces.ts';
import { counted } from '../../lib/counted.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { savingsOf } from '../../analysis/replay/words.ts';

interface AdviseFlags {
  format: 'nextflow' | 'allot';
  json?: boolean;
}

export default async function advise(paths: string[], flags: AdviseFlags): Promise<number> {
  const trace = await loadTraces(paths, printWarning);
  const processes = adviseOn(trace.tasks);
  const { policies, notes } = await replay(trace, {
    policies: [{ name: 'advice', plugins: [pluginOf(processes)] }],
  });
  const expected = policies[0]!;

  if (flags.json) printJson({ processes, saving: expected.saving, notes });
  else process.stdout.write((flags.format === 'allot' ? allotConfig : nextflowConfig)(processes));
  const savings = savingsOf(expected);
  const { failedAttempts } = expected.total;
  printLines(
    [
      savings
        ? `On the same tasks, this ${savings}, with ${counted(failedAttempts, 'failed attempt')}.`
        : 'The saving is unknown.',
      'It replaces your error strategy, so that what runs out of memory or time is retried.',
      ...notes,
    ],
    process.stderr,
  );
  return 0;
}
