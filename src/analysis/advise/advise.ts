// Requests for each process, from what its tasks used.
import type { RecordedAttempt, RecordedTask } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { defined } from '../../lib/plain.ts';
import { isImpossible, peakOf, runtimeOf } from '../../model/measurements.ts';
import { MB, MINUTE } from '../../model/units.ts';
import { patternFor } from '../../plugin/selectors.ts';
import { declarations } from '../replay/job.ts';
import {
  AMOUNTS,
  type Amounts,
  type Findings,
  findingsOn,
  largest,
  largestOf,
} from './findings.ts';
import type { Configured, Pipeline } from './pipeline.ts';
import { ladderOf, pipelineAmounts, type Retries, retriesFor } from './retries.ts';
import {
  besideRunning,
  cpusFor,
  longestOn,
  memoryFor,
  roundSize,
  roundTime,
  timeFor,
} from './sizing.ts';

/** An amount that is left out stays as the pipeline has it. */
export interface Advice {
  readonly process: string;
  /** The pattern of its `withName` block. */
  readonly selector: string;
  /** The largest first request of the recorded run, as far as it is known. */
  readonly before: Amounts;
  /** Of the first attempt. */
  readonly cpus?: number;
  /** Of each retry, where that is more. */
  readonly cpusOnRetry?: readonly number[];
  /** The first request, then that of each retry. The last is the cap. */
  readonly memory?: readonly number[];
  readonly time?: readonly number[];
  /** One request that every completed task would have fitted, for where nothing retries. */
  readonly withoutRetries: Amounts;
  readonly retries: Retries;
  /** What follows a failure that is not retried: `ignore` where the pipeline does so. */
  readonly otherwise: 'finish' | 'ignore';
  /** The exits that are ignored, if not all are. */
  readonly ignoredExits?: readonly number[];
  readonly evidence: readonly string[];
}

/** What the advice on one process needs to know of the whole run. */
interface RunFacts {
  /** The most memory that some machine evidently has. */
  readonly mostMemory: number;
  readonly lastSubmit: number;
  readonly areJobs: boolean;
  /** By process. */
  readonly running: ReadonlyMap<string, readonly RecordedAttempt[]>;
}

/** `areJobs` is for advice to a scheduler's jobs, which leaves alone what follows a failure. */
export function advise(
  tasks: readonly RecordedTask[],
  pipeline?: Pipeline,
  {
    areJobs = false,
    running = [],
  }: { areJobs?: boolean; running?: readonly RecordedAttempt[] } = {},
): Advice[] {
  const declaredBy = declarations(tasks);
  const run: RunFacts = {
    mostMemory: largest(tasks, (task) => largest(task, (one) => one.memory ?? peakOf(one))) ?? 0,
    lastSubmit: largest(tasks, ([first]) => first!.submit) ?? 0,
    areJobs,
    running: groupBy(running, ({ process }) => process),
  };
  const all = Array.from(
    groupBy(tasks, ([first]) => first!.process),
    ([process, own]) =>
      adviceOn(process, findingsOn(own, own.map(declaredBy), areJobs), run, pipeline?.get(process)),
  );

  // The selector of `ALIGN` also matches `WF:ALIGN`, whose own block must then override all of it.
  const qualified = all.filter(({ process }) => process.includes(':'));
  const byLastPart = groupBy(qualified, ({ process }) => process.split(':').at(-1)!);
  return all.map((advice) => {
    const exposed = byLastPart
      .get(advice.process)
      ?.find((other) => AMOUNTS.some((field) => advice[field] && !other[field]));
    if (!exposed) return advice;
    const why = `a selector of this name would also match ${JSON.stringify(exposed.process)}`;
    return withdrawn(advice, why);
  });
}

export function hasAmounts(advice: Advice): boolean {
  return AMOUNTS.some((field) => advice[field]);
}

/** The advice with no amounts, so that the process stays as the pipeline has it. */
export function withdrawn(advice: Advice, why: string): Advice {
  const { cpus, cpusOnRetry, memory, time, ...rest } = advice;
  return { ...rest, withoutRetries: {}, evidence: [why] };
}

/** The advised amounts of each attempt, first to last. Any later attempt gets the last. */
export function requestsOf({ cpus, cpusOnRetry = [], memory = [], time = [] }: Advice): Amounts[] {
  const cpuRungs = cpus ? [cpus, ...cpusOnRetry] : [];
  const length = Math.max(cpuRungs.length, memory.length, time.length);
  return Array.from({ length }, (_, i) => {
    const at = (rungs: readonly number[]): number | undefined => rungs[i] ?? rungs.at(-1);
    return defined({ cpus: at(cpuRungs), memory: at(memory), time: at(time) });
  });
}

