// The first request of a process, for each resource.
import { isFraction } from '../../model/count.ts';
import { counted } from '../../lib/counted.ts';
import {
  busyCpusOf,
  measurementOf,
  MOST_BUSY_IF_SERIAL,
  peakOf,
  runtimeOf,
  slowdownOn,
} from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import { formatDuration, formatSize, GB, MB, MINUTE } from '../../model/units.ts';
import {
  type Amounts,
  type Findings,
  largest,
  LIMITED,
  type Limited,
  memoryNeedOf,
  RARE,
  wasRaised,
} from './findings.ts';

/** Scripts round a request down to whole GB for a heap, so less than that would give them none. */
const LEAST = { memory: GB, time: 30 * MINUTE };
/** A JVM is commonly given this share of the request as its heap. */
const NEAR_REQUEST = 0.8;
const MOST_CPUS = 64;
const MOST_CANDIDATES = 16;
const VARIED = 'left as it is, since one amount would take more than the varied requests';

export interface Sizing {
  /** Left out where the pipeline's own request should stay. */
  readonly amount?: number;
  /** What the last retry must get at least. */
  readonly reach?: number;
  readonly why: string;
}

export function cpusFor(
  { tasks, requests, showsUse, declared, held }: Findings,
  areJobs: boolean,
): Sizing {
  const measured = tasks.flat().filter(showsUse);
  const asked = declared.cpus;
  const busy = largest(measured, busyCpusOf);
  if (busy === undefined) return { why: 'not measured' };
  const why = `at most ${busy.toFixed(1)} busy${ofRequest(measured, busyCpusOf, 'cpus', asked, String)}`;
  if (!asked && busy > MOST_CPUS)
    return { why: `${why}; left as it is, since few nodes have so many` };
  // With no request to stay under, headroom could ask for more than any node has.
  const enough = Math.max(1, Math.round(asked ? 1.2 * busy : busy));
  // A pipeline's tool is told its cpus, so what it does in parallel takes longer on fewer.
  if (!areJobs && enough < (asked ?? 0) && busy > MOST_BUSY_IF_SERIAL)
    return { why: `${why}; left as it is, since fewer would only take longer` };
  const amount = held.includes('cpus') ? asked : Math.min(enough, asked ?? Infinity);
  // Neither Nextflow nor Slurm can be told of a share.
  if (isFraction(amount)) return { why: `${why}; left as it is` };
  const added = tasks.reduce(
    (sum, task, i) =>
      sum + ((amount ?? 0) - (requests[i]!.cpus ?? amount ?? 0)) * runtimeOf(task.at(-1)!),
    0,
  );
  // A task may have needed what its retry got, which only a list of amounts can promise.
  return added > 0 && !wasRaised('cpus', { tasks, requests })
    ? { why: `${why}; ${VARIED}` }
    : { amount, why };
}

export function memoryFor(findings: Findings): Sizing {
  const { tasks, requests, declared } = findings;
  const sizing = oneMemoryFor(findings);
  if (requests.every(({ memory }) => !memory || memory === declared.memory)) return sizing;

  const measured = tasks.flatMap((task, i) => {
    const last = task.at(-1)!;
    const peak = last.status === 'COMPLETED' && peakOf(last);
    return peak ? { peak, runtime: runtimeOf(last), asked: requests[i]!.memory ?? Infinity } : [];
  });
  const costOf = (reserved: (task: (typeof measured)[number]) => number): number =>
    measured.reduce((sum, task) => sum + reserved(task) * task.runtime, 0);
  const { amount = 0, why } = sizing;
  if (costOf(() => amount) <= costOf(({ asked }) => asked)) return sizing;
  if (measured.every(({ peak, asked }) => peak <= asked)) return { why: `${why}; ${VARIED}` };

  // Some task needs a retry with more, which only a list of amounts can promise.
  const firsts = measured.map(({ asked }) => Math.max(asked, LEAST.memory)).sort((a, b) => a - b);
  const step = Math.ceil(firsts.length / MOST_CANDIDATES);
  const costs = [amount, ...firsts.filter((first, i) => i % step === 0 && first < amount)].map(
    (first) => ({ first, cost: costOf(({ peak }) => first + (peak > first ? amount : 0)) }),
  );
  const { first } = costs.reduce((best, one) => (one.cost < best.cost ? one : best));
  return { ...sizing, amount: first, why: `${why}; the cheapest start for the varied requests` };
}

function oneMemoryFor(findings: Findings): Sizing {
  const { tasks, showsUse, declared, held } = findings;
  const measured = tasks.flat().filter(showsUse);
  const asked = declared.memory;
  const needs = tasks.flatMap((task) => memoryNeedOf(task, findings) ?? []).sort((a, b) => a - b);
  const count = needs.length;
  const most = needs.at(-1) ?? 0;
  const middle = needs[(count - 1) >> 1] ?? 0;
  const peak = largest(measured, peakOf) ?? 0;
  const range = count > 1 ? `median ${formatSize(middle)}, largest ` : '';
  const of = ofRequest(measured, peakOf, 'memory', asked, formatSize);
  const why = count
    ? `${counted(count, 'peak')}, ${range}${formatSize(peak)}${of}`
    : 'not measured';
  // The room is larger where there are few peaks, or they lie far apart.
  const enough = count && most * (1.1 + 0.4 / count) + (most - middle) / Math.sqrt(count);
  if (held.includes('memory')) return afterShortage(findings, 'memory', enough, why);
  if (count === 0) return { why };

  const amount = roundSize(Math.max(enough, LEAST.memory));
  if (!asked || most > asked) return { amount, why };
  const mayFill = (record: TraceRecord): boolean =>
    (peakOf(record) ?? 0) >= NEAR_REQUEST * (record.memory || Infinity);
  if (measured.some(mayFill))
    return { amount: asked, why: `${why}; not lowered, since a tool may fill what it is given` };
  return { amount: Math.min(amount, asked), why };
}

