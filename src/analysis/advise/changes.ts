// The few changes to one person's jobs that would help most.
import type { RecordedAttempt } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { runtimeOf, sawOnlyShell, USE_OF } from '../../model/measurements.ts';
import { formatDuration, formatSize, GB, HOUR } from '../../model/units.ts';
import type { Jobs } from '../people.ts';
import { type Account, accountsOf, costOf, USUAL_PRICES } from '../replay/account.ts';
import { figure, UNITS } from '../replay/words.ts';
import { describeShortage, rerunFlags } from './arrays.ts';
import { AMOUNTS, largest, LIMITED, type Limited } from './findings.ts';
import { describeGpuUse, gpuUseOf } from './gpus.ts';
import { sbatchFlag } from './sbatch.ts';
import { longestOn, roundSize, roundTime } from './sizing.ts';
import { adviseJobs, idledToLimit, type JobAdvice, WORTH_LOWERING } from './slurm.ts';

export interface Change {
  readonly process: string;
  /** Asking for less cures what was unused. Asking for more, or mending an error, cures what was lost. */
  readonly kind: 'less' | 'more' | 'error';
  readonly field?: 'cpus' | 'memory' | 'time' | 'gpus';
  /** The job id of the array, if it is for some of an array's elements. */
  readonly array?: string;
  /** What to do, such as `Ask for 13 GB of memory instead of 64 GB`. */
  readonly action: string;
  /** The evidence and the gain, in whole sentences. */
  readonly why: string;
  /** What to put in the job's script or on the command line, where that can be said. */
  readonly line?: string;
  /** What it would have saved, at `USUAL_PRICES`. It is only for ranking. */
  readonly worth: number;
}

const MOST_CHANGES = 3;
/** Advice is worked out for only so many of a person's names: those with the most at stake. */
const MOST_NAMES = 12;
/** A limit that is never reached holds nothing, and only delays a start. This weighs it against idle cpus. */
const WEIGHT_OF_LIMIT = 0.1;
/** A change is left out if it is worth less than this share of all that the person reserved. */
const LEAST_SHARE = 0.005;

const cpusText = (cpus: number): string => counted(+cpus.toFixed(1), 'cpu');

// prettier-ignore
const WORDS = {
  cpus: {
    format: cpusText, request: cpusText, measure: 'cpu', per: 1,
    use: 'mean use',
  },
  memory: {
    format: formatSize, request: (bytes: number) => `${formatSize(bytes)} of memory`, measure: 'memory', per: GB,
    use: 'peak',
  },
  time: {
    format: formatDuration, request: (time: number) => `a time limit of ${formatDuration(time)}`,
    use: 'runtime',
  },
} as const;

/** At most three, best first. `jobs` are those of one user. */
export function changesFor({ tasks, running }: Jobs, accounts = accountsOf(tasks)): Change[] {
  const atStake = (account: Account): number =>
    costOf(USUAL_PRICES, (one) => account[one].wasted) + WEIGHT_OF_LIMIT * priceOf(account);
  const names = accounts.processes
    .toSorted((a, b) => atStake(b) - atStake(a))
    .slice(0, MOST_NAMES)
    .map(({ process }) => process);
  const byName = groupBy(tasks, ([first]) => first!.process);
  const chosen = names.flatMap((name) => byName.get(name)!);
  return adviseJobs({ tasks: chosen, running })
    .flatMap((advice) => {
      const runs = byName.get(advice.process)!.flat();
      return [
        ...AMOUNTS.map((field) => lessOf(field, advice, runs)),
        ...(['memory', 'time'] as const).map((field) => moreOf(field, advice, runs, running)),
        fewerGpus(advice, runs),
        mendError(advice, runs),
        endIdle(advice, runs),
        endShell(advice, runs),
      ];
    })
    .filter((change) => change !== undefined)
    .filter(({ kind, worth }) => kind === 'more' || worth > LEAST_SHARE * priceOf(accounts.total))
    .sort((a, b) => b.worth - a.worth)
    .slice(0, MOST_CHANGES)
    .map((change) =>
      change.line && isNextflows(change.process)
        ? {
            ...change,
            line: undefined,
            why: `${change.why} Nextflow submits these jobs, so set it in the pipeline's config.`,
          }
        : change,
    );
}

