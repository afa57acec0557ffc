// A run's records as a tree of spans: the run, its tasks, and their attempts.
import type * as OpenTelemetry from '@opentelemetry/api';
import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import {
  type Reason,
  resourceFields,
  type Resources,
  type Run,
  type Summary,
  type TraceRecord,
} from 'allot';

export type Api = typeof OpenTelemetry;

/** A retry may go to another host and never be heard of here, so only so many are waited for. */
const MOST_OPEN_TASKS = 10_000;
const REQUESTED = Object.keys(resourceFields) as (keyof Resources)[];

export class Spans {
  readonly #api: Api;
  readonly #tracer: Tracer;
  readonly #tasks = new Map<string, { span: Span; last: TraceRecord }>();
  #run!: Span;

  constructor(api: Api, tracer: Tracer) {
    this.#api = api;
    this.#tracer = tracer;
  }

  startRun({ id, name, start }: Run): void {
    const attributes = { 'allot.run.id': id, 'allot.run.name': name };
    const parent = this.#api.context.active();
    this.#run = this.#start(name ? `run ${name}` : 'run', start, attributes, parent);
  }

  add(record: TraceRecord): void {
    const { taskId, process, submit, start, reasons } = record;
    const task =
      this.#tasks.get(taskId)?.span ??
      this.#start(`task ${process}`, submit, taskAttributes(record), this.#under(this.#run));
    this.#tasks.set(taskId, { span: task, last: record });

    const attributes = { ...taskAttributes(record), ...attemptAttributes(record) };
    const attempt = this.#start(`attempt ${process}`, submit, attributes, this.#under(task));
    for (const reason of reasons)
      attempt.addEvent('allot.reason', reasonAttributes(reason), new Date(submit));
    if (start !== undefined) attempt.addEvent('allot.start', new Date(start));
    this.#end(attempt, record.complete, record.cause);

    if (record.errorAction !== 'RETRY') this.#endTask(taskId);
    if (this.#tasks.size > MOST_OPEN_TASKS) this.#endTask(this.#tasks.keys().next().value!);
  }

  endRun({ complete, status }: Summary): void {
    for (const taskId of this.#tasks.keys()) this.#endTask(taskId);
    this.#run.setAttributes({ 'allot.run.status': status });
    this.#end(this.#run, complete, status === 'completed' ? undefined : status);
  }

  #endTask(taskId: string): void {
    const { span, last } = this.#tasks.get(taskId)!;
    this.#tasks.delete(taskId);
    span.setAttributes({ 'allot.task.attempts': last.attempt, 'allot.status': last.status });
    this.#end(span, last.complete, last.cause);
  }

  #under(span: Span): Context {
    return this.#api.trace.setSpan(this.#api.ROOT_CONTEXT, span);
  }

  /** Times go as dates: the SDK takes a small number for a reading of `performance.now()`. */
  #start(name: string, time: number, attributes: Attributes, parent: Context): Span {
    return this.#tracer.startSpan(name, { startTime: new Date(time), attributes }, parent);
  }

  #end(span: Span, time: number, error?: string): void {
    if (error) {
      span.setAttribute('error.type', error);
      span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message: error });
    }
    span.end(new Date(time));
  }
}

const list = (items: readonly string[]): string[] | undefined =>
  items.length > 0 ? [...items] : undefined;

function taskAttributes(record: TraceRecord): Attributes {
  return {
    'allot.task.id': record.taskId,
    'allot.task.name': record.name,
    'allot.task.process': record.process,
    'allot.task.tag': record.tag,
    'allot.task.labels': list(record.labels),
    'allot.task.input_size': record.inputSize,
  };
}

function attemptAttributes(record: TraceRecord): Attributes {
  return {
    'allot.attempt.id': record.id,
    'allot.attempt.number': record.attempt,
    'allot.status': record.status,
    'allot.exit': record.exit,
    'allot.signal': record.signal,
    'allot.cause': record.cause,
    'allot.message': record.message,
    'allot.error_action': record.errorAction,
    'allot.error_reason': record.errorReason,
    ...Object.fromEntries(REQUESTED.map((field) => [`allot.request.${field}`, record[field]])),
    'allot.request.accelerator_type': record.acceleratorType,
    'allot.request.accelerator_memory': record.acceleratorMemory,
    'allot.usage.peak_rss': record.peakRss,
    'allot.usage.peak_vmem': record.peakVmem,
    'allot.usage.realtime': record.realtime,
    'allot.usage.cpu_time': record.cpuTime,
    'allot.usage.pcpu': record.pcpu,
    'allot.queue': record.queue,
    'allot.nodes': list(record.nodes),
    'allot.accelerator_ids': list(record.acceleratorIds),
    'allot.native_id': record.nativeId,
    'allot.hostname': record.hostname,
    'allot.workdir': record.workdir,
  };
}

function reasonAttributes(reason: Reason): Attributes {
  return Object.fromEntries(
    Object.entries(reason).map(([key, value]) => [
      key,
      typeof value === 'object' ? JSON.stringify(value) : value,
    ]),
  );
}
