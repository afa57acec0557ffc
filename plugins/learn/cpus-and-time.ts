// The cpus and the time limit that an attempt asks for.
import { type Attempt, formatDuration } from 'allot';
import type { Case, Choice } from './memory.ts';
import type { Runs } from './runs.ts';
import { toolOf } from './tools.ts';

/** A task that has timed out so often is more likely stuck than slow, and gets no more. */
const MOST_TIMEOUTS = 3;
/** Earlier runtimes hold for an input of up to so many times the largest seen. */
const MOST_EXCESS = 1.5;
/** A tool that keeps no more cpus busy than this cannot use more, and runs as fast on that many with some room. */
const SERIAL = { mostBusy: 1.5, room: 1.2 };

/** Whose cpus are cut: serial tools that do not read them, all serial tools, every tool, or none. */
export type CpuMode = 'unread' | 'serial' | boolean;

export function cpusFor(given: Case, mode: CpuMode): Choice | undefined {
  const { attempt, process, experience } = given;
  if (mode === false || isInDoubt(attempt)) return undefined;
  // A result may depend on the count of cpus that its command is told.
  if (mode === 'unread' && (attempt.task.readsCpus ?? process?.readsCpus) !== false)
    return undefined;
  const amount = mode === true ? experience?.runs.cpusFor(attempt.resources.cpus ?? 1) : undefined;
  if (amount === undefined) return cutIfSerial(given);
  return { amount, reason: `from ${countOf(experience!.runs)}` };
}

/** Any other tool runs so much longer on fewer cpus that nothing is saved. */
function cutIfSerial({ attempt, experience, tool }: Case): Choice | undefined {
  const { mostBusy = 0, hasShownLoad = false } = experience?.runs ?? {};
  const busy = hasShownLoad ? mostBusy : Math.max(mostBusy, tool?.busy ?? Infinity);
  const amount = Math.max(1, Math.round(SERIAL.room * busy));
  if (busy > SERIAL.mostBusy || amount >= (attempt.resources.cpus ?? 1)) return undefined;
  const who = hasShownLoad ? 'its tasks have' : `in other runs, ${toolOf(attempt.task.name)} has`;
  return { amount, reason: `${who} kept at most ${busy.toFixed(1)} busy` };
}

export function timeFor(given: Case, cpus: number): Choice | undefined {
  const { attempt } = given;
  const declared = attempt.resources.time;
  const limits = attempt.failures.flatMap(({ cause, resources }) =>
    cause === 'timeout' ? (resources.time ?? []) : [],
  );
  const last = limits.at(-1);
  if (last) {
    const grown = limits.length > MOST_TIMEOUTS ? last : (declared ? 2 : 4) * last;
    const amount = declared && last < declared ? declared : grown;
    return { amount, reason: `timeout at ${formatDuration(last)}` };
  }
  const runs = runsLike(given);
  if (!runs || isInDoubt(attempt)) return undefined;
  const longest = runs.longestOn(cpus);
  // The declared limit is passed only where a task would not have ended within it.
  const most = declared && longest <= declared ? declared : Math.ceil(1.5 * longest);
  const amount = Math.min(runs.limitOn(cpus), declared ? most : Infinity);
  return { amount, reason: `from ${countOf(runs)}, longest ${formatDuration(longest)}` };
}

/** The earlier runs, if there are any and they tell how long this one takes. */
export function runsLike({ attempt, experience }: Case): Runs | undefined {
  if (!experience?.runs.count) return undefined;
  return experience.peaks.excessOf(attempt.task).times > MOST_EXCESS ? undefined : experience.runs;
}

/** A timeout or a plain error may be the doing of a lowered request. */
function isInDoubt({ failures }: Attempt): boolean {
  return failures.some(({ cause }) => cause === 'timeout' || cause === 'error');
}

function countOf({ count }: Runs): string {
  return count === 1 ? '1 task' : `${count} tasks`;
}
