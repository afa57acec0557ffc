import type { Attempt } from '../model/attempt.ts';
import { realtimeOf } from '../model/outcome.ts';
import { defined } from '../lib/plain.ts';
import type { OpenRecord, TraceRecord } from '../model/record.ts';
import { masked } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import type { Ending } from './ending.ts';

/** Ids are never masked: resume and exporters tell attempts apart by them. */
export function openRecordOf(attempt: Attempt, secrets: readonly string[]): OpenRecord {
  const { task, resources } = attempt;
  return defined({
    id: attempt.id,
    taskId: attempt.taskId,
    process: masked(task.name, secrets),
    tag: masked(task.tag, secrets),
    name: masked(titleOf(task), secrets),
    labels: masked(task.labels ?? [], secrets),
    attempt: attempt.number,
    submit: attempt.submit,
    cpus: resources.cpus,
    memory: resources.memory,
    disk: resources.disk,
    time: resources.time,
    accelerator: resources.accelerator?.count,
    acceleratorType: resources.accelerator?.type,
    acceleratorMemory: resources.accelerator?.memory,
    queue: attempt.queue,
    inputSize: task.inputSize,
    priority: attempt.priority || undefined,
    account: masked(attempt.account, secrets),
    annotations: masked(attempt.annotations, secrets),
    reasons: masked(attempt.reasons, secrets),
  });
}

export function recordOf(ending: Ending, secrets: readonly string[]): TraceRecord {
  const { attempt, status, outcome, lease, decision, decidedBy } = ending;
  const { usage, complete } = outcome;
  const realtime = realtimeOf(outcome);
  const pcpu =
    realtime && usage?.cpuTime !== undefined
      ? Math.round((1000 * usage.cpuTime) / realtime) / 10
      : undefined;

  const end = defined({
    status,
    exit: outcome.exitCode ?? (status === 'COMPLETED' ? 0 : undefined),
    signal: outcome.signal,
    cause: outcome.cause,
    message: masked(outcome.message, secrets),
    errorAction: decision?.action.toUpperCase() as TraceRecord['errorAction'],
    errorReason: masked(decision?.reason, secrets),
    errorPlugin: decidedBy,
    start: outcome.start,
    complete,
    duration: complete - attempt.submit,
    realtime,
    pcpu,
    nodes: outcome.nodes ?? lease?.allocation.nodes ?? [],
    acceleratorIds: outcome.acceleratorIds ?? lease?.acceleratorIds ?? [],
    queue: outcome.queue,
    nativeId: outcome.nativeId,
    hostname: outcome.hostname,
    workdir: masked(outcome.workdir, secrets),
  });
  return Object.assign(openRecordOf(attempt, secrets), end, usage && defined(usage));
}
