// The first request of a process, for each resource. docs/traces.md gives the reasons for each rule.
import type { RecordedTask } from '../../formats/trace-reader/records.ts';
import { counted } from '../../lib/counted.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';
import { formatDuration, formatSize, GB, MB, MINUTE } from '../../model/units.ts';
import { busyCpusOf, runtimeOf } from '../replay/account.ts';

const LEAST = { memory: 512 * MB, time: 30 * MINUTE };
/** A JVM is commonly given this share of the request as its heap. */
const NEAR_REQUEST = 0.8;
/** Up to this share of tasks may run out and be retried, before all are given more. */
const RARE = 0.1;
const MOST_CPUS = 64;

/** What the tasks of one process showed. */
export interface Findings {
  readonly tasks: readonly RecordedTask[];
  readonly completed: readonly TraceRecord[];
  /** The largest first request. */
  readonly declared: Resources;
  readonly ranOut: boolean;
}

/** An amount, what a retry must be able to reach, and why. */
export interface Sizing {
  readonly amount?: number;
  readonly reach?: number;
  readonly why: string;
}

export function cpusFor({ completed, declared: { cpus: asked }, ranOut: keep }: Findings): Sizing {
  const busy = largest(completed, busyCpusOf);
  if (busy === undefined) return { why: 'not measured' };
  const why = `at most ${busy.toFixed(1)} busy${asked ? ` of ${asked}` : ''}`;
  if (!asked && busy > MOST_CPUS)
    return { why: `${why}; left as it is, since few nodes have so many` };
  // With no request to stay under, headroom could ask for more than any node has.
  const enough = Math.max(1, Math.round(asked ? 1.2 * busy : busy));
  return { amount: keep ? asked : Math.min(enough, asked ?? Infinity), why };
}

export function memoryFor(findings: Findings): Sizing {
  const measured = findings.completed.filter(({ peakRss }) => peakRss);
  const sizing = oneMemoryFor(findings, measured);
  const firsts = findings.tasks.map(([first]) => first!).filter(({ attempt }) => attempt === 1);
  const varies = firsts.some(({ memory }) => memory && memory !== findings.declared.memory);
  const { amount = 0, why } = sizing;
  const added = (record: TraceRecord): number =>
    (amount - (record.memory ?? 0)) * runtimeOf(record);
  return varies && measured.reduce((sum, record) => sum + added(record), 0) > 0
    ? { why: `${why}; left as it is, since one amount would take more than the varied requests` }
    : sizing;
}

function oneMemoryFor(findings: Findings, measured: readonly TraceRecord[]): Sizing {
  const asked = findings.declared.memory;
  const peaks = measured.map(({ peakRss }) => peakRss!).sort((a, b) => a - b);
  const count = peaks.length;
  const most = peaks.at(-1) ?? 0;
  const middle = peaks[(count - 1) >> 1] ?? 0;
  const range = count > 1 ? `median ${formatSize(middle)}, largest ` : '';
  const of = asked ? ` of ${formatSize(asked)}` : '';
  const why = count
    ? `${counted(count, 'peak')}, ${range}${formatSize(most)}${of}`
    : 'not measured';
  const enough = count && most * (1.1 + 0.4 / count) + (most - middle) / Math.sqrt(count);
  if (findings.ranOut) return afterShortage(findings, 'memory', enough, why);
  if (count === 0) return { why };

  const amount = roundSize(Math.max(enough, LEAST.memory));
  if (!asked || most > asked) return { amount, why };
  if (measured.some(({ peakRss, memory }) => memory && peakRss! >= NEAR_REQUEST * memory)) {
    const kept = `${why}; not lowered, since a tool may fill what it is given`;
    return { amount: asked, why: kept };
  }
  return { amount: Math.min(amount, asked), why };
}

export function timeFor(findings: Findings, cpus?: number): Sizing {
  const { declared } = findings;
  const completed = findings.completed.filter((one) => one.realtime === 0 || heldFor(one) > 0);
  const longest = largest(completed, heldFor);
  const of = declared.time ? ` of ${formatDuration(declared.time)}` : '';
  const why = longest === undefined ? 'not measured' : `longest ${formatDuration(longest)}${of}`;
  // On fewer cpus, a task takes at most its time now, and its cpu time shared among them.
  const slowed = largest(completed, (record) => {
    const isFewer = cpus !== undefined && cpus < (record.cpus ?? Infinity);
    return heldFor(record) + (isFewer ? ((busyCpusOf(record) ?? 0) * runtimeOf(record)) / cpus : 0);
  });
  const enough = slowed === undefined ? 0 : slowed * (1.5 + 1 / completed.length);
  if (findings.ranOut) return afterShortage(findings, 'time', enough, why);
  if (slowed === undefined) return { why };

  const amount = roundTime(Math.max(enough, LEAST.time));
  const isAmple = declared.time && slowed <= NEAR_REQUEST * declared.time;
  return { amount: isAmple ? Math.min(amount, declared.time) : amount, why };
}

/** Keeps the request if few tasks needed more of this, and else raises it. It is never lowered. */
function afterShortage(
  { tasks, declared }: Findings,
  field: 'memory' | 'time',
  enough: number,
  why: string,
): Sizing {
  const asked = declared[field];
  if (!asked) return { why: `${why}; left as it is, since the trace has no request` };
  const [cause, round, useOf] =
    field === 'memory'
      ? ['out-of-memory', roundSize, ({ peakRss = 0 }: TraceRecord): number => peakRss]
      : ['timeout', roundTime, runtimeOf];
  const over = tasks.filter((task) =>
    task.some((one) => one.cause === cause || useOf(one) > asked),
  );
  // Of a task that never fitted, all that is known is that it needs more than it had.
  const unmet = largest(over, (task) => (task.at(-1)!.cause === cause ? task.at(-1)![field] : 0));
  const tooLittle = over.length > 0 ? asked : 0;
  const reach = round(Math.max(enough, 1.5 * (unmet ?? 0), 1.25 * tooLittle));
  return { amount: over.length > RARE * tasks.length ? reach : asked, reach, why };
}

/** A scheduler's limit runs while files are staged, too. With no `start`, the wait is in it as well. */
function heldFor(record: TraceRecord): number {
  const { start, complete, duration } = record;
  return Math.max(runtimeOf(record), start === undefined ? duration : complete - start);
}

export function roundSize(bytes: number): number {
  const step = bytes > 8 * GB ? GB : 256 * MB;
  return Math.ceil(bytes / step) * step;
}

export function roundTime(time: number): number {
  const step = (time > 120 * MINUTE ? 60 : 15) * MINUTE;
  return Math.ceil(time / step) * step;
}

export function largest<Item>(
  items: readonly Item[],
  valueOf: (item: Item) => number | undefined,
): number | undefined {
  const most = items.reduce((so, item) => Math.max(so, valueOf(item) ?? -1), -1);
  return most < 0 ? undefined : most;
}
