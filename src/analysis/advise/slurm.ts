// Advice as `#SBATCH` lines. Slurm retries nothing with more, so one request must fit every job.
import type { RecordedAttempt, RecordedTask, Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { defined } from '../../lib/plain.ts';
import { AT_REQUEST, busyCpusOf, peakOf, sawOnlyShell, USE_OF } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import type { Plugin } from '../../plugin/define.ts';
import { toldApart } from '../people.ts';
import { declarations } from '../replay/job.ts';
import { replay } from '../replay/replay.ts';
import { type Advice, advise } from './advise.ts';
import { type ArrayShortage, arrayShortages, describeShortage } from './arrays.ts';
import { comment } from './comments.ts';
import { AMOUNTS, type Amounts, largest, RARE, wasRaised } from './findings.ts';
import { describeGpuUse, gpuUseOf } from './gpus.ts';
import { type ReplayedAdvice, testRunWarning } from './replayed.ts';
import { sbatchFlag } from './sbatch.ts';
import { longestOn, roundSize, roundTime, type Sizing } from './sizing.ts';

const HEAD = `# Written by allot advise. Put a block in its job's script, in place of the lines for those amounts.
# --mem is for each node, and replaces --mem-per-cpu. --cpus-per-task is for a job of one task.
# In a name, # stands for any number.`;

/** How each amount is rounded for a request, and put in words. */
const WRITTEN = {
  cpus: { round: Math.round, format: (cpus: number) => `${+cpus.toFixed(1)}` },
  memory: { round: roundSize, format: formatSize },
  time: { round: roundTime, format: formatDuration },
};
/** Above the use of a job that ended early, and might have gone on to use more. */
const HEADROOM = 1.25;
/** A request is worth changing only if it would fall to this share, or lower. */
export const WORTH_LOWERING = 0.8;
/** A job that keeps fewer cpus than this busy, and no GPU, is doing nothing. */
const IDLE_CPUS = 0.05;

/** The advice for one user's jobs of one name. `withoutRetries` is what its lines ask for. */
export interface JobAdvice extends Advice {
  readonly user?: string;
  /** Elements of arrays that ran out of memory or time. */
  readonly arrays: readonly ArrayShortage[];
}

/** For jobs whose processes tell their users apart. */
export function adviseJobs({ tasks, running }: Pick<Trace, 'tasks' | 'running'>): JobAdvice[] {
  const tasksBy = groupBy(tasks, ([first]) => first!.process);
  return advise(tasks, undefined, { areJobs: true, running }).map((advice) =>
    forJobs(advice, tasksBy.get(advice.process)!),
  );
}

/** The saving is that of a replay with each process's lines. Those that save the most memory come first. */
export async function slurmAdvice(given: Trace): Promise<ReplayedAdvice> {
  const trace = toldApart(given);
  const processes = adviseJobs(trace);
  const requests = new Map(processes.map((one) => [one.process, one.withoutRetries]));
  const plugin: Plugin = {
    name: 'advice',
    setup: () => ({ beforeSubmit: ({ task }) => ({ resources: requests.get(task.name) }) }),
  };
  const { policies, notes } = await replay(trace, {
    policies: [{ name: 'advice', plugins: [plugin] }],
  });
  const expected = policies[0]!;
  const saved = new Map(expected.processes.map((one) => [one.process, one.saving.memory?.saved]));
  processes.sort((a, b) => (saved.get(b.process) ?? 0) - (saved.get(a.process) ?? 0));
  // A cluster's small jobs are its real ones.
  const warning = trace.source.areJobs ? undefined : testRunWarning(trace.tasks);
  return { processes, expected, warnings: warning ? [warning] : [], notes };
}

function forJobs(advice: Advice, jobs: readonly RecordedTask[]): JobAdvice {
  const runs = jobs.flat();
  const completed = runs.filter(({ status }) => status === 'COMPLETED');
  const requests = jobs.map(declarations(jobs));
  const [cpus, memory, time] = AMOUNTS.map((field) =>
    forEveryJob(field, advice.withoutRetries[field], jobs, requests),
  ) as [Adjusted, Adjusted, Adjusted];
  const mayTimeOut = (run: TraceRecord): boolean =>
    cpus.amount! < (run.cpus ?? 0) && longestOn([run], cpus.amount)! > (run.time ?? Infinity);
  const { before } = advice;
  const isSmallCut = cpus.amount! > WORTH_LOWERING * (before.cpus ?? 0);
  // The cpus of a node are shared among its ranks in a way that only the script knows.
  const keepsCpus = runs.some(({ nodeCount, ranks }) => nodeCount ?? ranks)
    ? 'a job had several tasks or nodes'
    : (!time.amount || isSmallCut) &&
      completed.some(mayTimeOut) &&
      'on fewer, a job might pass its time limit';
  const timedOut = runs.filter(({ cause }) => cause === 'timeout');
  const atLimit = timedOut.filter((run) => !idledToLimit(run)).length;
  // A longer limit may be more than the partition allows, so it takes a job that needs it.
  const keepsTime =
    time.amount! > (before.time ?? Infinity) &&
    atLimit === 0 &&
    (keepsCpus || !completed.some(mayTimeOut));
  const whyKept =
    timedOut.length > 0 ? 'the jobs that reached it were idle' : 'no job ran out of it';
  const adjusted = {
    cpus: keepsCpus ? { why: `left as it is, since ${keepsCpus}` } : cpus,
    memory,
    time: keepsTime ? { why: `left as it is, since ${whyKept}` } : time,
  };

  const gpus = gpuUseOf(runs);
  const arrays = arrayShortages(jobs);
  const atRequest = completed.some(
    (run) => (peakOf(run) ?? 0) >= AT_REQUEST * (run.memory ?? Infinity),
  );
  return {
    ...advice,
    user: runs[0]!.user,
    arrays,
    withoutRetries: defined({
      cpus: adjusted.cpus.amount,
      memory: memory.amount,
      time: adjusted.time.amount,
    }),
    evidence: [
      ...advice.evidence.map((line) => {
        const field = AMOUNTS.find((one) => line.startsWith(`${one}: `));
        const why = field && advice.withoutRetries[field] && adjusted[field].why;
        return why ? `${line.split('; ')[0]}; ${why}` : line;
      }),
      atRequest && 'a peak is at its request, which may be the page cache, so less might do',
      atLimit > RARE * jobs.length &&
        `${counted(atLimit, 'job')} reached the time limit; keep that limit if they save their work and go on`,
      gpus && `GPUs: ${describeGpuUse(gpus)}`,
      ...arrays.map(describeShortage),
    ].filter((line) => typeof line === 'string'),
  };
}

export function idledToLimit(run: RecordedAttempt): boolean {
  const isIdle = sawOnlyShell(run) || (busyCpusOf(run) ?? Infinity) < IDLE_CPUS;
  return run.cause === 'timeout' && !run.busyGpus && isIdle;
}

/** An amount, left out if each job keeps its own. It says why where that is not the usual advice. */
type Adjusted = Partial<Pick<Sizing, 'amount' | 'why'>>;

/** One line serves every job of a name: also those that were cut short, and those that ask for little. */
function forEveryJob(
  field: keyof Amounts,
  advised: number | undefined,
  jobs: readonly RecordedTask[],
  requests: readonly Amounts[],
): Adjusted {
  if (advised === undefined) return {};
  const [useOf, { round, format }] = [USE_OF[field], WRITTEN[field]];
  const cutShort = jobs.flat().filter(({ status }) => status !== 'COMPLETED');
  const needOf = (run: TraceRecord): number =>
    Math.min(round(HEADROOM * (useOf(run) ?? 0)), Math.ceil(run[field] ?? Infinity));
  const amount = Math.max(advised, largest(cutShort, needOf) ?? 0);

  const asked = Float64Array.from(requests, (request) => request[field] ?? 0)
    .filter(Boolean)
    .sort();
  const [least = 0, most = 0] = [asked[0], asked.at(-1)];
  const isFarBelow = (request: number): boolean => 2 * request <= Math.min(amount, most);
  if (
    asked.filter(isFarBelow).length > RARE * asked.length &&
    !wasRaised(field, { tasks: jobs, requests })
  )
    return { why: `left as it is, since these jobs ask for ${format(least)} to ${format(most)}` };
  if (amount === advised) return { amount };
  return { amount, why: `a job that did not complete used ${format(largest(cutShort, useOf)!)}` };
}

export function slurmLines(all: readonly Advice[]): string {
  const blocks = all.map(({ process, evidence, withoutRetries }) => {
    const lines = AMOUNTS.flatMap((field) =>
      withoutRetries[field] ? `#SBATCH ${sbatchFlag(field, withoutRetries[field])}` : [],
    );
    const title = `${lines.length > 0 ? '' : 'No advice for '}${JSON.stringify(process)}`;
    const comments = [title, ...evidence.map((line) => `  ${line}`)];
    return [...comments.map((line) => comment('#', line)), ...lines].join('\n');
  });
  return `${[HEAD, ...blocks].join('\n\n')}\n`;
}
