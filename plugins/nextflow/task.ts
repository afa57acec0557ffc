// `task`, as a directive's closure sees it.
import { constants } from 'node:os';
import type { Attempt, Cause, Failure } from 'allot';
import { exceptionView } from './groovy/classes.ts';
import { unsupported } from './groovy/problems.ts';
import { type Value, View } from './groovy/values.ts';

/** A task at one point of its life. */
export interface Situation extends Pick<
  Attempt,
  'task' | 'number' | 'declared' | 'resources' | 'queue'
> {
  /** The latest failure. */
  readonly failure?: Failure;
  /** The failures of the whole process. Given once this attempt has failed, and its request is settled. */
  readonly errors?: number;
  /** The failures of the whole process when this task last failed. */
  readonly errorCount?: number;
  /** Its place among the tasks of its process, from 1. */
  readonly index?: number;
}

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

const MEMBERS: Readonly<Record<string, (situation: Situation) => Value | undefined>> = {
  attempt: ({ number }) => number,
  submitAttempt: () => 1,
  index: ({ index = 1 }) => index,
  errorCount: ({ errors, errorCount, number }) => errors ?? errorCount ?? number - 1,
  retryCount: (situation) => failuresIn(situation),
  exitStatus: ({ failure }) => failure && exitOf(failure),
  previousTrace: (situation) => situation.failure && traceView(situation, situation.failure),
  previousException: ({ task, failure }) => failure && exceptionView(messageOf(task, failure)),
  process: ({ task }) => task.name,
  name: ({ task }) => titleOf(task),
  tag: ({ task }) => task.tag,
  label: ({ task }) => task.labels && [...task.labels],
};

/** `directive` gives the members that the config decides, and undefined for one that it does not set. */
export function taskView(
  situation: Situation,
  directive: (name: string) => Value | undefined,
): View {
  return new View('task', (name) => {
    if (Object.hasOwn(MEMBERS, name)) return MEMBERS[name]!(situation);
    const value = directive(name);
    if (value === undefined && UNKNOWABLE.has(name)) throw unsupported(`task.${name}`);
    return value;
  });
}

function failuresIn({ number, errors }: Situation): number {
  return errors === undefined ? number - 1 : number;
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
