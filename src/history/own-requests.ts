// A record of allot's has two requests: the pipeline's own, and what the policy gave.
import { defined } from '../lib/plain.ts';
import { RESOURCE_FIELDS } from '../model/dimensions.ts';
import { busyCpusOf } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';
import { isReduced } from '../model/reductions.ts';
import type { Resources } from '../model/resources.ts';
import type { RecordedAttempt, RecordedTask, Trace } from './trace.ts';

const ADVISED = ['cpus', 'memory', 'time'] as const;
/** An attempt that kept this share of its cpus busy might have used more. */
const SATURATED = 0.8;

/** What the attempt had. */
export function givenTo(record: TraceRecord): Resources {
  const { cpus, memory, disk, time, accelerator: count } = record;
  return defined({ cpus, memory, disk, time, accelerator: count ? { count } : undefined });
}

/** What the task itself asked for. A record with no `declared` has that in its first change of each amount. */
export function declaredIn(record: TraceRecord): Resources {
  if (record.declared) return record.declared;
  const changed = RESOURCE_FIELDS.flatMap((field) => {
    const first = record.reasons.find((reason) => reason.field === field);
    return first ? [[field, first.from]] : [];
  });
  return defined({ ...givenTo(record), ...Object.fromEntries(changed) } as Resources);
}

/** Whether only the policy made this attempt necessary: it failed with less than it asked for, or was cut short. */
export function isExtra(record: TraceRecord): boolean {
  if (record.status === 'COMPLETED') return false;
  if (record.status === 'ABORTED') return record.cause === 'preempted';
  return record.stopped === true || isReduced(givenTo(record), declaredIn(record));
}

/** Whether it is an engine's run in which a policy changed what the pipeline asked for. */
export function wasResized({ source, records }: Trace): boolean {
  const isChanged = (record: TraceRecord): boolean =>
    ADVISED.some((field) => record.declared?.[field] && record.declared[field] !== record[field]);
  return (
    source.adviceFormat !== 'allot' && records.some((one) => one.attempt === 1 && isChanged(one))
  );
}

/** The history with the requests that the pipeline made, and without the attempts that it would not have made. */
export function withOwnRequests(trace: Trace): Trace {
  if (trace.records.every(({ reasons }) => reasons.length === 0)) return trace;
  // A jobspec may leave its requests to a config, whose amounts are then its own.
  const isConfigured = trace.source.adviceFormat === 'allot';
  const tasks = trace.tasks.map((task): RecordedTask => {
    let extraFailures = 0;
    return task.flatMap((record) => {
      if (record.attempt === 1) extraFailures = 0;
      if (record !== task.at(-1) && isExtra(record)) {
        extraFailures += Number(record.status === 'FAILED');
        return [];
      }
      const attempt = record.attempt - extraFailures;
      const restored = attempt > 1 || isConfigured ? largestIn(record) : declaredIn(record);
      return withRequest({ ...record, attempt }, restored);
    });
  });
  return { ...trace, tasks, records: tasks.flat() };
}

/** Each amount at the most that the task, or any plugin, asked for. */
function largestIn(record: TraceRecord): Resources {
  const amounts = ADVISED.map((field) => {
    const earlier = record.reasons.flatMap((one) => (one.field === field ? [one.from] : []));
    const all = [record[field], record.declared?.[field], ...earlier].filter(
      (amount) => typeof amount === 'number',
    );
    return [field, all.length > 0 ? Math.max(...all) : undefined];
  });
  return Object.fromEntries(amounts);
}

function withRequest(record: RecordedAttempt, request: Resources): RecordedAttempt {
  const { cpus = record.cpus, memory, time } = request;
  const had = record.cpus ?? Infinity;
  const wasHeldBack = had < (cpus ?? 0) && (busyCpusOf(record) ?? 0) >= SATURATED * had;
  return defined({ ...record, cpus, memory, time, pcpu: wasHeldBack ? undefined : record.pcpu });
}