function adviceOn(
  process: string,
  findings: Findings,
  run: RunFacts,
  configured?: Configured,
): Advice {
  const { tasks, completed, declared, short, held } = findings;
  const kept = held.length < AMOUNTS.length ? `${held.join(' or ')} is not` : 'nothing is';
  const [oldCpus, oldMemory, oldTime] = AMOUNTS.map((field) =>
    pipelineAmounts(field, findings, configured),
  ) as [number[], number[], number[]];
  const sized = { cpus: cpusFor(findings, run.areJobs), memory: memoryFor(findings) };
  const sizedTime = besideRunning(
    timeFor(findings, sized.cpus.amount, oldTime[0]),
    run.running.get(process) ?? [],
    declared.time,
  );

  const peak = largest(completed, peakOf) ?? 0;
  const longest = largest(completed, runtimeOf) ?? 0;
  /** Amounts are printed in whole units, so they are whole here too. */
  const ladder = (
    { amount, reach = 0 }: typeof sizedTime,
    old: readonly number[],
    unit: number,
    used = 0,
  ): number[] | undefined => {
    if (amount === undefined) return undefined;
    const whole = (one: number): number => Math.ceil(one / unit) * unit;
    // A request that was raised past all of the pipeline's still gets a retry with more.
    const beyond = unit > 1 && amount > Math.max(...old) ? 2 * amount : 0;
    return ladderOf(whole(amount), old.map(whole), whole(Math.max(reach, used, beyond)));
  };
  const guessed = guessedMemory(sized.memory.amount ?? 0, oldMemory, findings, run);
  const ladders = {
    cpus: ladder(sized.cpus, oldCpus, 1),
    memory: ladder(sized.memory, [...oldMemory, ...guessed], MB, peak),
    time: ladder(sizedTime, oldTime, MINUTE, longest),
  };
  const lowered = AMOUNTS.filter(
    (field) => (ladders[field]?.[0] ?? Infinity) < (declared[field] ?? Infinity),
  );
  const mayLower = lowered.length > 0;
  // The retry that gives the old request back must be one that can run. An old amount may be the
  // most that a machine or a partition allows, so it grows then only to what is known to be granted.
  const [cpus, memory, time] = AMOUNTS.map((field) => {
    const all = ladders[field];
    if (!all || !mayLower || lowered.includes(field)) return all;
    const granted = largestOf([findings.given, ...(configured?.requests ?? [])])[field] ?? 0;
    return (all[1] ?? 0) > granted ? [all[0]!, ...all] : all;
  });

  const rungs = { cpus, memory, time };
  const retries = retriesFor(
    findings,
    Math.max(Number(mayLower), memory ? guessed.length : 0),
    configured,
  );
  const climb = Math.max(...AMOUNTS.map((field) => rungs[field]?.length ?? 0)) - 1;
  const fitting = (
    all: number[] | undefined,
    need: number,
    round = roundSize,
  ): number | undefined => all && (all.find((rung) => rung >= need) ?? round(need));
  const impossible = completed.filter(isImpossible).length;
  const advice: Advice = defined({
    process,
    selector: selectorFor(process, configured),
    before: defined(declared),
    cpus: cpus?.[0],
    cpusOnRetry: cpus && cpus.length > 1 ? cpus.slice(1) : undefined,
    memory,
    time,
    withoutRetries: defined({
      cpus: cpus?.[0],
      memory: fitting(memory, peak),
      time: fitting(time, longestOn(completed, cpus?.[0]) ?? 0, roundTime),
    }),
    retries: { ...retries, most: Math.max(retries.most, climb) },
    ...endingOf(findings, configured),
    evidence: [
      [
        `${completed.length} of ${counted(tasks.length, 'task')} completed`,
        short.size > 0 && `${short.size} ran out of memory or time, so ${kept} lowered`,
        impossible > 0 && `${impossible} with cpu or memory use that is not credible, left out`,
      ]
        .filter(Boolean)
        .join('; '),
      `cpus: ${sized.cpus.why}`,
      `memory: ${sized.memory.why}`,
      `time: ${sizedTime.why}`,
    ],
  });
  return !run.areJobs && !configured && mayIgnoreUnseen(findings, run)
    ? withdrawn(
        advice,
        'a task failed and the run went on, so the pipeline may ignore its failures',
      )
    : advice;
}

/** Where the pipeline's request is unknown, retries reach at least the most that any task had. */
function guessedMemory(
  first: number,
  stated: readonly number[],
  { declared }: Findings,
  { mostMemory }: RunFacts,
): number[] {
  if (declared.memory) return [];
  if (stated.length > 0 && stated[0]! >= first) return [];
  return [2 * first, roundSize(Math.max(4 * first, mostMemory))];
}

/** A block keeps the place of the first with the same pattern, where a later one would override it. */
function selectorFor(process: string, configured?: Configured): string {
  const taken = configured?.selectors ?? [];
  let pattern = taken.length > 0 ? `(${patternFor(process)})` : patternFor(process);
  while (taken.includes(pattern)) pattern = `(${pattern})`;
  return pattern;
}

function endingOf(
  { tasks }: Findings,
  configured?: Configured,
): Pick<Advice, 'otherwise' | 'ignoredExits'> {
  const { ignoredExits = [], ignoresAll } = configured ?? {};
  const ignored = tasks.flat().filter(({ errorAction }) => errorAction === 'IGNORE');
  if (ignoresAll || ignored.some(({ exit }) => !ignoredExits.includes(exit!)))
    return { otherwise: 'ignore' };
  return ignoredExits.length > 0 ? { otherwise: 'ignore', ignoredExits } : { otherwise: 'finish' };
}

/**
 * Advice has to replace the error strategy, and a trace with no `error_action` does not tell it. It is
 * given even so to a process whose tasks need more than they ask for.
 */
function mayIgnoreUnseen({ tasks, requests, short }: Findings, { lastSubmit }: RunFacts): boolean {
  const lasts = tasks.map((task) => task.at(-1)!);
  const outgrew = lasts.some((last, i) => (peakOf(last) ?? 0) > (requests[i]!.memory ?? Infinity));
  if (outgrew || short.size > 0 || lasts.some(({ errorAction }) => errorAction)) return false;
  return lasts.some(({ cause, complete }) => cause === 'error' && complete + MINUTE < lastSubmit);
}