/** `limit` is the pipeline's own, or the most that it may be. */
export function timeFor(findings: Findings, cpus?: number, limit?: number): Sizing {
  const asked = findings.declared.time;
  const completed = findings.completed.filter((one) => one.realtime === 0 || heldFor(one) > 0);
  const longest = largest(completed, heldFor);
  const of = ofRequest(completed, heldFor, 'time', asked, formatDuration);
  const stopped = longest ?? largest(findings.tasks.flat().filter(findings.showsUse), runtimeOf);
  const unfinished = stopped
    ? `stopped at the limit, after ${formatDuration(stopped)}`
    : 'not measured';
  const why = longest === undefined ? unfinished : `longest ${formatDuration(longest)}${of}`;
  const slowed = longestOn(completed, cpus);
  const enough = slowed === undefined ? 0 : slowed * (1.5 + 1 / completed.length);
  if (findings.held.includes('time')) return afterShortage(findings, 'time', enough, why);
  if (slowed === undefined) return { why };
  if (!limit) return { why: `${why}; left as it is, since there may be no limit` };

  const amount = roundTime(Math.max(enough, LEAST.time));
  return { amount: slowed <= NEAR_REQUEST * limit ? Math.min(amount, limit) : amount, why };
}

/**
 * Nobody knows how long a job that still runs will take. So where a time limit would leave one of them
 * little room, a lowered limit is withdrawn, and a raised one is raised further.
 */
export function besideRunning(
  sizing: Sizing,
  running: readonly TraceRecord[],
  asked = Infinity,
): Sizing {
  const { amount, why } = sizing;
  if (amount === undefined) return sizing;
  const cut = running.filter(
    (job) => runtimeOf(job) > (amount < (job.time ?? Infinity) ? NEAR_REQUEST * amount : amount),
  );
  const longest = largest(cut, runtimeOf);
  if (longest === undefined) return sizing;
  const since = `since a job is still running after ${formatDuration(longest)}`;
  if (amount <= asked) return { why: `${why}; left as it is, ${since}` };
  return { ...sizing, amount: roundTime(1.5 * longest), why: `${why}; raised further, ${since}` };
}

/** The most that any of these attempts could take on so many cpus. */
export function longestOn(completed: readonly TraceRecord[], cpus?: number): number | undefined {
  return largest(completed, (record) => {
    const use = measurementOf(record);
    return heldFor(record) + (cpus ? use.runtime * (slowdownOn(cpus, use).most - 1) : 0);
  });
}

/** Keeps the request if few tasks needed more of this, and else raises it. It is never lowered. */
function afterShortage(findings: Findings, field: Limited, enough: number, why: string): Sizing {
  const { tasks, completed, declared, given, short } = findings;
  const asked = declared[field];
  if (!asked) return { why: `${why}; left as it is, since the trace has no request` };
  const { cause, useOf } = LIMITED[field];
  const over = [...short].filter((task) =>
    task.some((one) => one.cause === cause || (useOf(one) ?? 0) > asked),
  );
  // Of a task that never fitted, all that is known is that it needs more than it had.
  const unmet = largest(over, (task) => (task.at(-1)!.cause === cause ? task.at(-1)![field] : 0));
  const tooLittle = over.length > 0 ? asked : 0;
  const round = field === 'memory' ? roundSize : roundTime;
  const reach = round(Math.max(enough, 1.5 * (unmet ?? 0), 1.25 * tooLittle));
  if (over.length <= RARE * tasks.length) return { amount: asked, reach, why };
  // A request that every task fitted is enough, even if one filled it.
  const cure = given[field]!;
  const isCure = !unmet && cure > asked && (largest(completed, useOf) ?? 0) <= cure;
  return { amount: isCure ? Math.min(reach, cure) : reach, reach, why };
}

/** ` of 4 GB`: the request of the attempt that used most, which may be a retry's. */
function ofRequest(
  completed: readonly TraceRecord[],
  useOf: (record: TraceRecord) => number | undefined,
  field: keyof Amounts,
  asked: number | undefined,
  format: (amount: number) => string,
): string {
  const most = largest(completed, useOf);
  const had = completed.find((record) => useOf(record) === most)?.[field];
  if (!had) return '';
  return ` of ${format(had)}${had > (asked ?? had) ? ' on a retry that had more' : ''}`;
}

/** With no `start`, the time of staging cannot be told from the wait, so a limit must allow for both. */
function heldFor(record: TraceRecord): number {
  return Math.max(measurementOf(record).held, record.start === undefined ? record.duration : 0);
}

export function roundSize(bytes: number): number {
  const step = bytes > 8 * GB ? GB : 256 * MB;
  return Math.ceil(bytes / step) * step;
}

export function roundTime(time: number): number {
  const step = (time > 120 * MINUTE ? 60 : 15) * MINUTE;
  return Math.ceil(time / step) * step;
}
