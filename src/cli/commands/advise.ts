import { changesFor } from '../../analysis/advise/changes.ts';
import { type Format, FORMATS } from '../../analysis/advise/formats.ts';
import { profileWarning } from '../../analysis/advise/snakemake.ts';
import { workflowProfileIn } from '../../analysis/advise/workflow-profile.ts';
import { jobsByUser, type Owners } from '../../analysis/people.ts';
import { againstIn, savingsOf } from '../../analysis/replay/words.ts';
import type { Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { masked } from '../../model/secrets.ts';
import { nextflowOf } from '../nextflow-config.ts';
import type { PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';
import { changeLines } from '../text/jobs.ts';
import { causesIn, loadHistory } from '../trace-flags.ts';

interface AdviseFlags
  extends Pick<PolicyFlags, 'config' | 'nextflowConfig' | 'profile' | 'json'>, Owners {
  by?: 'user';
  format?: Format;
  labels?: string;
}

export default async function advise(paths: string[], flags: AdviseFlags): Promise<number> {
  const [pipeline] = await nextflowOf(flags);
  const causes = await causesIn(flags.config);
  const { trace, labels } = await loadHistory(paths, { ...flags, causes });
  if (flags.by) return adviseUsers(trace, flags);
  const { format = trace.source.adviceFormat ?? 'nextflow' } = flags;
  const workflowProfile = format === 'snakemake' ? workflowProfileIn('.') : undefined;
  const advice = await FORMATS[format].advise(trace, { pipeline, labels, workflowProfile });
  const { processes, expected } = advice;
  const warnings = advice.warnings.concat(profileWarning(workflowProfile) ?? []);
  const notes = [...trace.notes, ...advice.notes];

  if (flags.json) printJson({ processes, saving: expected.saving, warnings, notes });
  else process.stdout.write(FORMATS[format].write(masked(processes), workflowProfile));
  warnings.forEach((warning) => printWarning(warning));
  const savings = savingsOf(expected);
  const { failedAttempts } = expected.total;
  printLines(
    [
      savings
        ? `On the same tasks, this ${savings}${againstIn(trace)}, with ${counted(failedAttempts, 'failed attempt')}.`
        : 'The saving is unknown.',
      FORMATS[format].onRetries,
      ...notes,
    ],
    process.stderr,
  );
  return 0;
}

/** Those with the most to gain come first. */
function adviseUsers(trace: Trace, { json }: AdviseFlags): number {
  const users = Array.from(jobsByUser(trace), ([user, jobs]) => ({
    user,
    changes: changesFor(jobs),
  }));
  users.sort((a, b) => (b.changes[0]?.worth ?? 0) - (a.changes[0]?.worth ?? 0));
  if (json) printJson({ users, notes: trace.notes });
  else
    printLines(users.flatMap(({ user, changes }) => ['', ...changeLines(user, changes)]).slice(1));
  printLines(trace.notes, process.stderr);
  return 0;
}
