// What follows a failure under advice: at least the attempts that the pipeline itself would have made.
import { NO_EXIT } from '../../history/readers/columns.ts';
import { groupBy } from '../../lib/group-by.ts';
import { KNOWN_EXITS } from '../../model/causes.ts';
import type { TraceRecord } from '../../model/record.ts';
import { type Amounts, type Findings, largest, largestOf } from './findings.ts';
import type { Configured } from './pipeline.ts';

/** Which failures are retried. Each number counts retries of one task. */
export interface Retries {
  /** So many are made whatever the failure. */
  readonly always: number;
  /** Up to so many are made for `exits`. */
  readonly most: number;
  /** Left out if every exit is retried. */
  readonly exits?: readonly number[];
  /** How many of them a failure of no known cause may need. */
  readonly errors: number;
}

/** What nf-core's template retries, in any of its editions. */
const TEMPLATE_EXITS = [104, ...Array.from({ length: 16 }, (_, i) => 130 + i), 175, 176, 177];
/** Where its config is not given, a pipeline is assumed to retry so often, as many do. */
const ASSUMED_RETRIES = 3;

/** `extra` is how many attempts may get less than the pipeline's first. */
export function retriesFor({ tasks }: Findings, extra: number, configured?: Configured): Retries {
  // A failure that only a resume followed is none that the pipeline retries.
  const retried = tasks.map((task) =>
    task.filter((record, i) => isFailure(record) && (task[i + 1]?.attempt ?? 0) > 1),
  );
  // A trace may lack a task's first rows, or the column of exits.
  const hasExits = tasks.some((task) => task.some(({ exit }) => exit !== undefined));
  const unexplained = largest(tasks, (task) => (hasExits ? task[0] : task.at(-1))!.attempt - 1)!;
  const seen = largest(tasks, (task) => task.at(-1)!.attempt - 1)!;
  const errors = largest(retried, (all) => all.filter(({ cause }) => cause === 'error').length)!;
  const exits = [
    ...TEMPLATE_EXITS,
    ...KNOWN_EXITS.filter((exit) => exit > 0),
    NO_EXIT,
    ...retried.flat().map(({ exit = NO_EXIT }) => exit),
    ...(configured?.retriedExits ?? []),
  ];
  return {
    always: Math.max(1, extra + unexplained),
    most: extra + Math.max(seen, configured ? configured.retries || 1 : ASSUMED_RETRIES),
    exits: configured?.retriesAll ? undefined : [...new Set(exits)].sort((a, b) => a - b),
    errors: extra + Math.max(1, errors, unexplained, configured?.retries ?? 0),
  };
}

/**
 * What the pipeline gives each attempt of a process, first to last; empty if that is unknown. Beyond
 * what the trace and the config show, memory and time are taken to grow with the attempt's number,
 * unless a retry was seen to get no more.
 */
export function pipelineAmounts(
  field: keyof Amounts,
  { tasks, declared }: Findings,
  configured?: Configured,
): number[] {
  const asked = declared[field];
  const stated = configured?.requests.flatMap((request) => request[field] ?? []) ?? [];
  const retries = tasks.flat().filter(({ attempt }) => attempt > 1);
  const seen = [...groupBy(retries, ({ attempt }) => attempt).values()]
    .flatMap((same) => largestOf(same)[field] ?? [])
    .map((amount) => Math.max(amount, asked ?? 0));
  if (!asked) return stated.length > 0 ? [...stated, ...seen] : [];
  if (stated[0] === asked) return [...stated, ...seen];
  const isFlat = seen.length > 0 && seen.every((amount) => amount <= asked);
  if (field === 'cpus' || isFlat) return [asked, ...seen];
  const top = Math.max(asked, ...seen);
  const assumed = Array.from({ length: ASSUMED_RETRIES }, (_, i) => (i + 2) * asked);
  return [asked, ...seen, ...assumed.slice(seen.length).filter((amount) => amount > top)];
}

/** The first request, then each larger one of the pipeline's, and last `reach` if that is more. */
export function ladderOf(first: number, pipeline: readonly number[], reach = 0): number[] {
  const rungs = [...new Set([first, ...pipeline.filter((amount) => amount > first)])];
  rungs.sort((a, b) => a - b);
  return reach > rungs.at(-1)! ? [...rungs, reach] : rungs;
}

function isFailure({ status }: TraceRecord): boolean {
  return status === 'FAILED';
}
