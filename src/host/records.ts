import type { Attempt, Decision } from '../model/attempt.ts';
import { type ParsedOutcome, realtimeOf } from '../model/outcome.ts';
import { defined } from '../model/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import { titleOf } from '../model/task.ts';
import type { HeldLease } from './lease.ts';

/** How an attempt ended. The outcome has its cause and times settled. */
export interface Ending {
  readonly attempt: Attempt;
  readonly status: TraceRecord['status'];
  readonly outcome: ParsedOutcome & { complete: number };
  readonly lease?: HeldLease;
  readonly decision?: Decision;
}

export function recordOf({ attempt, status, outcome, lease, decision }: Ending): TraceRecord {
  const { task, resources, submit } = attempt;
  const { usage, complete } = outcome;
  const realtime = realtimeOf(outcome);
  const pcpu =
    realtime && usage?.cpuTime !== undefined
      ? Math.round((1000 * usage.cpuTime) / realtime) / 10
      : undefined;

  const record = defined<TraceRecord>({
    id: attempt.id,
    taskId: attempt.taskId,
    process: task.name,
    tag: task.tag,
    name: titleOf(task),
    labels: task.labels ?? [],
    attempt: attempt.number,
    status,
    exit: outcome.exitCode ?? (status === 'COMPLETED' ? 0 : undefined),
    signal: outcome.signal,
    cause: outcome.cause,
    message: outcome.message,
    errorAction: decision?.action.toUpperCase() as TraceRecord['errorAction'],
    errorReason: decision?.reason,
    submit,
    start: outcome.start,
    complete,
    duration: complete - submit,
    realtime,
    pcpu,
    cpus: resources.cpus,
    memory: resources.memory,
    disk: resources.disk,
    time: resources.time,
    accelerator: resources.accelerator?.count,
    acceleratorType: resources.accelerator?.type,
    acceleratorMemory: resources.accelerator?.memory,
    queue: attempt.queue,
    inputSize: task.inputSize,
    reasons: attempt.reasons,
    nodes: lease?.allocation.nodes ?? [],
    acceleratorIds: outcome.acceleratorIds ?? lease?.acceleratorIds ?? [],
    nativeId: outcome.nativeId,
    hostname: outcome.hostname,
    workdir: outcome.workdir,
  });
  return usage ? Object.assign(record, defined(usage)) : record;
}
