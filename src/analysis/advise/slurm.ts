// Advice as `#SBATCH` lines. Slurm retries nothing with more, so one request must fit every job.
import type { Trace } from '../../formats/trace-reader/read.ts';
import type { RecordedTask } from '../../formats/trace-reader/records.ts';
import { AT_REQUEST } from '../../formats/trace-reader/sacct/jobs.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { defined } from '../../lib/plain.ts';
import { DAY, GB, HOUR, MB, MINUTE } from '../../model/units.ts';
import type { Plugin } from '../../plugin/define.ts';
import { replay } from '../replay/replay.ts';
import { type Advice, advise } from './advise.ts';
import type { ReplayedAdvice } from './replayed.ts';

const HEAD = `# Written by allot advise. Put a block in its job's script, in place of the lines for those amounts.
# --mem is for each node, and replaces --mem-per-cpu. --cpus-per-task is for a job of one task.
# In a name, # stands for any number.`;

/** Each process's `withoutRetries` is what its lines ask for, and what the saving is replayed with. */
export async function slurmAdvice(trace: Trace): Promise<ReplayedAdvice> {
  const tasksBy = groupBy(trace.tasks, ([first]) => first!.process);
  const processes = advise(trace.tasks, undefined, { setsStrategy: false }).map((advice) =>
    forJobs(advice, tasksBy.get(advice.process)!),
  );
  const requests = new Map(processes.map((one) => [one.process, one.withoutRetries]));
  const plugin: Plugin = {
    name: 'advice',
    setup: () => ({ beforeSubmit: ({ task }) => ({ resources: requests.get(task.name) }) }),
  };
  const { policies, notes } = await replay(trace, {
    policies: [{ name: 'advice', plugins: [plugin] }],
  });
  return { processes, expected: policies[0]!, warnings: [], notes };
}

function forJobs(advice: Advice, jobs: readonly RecordedTask[]): Advice {
  const runs = jobs.flat();
  const users = new Set(runs.map(({ user }) => user)).size;
  // The cpus of a node are shared among its ranks in a way that only the script knows.
  const isParallel = runs.some(({ nodeCount, ranks }) => nodeCount ?? ranks);
  const atRequest = runs.some(
    ({ status, peakRss = 0, memory = Infinity }) =>
      status === 'COMPLETED' && peakRss >= AT_REQUEST * memory,
  );
  const { cpus, memory, time } = advice.withoutRetries;
  return {
    ...advice,
    withoutRetries: defined({ cpus: isParallel ? undefined : cpus, memory, time }),
    evidence: [
      ...advice.evidence.map((line) =>
        isParallel && line.startsWith('cpus:')
          ? 'cpus: left alone, since a job had several tasks or nodes'
          : line,
      ),
      atRequest && 'a peak is at its request, which may be the page cache, so less might do',
      users > 1 &&
        `${counted(users, 'user')} have jobs of this name, which may be different programs`,
    ].filter((line) => typeof line === 'string'),
  };
}

export function slurmLines(all: readonly Advice[]): string {
  const blocks = all.map(({ process, evidence, withoutRetries: { cpus, memory, time } }) => {
    const lines = [
      cpus && `#SBATCH --cpus-per-task=${cpus}`,
      memory &&
        `#SBATCH --mem=${memory % GB === 0 ? `${memory / GB}G` : `${Math.ceil(memory / MB)}M`}`,
      time && `#SBATCH --time=${timeText(time)}`,
    ].filter((line) => typeof line === 'string');
    // The quotes keep a line break in a name from ending the comment.
    const title = `# ${lines.length > 0 ? '' : 'No advice for '}${JSON.stringify(process)}`;
    return [title, ...evidence.map((line) => `#   ${line}`), ...lines].join('\n');
  });
  return `${[HEAD, ...blocks].join('\n\n')}\n`;
}

/** `1-02:30:00`, or `02:30:00`. Slurm counts whole minutes. */
function timeText(given: number): string {
  const time = Math.ceil(given / MINUTE) * MINUTE;
  const clock = [(time % DAY) / HOUR, (time % HOUR) / MINUTE, 0]
    .map((part) => String(Math.floor(part)).padStart(2, '0'))
    .join(':');
  return time >= DAY ? `${Math.floor(time / DAY)}-${clock}` : clock;
}