/** Nextflow writes such a job's script, so its user has no place for an `#SBATCH` line. */
function isNextflows(process: string): boolean {
  return process.startsWith('nf-');
}

function lessOf(
  field: keyof typeof WORDS,
  { process, withoutRetries }: JobAdvice,
  runs: readonly RecordedAttempt[],
): Change | undefined {
  // The latest job shows what the script asks for now.
  const [amount, old] = [withoutRetries[field], runs.at(-1)![field]];
  if (!amount || !old || amount > WORTH_LOWERING * old) return undefined;
  const { request, format, use } = WORDS[field];
  const change = {
    process,
    kind: 'less' as const,
    field,
    action: `Ask for ${request(amount)} instead of ${format(old)}`,
    line: `#SBATCH ${sbatchFlag(field, amount)}`,
  };
  const why = `In ${counted(runs.length, 'job')}, the ${use} was at most ${format(largest(runs, USE_OF[field]) ?? 0)}.`;
  if (field === 'time') {
    const worth = WEIGHT_OF_LIMIT * (1 - amount / old) * priceOfRuns(runs);
    return {
      ...change,
      worth,
      why: `${why} A job with a short limit can start sooner, in a gap between others.`,
    };
  }
  const { measure, per } = WORDS[field];
  const saved =
    runs.reduce((sum, run) => sum + ((run[field] ?? amount) - amount) * hoursOf(run), 0) / per;
  const gain = `This would have freed ${figure(saved)} ${UNITS[measure]}.`;
  // Under `--mem-per-cpu`, fewer cpus would take memory away too. And `sbatch` refuses it beside `--mem`.
  const memory = withoutRetries.memory ?? largest(runs, (run) => run.memory);
  const instead =
    memory && !isNextflows(process)
      ? ` Put ${sbatchFlag('memory', memory)} in place of any --mem-per-cpu.`
      : '';
  const { time = 0 } = withoutRetries;
  const longer =
    field === 'cpus' &&
    runs.some((run) => longestOn([run], amount)! > (runs.at(-1)!.time ?? Infinity)) &&
    time
      ? ` A job may run longer on fewer cpus, so also ask for ${WORDS.time.request(time)}.`
      : '';
  return {
    ...change,
    why: `${why} ${gain}${longer}${instead}`,
    worth: saved * USUAL_PRICES[measure]!,
  };
}

function moreOf(
  field: Limited,
  advice: JobAdvice,
  runs: readonly RecordedAttempt[],
  running: readonly RecordedAttempt[],
): Change | undefined {
  const { process, before, withoutRetries } = advice;
  const short = runs.filter((run) => run.cause === LIMITED[field].cause && !idledToLimit(run));
  const had = largest(short, (run) => run[field]);
  // The latest job shows whether the script has been mended since.
  const latest = runs.at(-1)!;
  if (!had || (latest.status === 'COMPLETED' && latest[field]! > had && !latest.arrayJobId))
    return undefined;
  const { request, format } = WORDS[field];
  const change = { process, kind: 'more' as const, field };
  // Work that was saved at the limit is not lost, so a timeout weighs less than sure waste.
  const worth = priceOfRuns(short) * (field === 'time' ? WEIGHT_OF_LIMIT : 1);
  const unless = field === 'time' ? ' If they save their work and go on, change nothing.' : '';

  const array = advice.arrays.findLast((one) => one.field === field);
  if (array && short.at(-1)!.arrayJobId === array.array) {
    const told = describeShortage(array).replace(/^e/, 'E');
    const action = `Give ${request(array.needs)} to the elements that ran out`;
    return {
      ...change,
      array: array.array,
      action,
      why: `${told}.${unless}`,
      line: `sbatch ${rerunFlags(array)}`,
      worth,
    };
  }
  const advised = withoutRetries[field] ?? 0;
  const soFar = largest(running, (run) => (run.process === process ? USE_OF[field](run) : 0)) ?? 0;
  const isForAll = advised > Math.max(had, before[field] ?? 0);
  const amount = isForAll
    ? advised
    : (field === 'memory' ? roundSize : roundTime)(1.5 * Math.max(had, soFar));
  const last = short.at(-1)!.nativeId;
  return {
    ...change,
    action: `Ask for ${request(amount)} instead of ${format(had)}${isForAll ? '' : ', for the jobs that ran out'}`,
    why: `${short.length} of ${counted(runs.length, 'job')} ran out of ${field}${last ? `, most recently ${last}` : ''}.${unless}`,
    line: `${isForAll ? '#SBATCH' : 'sbatch'} ${sbatchFlag(field, amount)}`,
    worth,
  };
}

