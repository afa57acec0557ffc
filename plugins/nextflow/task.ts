// `task`, as a directive's closure sees it.
import { constants } from 'node:os';
import type { Accelerator, Cause, Failure } from 'allot';
import type { Directives, Situation } from './directives.ts';
import { exceptionView } from './groovy/classes.ts';
import { unsupported } from './groovy/problems.ts';
import { type Kind, Quantity } from './groovy/quantity.ts';
import { type Value, View } from './groovy/values.ts';

/** Nextflow's exit status for a task that left none. */
export const NO_EXIT: number = 2 ** 31 - 1;
const SIGNALLED = 128;

/** What Nextflow sees on Slurm, for a failure of which allot knows only the cause. */
const USUAL_EXITS: Partial<Record<Cause, number>> = { 'out-of-memory': 137, timeout: 140 };

function exitOf({ exitCode, signal, cause }: Failure): number {
  const signals: Partial<Record<string, number>> = constants.signals;
  const signalled = signal && Object.hasOwn(signals, signal) && SIGNALLED + signals[signal]!;
  return exitCode || USUAL_EXITS[cause] || signalled || NO_EXIT;
}

/** Only a run of Nextflow itself has these. */
const UNKNOWABLE = new Set(['hash', 'workDir']);

const MEMBERS: Readonly<
  Record<string, (directives: Directives, situation: Situation) => Value | undefined>
> = {
  attempt: (_, { number }) => number,
  submitAttempt: () => 1,
  index: (_, { index = 1 }) => index,
  errorCount: (_, { errors, errorCount, number }) => errors ?? errorCount ?? number - 1,
  retryCount: (_, situation) => failuresIn(situation),
  exitStatus: (_, { failure }) => failure && exitOf(failure),
  previousTrace: (_, situation) => situation.failure && traceView(situation, situation.failure),
  previousException: (_, { task, failure }) => failure && exceptionView(messageOf(task, failure)),
  process: (_, { task }) => task.name,
  name: (_, { task }) => titleOf(task),
  tag: (_, { task }) => task.tag,
  label: (_, { task }) => task.labels && [...task.labels],
  cpus: (directives) => directives.amount('cpus').value ?? 1,
  memory: (directives) => quantityOf('memory', directives.amount('memory').value),
  disk: (directives) => quantityOf('memory', directives.amount('disk').value),
  time: (directives) => quantityOf('duration', directives.amount('time').value),
  accelerator: (directives) => acceleratorView(directives.accelerator().value),
  queue: (directives) => directives.queue().value,
  executor: (directives) => directives.executor(),
  maxRetries: (directives) => directives.maxRetries().value,
  maxErrors: (directives) => directives.maxErrors().value,
  ext: (directives) => new View('task.ext', (key) => directives.ext(key)),
};

export function taskView(directives: Directives): View {
  return new View('task', (name) => {
    if (Object.hasOwn(MEMBERS, name)) return MEMBERS[name]!(directives, directives.situation);
    const chosen = directives.raw(name);
    if (!chosen && UNKNOWABLE.has(name)) throw unsupported(`task.${name}`);
    return chosen?.value;
  });
}

function failuresIn({ number, errors }: Situation): number {
  return errors === undefined ? number - 1 : number;
}

function quantityOf(kind: Kind, amount?: number): Value {
  return amount ? new Quantity(kind, amount) : null;
}

function acceleratorView(accelerator?: Accelerator): Value {
  if (!accelerator) return null;
  const { count: request, limit = null, type = null } = accelerator;
  return View.of('task.accelerator', { request, limit, type });
}

function titleOf({ name, tag }: Situation['task']): string {
  return tag === undefined ? name : `${name} (${tag})`;
}

/** Nextflow's own words, which configs search for an exit status. */
function messageOf(task: Situation['task'], failure: Failure): string {
  const exit = exitOf(failure);
  const how =
    exit === NO_EXIT
      ? 'for an unknown reason -- Likely it has been terminated by the external system'
      : `with an error exit status (${exit})`;
  return `Process \`${titleOf(task)}\` terminated ${how}`;
}

/** The fields of Nextflow's trace record that allot has, in raw units. */
function traceView(situation: Situation, failure: Failure): View {
  const { task } = situation;
  const { resources, usage = {}, start, complete } = failure;
  const realtime =
    usage.realtime ?? (start === undefined ? undefined : (complete ?? start) - start);
  const fields = {
    process: task.name,
    name: titleOf(task),
    tag: task.tag,
    attempt: failuresIn(situation),
    // Nextflow makes this record before it has judged the task.
    status: 'COMPLETED',
    error_action: null,
    exit: exitOf(failure),
    cpus: resources.cpus,
    memory: resources.memory,
    disk: resources.disk,
    time: resources.time,
    accelerator: resources.accelerator?.count,
    accelerator_type: resources.accelerator?.type,
    queue: failure.queue,
    start,
    complete,
    realtime,
    '%cpu': realtime && usage.cpuTime && (100 * usage.cpuTime) / realtime,
    peak_rss: usage.peakRss,
    peak_vmem: usage.peakVmem,
    rchar: usage.rchar,
    wchar: usage.wchar,
    read_bytes: usage.readBytes,
    write_bytes: usage.writeBytes,
    native_id: failure.nativeId,
    hostname: failure.hostname,
    workdir: failure.workdir,
  };
  const entries = Object.entries(fields).map(([name, value]) => [name, value ?? null]);
  return View.of('task.previousTrace', Object.fromEntries(entries) as Record<string, Value>);
}
