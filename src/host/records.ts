// Records have no undefined fields. Most are stored by name, since V8 turns an object that gains so many
// in a loop into a dictionary, which is slow to freeze and for every plugin to read.
import type { Attempt } from '../model/attempt.ts';
import { FLAT_FIELDS } from '../model/dimensions.ts';
import { realtimeOf, type Usage } from '../model/outcome.ts';
import type { OpenRecord, TraceRecord } from '../model/record.ts';
import { masked, maskedFields, secretsOf } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import type { Ending } from './ending.ts';

type Draft = { -readonly [Field in keyof TraceRecord]?: TraceRecord[Field] };

const NONE: readonly never[] = Object.freeze([]);

export function openRecordOf(attempt: Attempt): OpenRecord {
  return maskedFields(openFieldsOf(attempt) as OpenRecord, secretsOf(attempt));
}

function openFieldsOf(attempt: Attempt): Draft {
  const { id, taskId, task, resources, queue, priority, account, annotations } = attempt;
  const { accelerator } = resources;
  const record: Draft = { id, taskId, process: task.name };
  if (task.tag !== undefined) record.tag = task.tag;
  record.name = titleOf(task);
  record.labels = task.labels ?? NONE;
  record.attempt = attempt.number;
  record.submit = attempt.submit;
  for (const field of FLAT_FIELDS)
    if (resources[field] !== undefined) record[field] = resources[field];
  if (accelerator?.count !== undefined) record.accelerator = accelerator.count;
  if (accelerator?.type !== undefined) record.acceleratorType = accelerator.type;
  if (accelerator?.memory !== undefined) record.acceleratorMemory = accelerator.memory;
  if (queue !== undefined) record.queue = queue;
  if (task.inputSize !== undefined) record.inputSize = task.inputSize;
  if (task.readsCpus !== undefined) record.readsCpus = task.readsCpus;
  if (priority) record.priority = priority;
  if (account !== undefined) record.account = account;
  if (attempt.image !== undefined) record.image = attempt.image;
  if (attempt.variant !== undefined) record.variant = attempt.variant;
  if (annotations) record.annotations = annotations;
  record.declared = attempt.declared;
  record.reasons = attempt.reasons;
  return record as OpenRecord;
}

export function recordOf(ending: Ending): TraceRecord {
  const { attempt, status, outcome, lease, decision, decidedBy } = ending;
  const { usage, start, complete, signal, cause, message, nativeId, hostname, workdir } = outcome;
  const exit = outcome.exitCode ?? (status === 'COMPLETED' ? 0 : undefined);
  const realtime = realtimeOf(outcome);

  const secrets = secretsOf(attempt);
  const record = openFieldsOf(attempt);
  record.status = status;
  if (exit !== undefined) record.exit = exit;
  if (signal !== undefined) record.signal = signal;
  if (cause) record.cause = cause;
  if (message !== undefined) record.message = message;
  if (status === 'FAILED' && lease?.failure) record.stopped = true;
  if (decision) record.errorAction = decision.action.toUpperCase() as TraceRecord['errorAction'];
  if (decision?.reason !== undefined) record.errorReason = decision.reason;
  if (decidedBy !== undefined) record.errorPlugin = decidedBy;
  if (start !== undefined) record.start = start;
  record.complete = complete;
  record.duration = complete - attempt.submit;
  if (realtime !== undefined) record.realtime = realtime;
  if (realtime && usage?.cpuTime !== undefined)
    record.pcpu = Math.round((1000 * usage.cpuTime) / realtime) / 10;
  record.nodes = orNone(outcome.nodes ?? lease?.allocation.nodes);
  record.acceleratorIds = orNone(outcome.acceleratorIds ?? lease?.acceleratorIds);
  if (outcome.queue !== undefined) record.queue = outcome.queue;
  if (nativeId !== undefined) record.nativeId = nativeId;
  if (hostname !== undefined) record.hostname = hostname;
  if (workdir !== undefined) record.workdir = masked(workdir, secrets);
  if (usage) addUsage(record, usage);
  return maskedFields(record as TraceRecord, secrets);
}

function addUsage(record: Draft, usage: Usage): void {
  const { peakRss, peakVmem, cpuTime, rchar, wchar, readBytes, writeBytes } = usage;
  if (peakRss !== undefined) record.peakRss = peakRss;
  if (peakVmem !== undefined) record.peakVmem = peakVmem;
  if (cpuTime !== undefined) record.cpuTime = cpuTime;
  if (rchar !== undefined) record.rchar = rchar;
  if (wchar !== undefined) record.wchar = wchar;
  if (readBytes !== undefined) record.readBytes = readBytes;
  if (writeBytes !== undefined) record.writeBytes = writeBytes;
}

function orNone(list: readonly string[] = NONE): readonly string[] {
  return list.length > 0 ? list : NONE;
}