function fewerGpus({ process }: JobAdvice, runs: readonly RecordedAttempt[]): Change | undefined {
  const measured = runs.filter(({ busyGpus }) => busyGpus !== undefined);
  const idle = measured.filter(({ busyGpus, accelerator }) => busyGpus! <= accelerator! / 2);
  const use = gpuUseOf(idle);
  if (!use) return undefined;
  const unused = idle.reduce(
    (sum, run) => sum + (run.accelerator! - run.busyGpus!) * hoursOf(run),
    0,
  );
  const seen =
    use.busy === 0
      ? 'no GPU was ever seen busy'
      : `the GPUs were half idle or more: ${describeGpuUse(use)}`;
  const fewer = use.held > 1 ? 'Try fewer GPUs' : 'Try a smaller GPU, or a share of one';
  return {
    process,
    kind: 'less',
    field: 'gpus',
    action: use.busy === 0 ? 'Ask for no GPU, or find out why the program uses none' : fewer,
    why: `In ${counted(idle.length, 'job')}, ${seen}. At least ${figure(unused)} ${UNITS.gpu} were never used.`,
    worth: unused * USUAL_PRICES.gpu!,
  };
}

function mendError({ process }: JobAdvice, runs: readonly RecordedAttempt[]): Change | undefined {
  const failed = runs.filter(({ cause }) => cause === 'error');
  const last = failed.at(-1);
  if (!last) return undefined;
  const time = formatDuration(failed.reduce((sum, run) => sum + runtimeOf(run), 0));
  const exit = last.exit ? `, with exit ${last.exit}` : '';
  return {
    process,
    kind: 'error',
    action: 'Find out why jobs fail, on a short trial',
    why: `${failed.length} of ${counted(runs.length, 'job')} failed, after ${time} in all. The latest was ${last.nativeId ?? last.name}${exit}.`,
    worth: priceOfRuns(failed),
  };
}

/** More time would not help these. */
function endIdle({ process }: JobAdvice, runs: readonly RecordedAttempt[]): Change | undefined {
  const idle = runs.filter((run) => idledToLimit(run) && !sawOnlyShell(run));
  if (idle.length === 0) return undefined;
  return {
    process,
    kind: 'error',
    action: 'End a session when you are done, or find out why the program hangs',
    why: `${idle.length} of ${counted(runs.length, 'job')} reached the time limit with almost no use of a cpu.`,
    worth: priceOfRuns(idle),
  };
}

function endShell({ process }: JobAdvice, runs: readonly RecordedAttempt[]): Change | undefined {
  const shells = runs.filter((run) => sawOnlyShell(run) && !run.busyGpus);
  if (shells.length === 0) return undefined;
  return {
    process,
    kind: 'error',
    action: 'End a session when you are done, or start its work where Slurm can measure it',
    why: `In ${shells.length} of ${counted(runs.length, 'job')}, Slurm saw only a waiting shell. It may not see what ssh or Docker starts.`,
    worth: priceOfRuns(shells),
  };
}

function hoursOf(run: RecordedAttempt): number {
  return (runtimeOf(run) / HOUR) * (run.nodeCount ?? 1);
}

function priceOf(account: Account): number {
  return costOf(USUAL_PRICES, (measure) => account[measure].reserved);
}

/** Of all that they reserved. */
export function priceOfRuns(runs: readonly RecordedAttempt[]): number {
  return runs.reduce((sum, run) => {
    const held = { cpu: run.cpus, memory: (run.memory ?? 0) / GB, gpu: run.accelerator };
    return sum + hoursOf(run) * costOf(USUAL_PRICES, (measure) => held[measure]);
  }, 0);
}
