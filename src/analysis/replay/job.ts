// A recorded task as work to do again: what it declares, and what becomes of each attempt at it.
import { type RecordedTask, sinceLastStart } from '../../history/trace.ts';
import type { TaskResult } from '../../host/api.ts';
import { groupBy } from '../../lib/group-by.ts';
import { upToThousandths } from '../../model/count.ts';
import { measurementOf, peakOf, runtimeOf, slowdownOn } from '../../model/measurements.ts';
import type { Outcome } from '../../model/outcome.ts';
import { defined } from '../../lib/plain.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';
import { MB } from '../../model/units.ts';

/** Whether a record says what its task needs. */
export function isMeasured(record: TraceRecord): boolean {
  return record.status === 'COMPLETED' && peakOf(record) !== undefined && runtimeOf(record) > 0;
}

/** What an attempt asked for, as far as the trace says. */
export function requestOf(record: TraceRecord): Resources {
  const { cpus, memory = 0, time, accelerator, acceleratorType: type } = record;
  return defined({
    cpus: cpus ? upToThousandths(cpus) : undefined,
    memory: memory >= MB ? memory : undefined,
    time: time ? Math.ceil(time) : undefined,
    accelerator: accelerator ? defined({ count: upToThousandths(accelerator), type }) : undefined,
  });
}

/**
 * Makes the lookup of what a task declared: the request of its first attempt. Where the trace has
 * only a later one, that is the median first request of its process.
 */
export function declarations(tasks: readonly RecordedTask[]): (task: RecordedTask) => Resources {
  const firstOf = (task: RecordedTask): TraceRecord => sinceLastStart(task)[0]!;
  const firsts = tasks.map(firstOf).filter(({ attempt }) => attempt === 1);
  const medians = new Map<string, TraceRecord>();
  for (const [process, same] of groupBy(firsts, (record) => record.process))
    medians.set(process, same.sort((a, b) => (a.memory ?? 0) - (b.memory ?? 0))[same.length >> 1]!);
  return (task) => {
    const first = firstOf(task);
    return requestOf((first.attempt > 1 && medians.get(first.process)) || first);
  };
}

/**
 * How an attempt with these resources would end, judging by the one that was measured. A failure
 * tells the policy only what a real one would: that the request was too small.
 */
export function replayedOutcome(
  measured: TraceRecord,
  resources: Resources,
  slowdown: 'least' | 'likely' = 'likely',
): Outcome {
  const { cpus = 1, memory = Infinity, time = Infinity } = resources;
  const { peakVmem, rchar, wchar, readBytes, writeBytes } = measured;
  const use = measurementOf(measured);
  const { peak: peakRss = 0, busy, runtime } = use;
  const realtime = runtime * slowdownOn(cpus, use)[slowdown];

  if (time < realtime) return { cause: 'timeout', exitCode: 140, usage: { realtime: time } };
  // A request that held is enough, whatever the peak: that may count shared pages several times.
  if (memory < Math.min(peakRss, measured.memory || Infinity))
    return { cause: 'out-of-memory', exitCode: 137, usage: { realtime, peakRss: memory } };
  const cpuTime = busy === undefined ? undefined : busy * runtime;
  return { usage: { realtime, cpuTime, peakRss, peakVmem, rchar, wchar, readBytes, writeBytes } };
}

/**
 * A task without what a resume started again, and without the failures that its requests do not explain, such as a
 * lost machine. No policy meets those in a replay.
 */
export function withoutAccidents(task: RecordedTask): RecordedTask {
  const measured = task.at(-1)!;
  if (task.length === 1) return task;
  return sinceLastStart(task).filter(
    (record) => record === measured || replayedOutcome(measured, requestOf(record)).cause,
  );
}

export function whyLost({ error, attempts }: TaskResult): string {
  const { cause, attempt, errorReason = 'no plugin retries it' } = attempts.at(-1)!;
  return error?.message ?? `${cause} on attempt ${attempt}, and ${errorReason}`;
}

/**
 * Whether a task has all that it declares, and never ran out of time. It may have been measured on a retry with
 * more cpus. How much longer it takes on its own is a guess, and no policy is charged with a timeout for that.
 */
export function isInTime(task: RecordedTask, given: Resources, declared: Resources): boolean {
  const { cpus = 1, time = Infinity } = given;
  return (
    cpus >= (declared.cpus ?? Infinity) &&
    time >= Math.max(declared.time ?? Infinity, runtimeOf(task.at(-1)!)) &&
    !task.some(({ cause }) => cause === 'timeout')
  );
}
