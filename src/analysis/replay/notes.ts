// What a replay left out or assumed, in words.
import { wasResized } from '../../history/own-requests.ts';
import type { RecordedTask, Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { invalid } from '../../model/errors.ts';
import { isImpossible, runtimeOf } from '../../model/measurements.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { groupBy } from '../../lib/group-by.ts';
import { type Clues, infers, labelsFile } from './inference.ts';
import { isMeasured, withoutAccidents } from './job.ts';
import type { ReplayOptions } from './api.ts';

/** The tasks that completed and were measured. It throws, and says why, if none has any measurement. */
export function measuredTasks({ tasks, file, source }: Trace): RecordedTask[] {
  const measured = tasks.filter((task) => isMeasured(task.at(-1)!));
  if (measured.length > 0 || tasks.some((task) => isImpossible(task.at(-1)!))) return measured;
  // A job that reached its limit or was cancelled cannot be replayed, but its use is known.
  if (source.areJobs && tasks.some((task) => task.some(({ peakRss }) => peakRss))) return measured;
  const hasCompleted = tasks.some((task) => task.at(-1)!.status === 'COMPLETED');
  const fix = hasCompleted && source.toMeasure ? ` ${source.toMeasure}` : '';
  throw invalid(`no task shows what it needs: ${whyUnmeasured(tasks)}.${fix}`, { file });
}

/** `2 tasks never completed, and 1 task recorded no peak_rss or no realtime above 0`. */
function whyUnmeasured(tasks: readonly RecordedTask[]): string {
  const lasts = tasks.map((task) => task.at(-1)!).filter((record) => !isMeasured(record));
  const lost = lasts.filter(({ status }) => status !== 'COMPLETED').length;
  const impossible = lasts.filter(isImpossible).length;
  const blank = lasts.length - lost - impossible;
  return [
    lost > 0 && `${counted(lost, 'task')} never completed`,
    blank > 0 && `${counted(blank, 'task')} recorded no peak_rss or no realtime above 0`,
    impossible > 0 && `${counted(impossible, 'task')} had a peak that cannot be true`,
  ]
    .filter(Boolean)
    .join(', and ');
}

export function notesOn(
  trace: Trace,
  replayed: readonly RecordedTask[],
  options: ReplayOptions,
  clues: Clues = new Map(),
): string[] {
  const { policies = [], cluster, withArrivals } = options;
  const records = replayed.map((task) => task.at(-1)!);
  const accidents = replayed.reduce(
    (sum, task) => sum + task.length - withoutAccidents(task).length,
    0,
  );
  const isQueued = !withArrivals && [cluster, ...policies.map((one) => one.cluster)].some(Boolean);
  const unknown = (['memory', 'cpus'] as const).flatMap((field) => {
    const lacking = new Set(records.filter((one) => !one[field]).map(({ process }) => process));
    return lacking.size > 0 ? `${field} for ${counted(lacking.size, 'process')}` : [];
  });
  const ifReplayed = [
    replayed.length < trace.tasks.length &&
      `${withArrivals ? 'In the waits, but in no saving' : 'Not replayed'}: ${whyUnmeasured(trace.tasks)}.`,
    !trace.timed &&
      !isQueued &&
      options.slots === undefined &&
      'The trace has no dates, so its tasks run one after another.',
    accidents > 0 &&
      `Savings leave out ${counted(accidents, 'attempt')} that a replay does not repeat, as after an interruption or a lost machine.`,
    wasResized(trace) &&
      "A policy sized the recorded run, so savings are against that policy. For those against the pipeline's own requests, run allot history.",
    ...labelNotes(replayed, options, clues),
  ];
  return [
    ...(policies.length > 0 ? ifReplayed : []),
    impossibleNote(trace.tasks),
    isQueued &&
      !trace.timed &&
      'With no dates, nothing shows which task waits for which. The time to finish is for all tasks queued at once, so a real run takes longer.',
    unknown.length > 0 &&
      `The trace has no request of ${unknown.join(', nor of ')}. What is unknown stays out of every saving. ${trace.source.toRecordRequests ?? ''}`.trimEnd(),
  ].filter((note) => note !== false);
}

/** Counts the tasks whose measurements are left out, and shows the first; false if there are none. */
export function impossibleNote(tasks: readonly RecordedTask[]): string | false {
  const impossible = tasks.filter((task) => isImpossible(task.at(-1)!));
  const first = impossible[0]?.at(-1);
  if (!first) return false;
  const { name, pcpu, peakRss = 0 } = first;
  const cpu = pcpu === undefined ? '' : ` at ${pcpu}% cpu`;
  return `Left out: the measurements of ${counted(impossible.length, 'task')}, which cannot be true. The first is ${name}: ${formatDuration(runtimeOf(first))}${cpu} in ${formatSize(peakRss)}.`;
}

export function inputNotes(plugins: ReadonlySet<string>): string[] {
  return Array.from(
    plugins,
    (name) =>
      `${name} reads inputSize, and the trace has none. Add an input_size column to replay it as it would run.`,
  );
}

function labelNotes(
  tasks: readonly RecordedTask[],
  options: ReplayOptions,
  clues: Clues,
): string[] {
  const { policies = [], labels } = options;
  const own = new Map(tasks.map(([first]) => [first!.process, first!.labels]));
  const assumed = groupBy(
    [...own.keys()].filter((process) => labels?.has(process)),
    (process) => labels!.get(process)!.join(' and ') || 'none',
  );
  const bare = [...own].filter(([process, its]) => its.length === 0 && !labels?.has(process));
  const needsLabels = policies
    .flatMap(({ plugins = [] }) => plugins)
    .some((one) => one.labels?.length || one.selectors?.some(({ by }) => by === 'withLabel'));

  const blanks = labelsFile(
    bare.map(([process]) => process),
    clues,
  );
  const form = policies.some(({ plugins = [] }) => plugins.some(infers))
    ? [', in a file like this one, filled in:', ...blanks].join('\n  ')
    : '.';
  const counts = [...assumed].map(
    ([label, all]) => `${label} for ${counted(all.length, 'process')}`,
  );
  return [
    ...(counts.length > 0 ? [`Labels assumed: ${counts.join(', ')}.`] : []),
    ...(needsLabels && bare.length > 0
      ? [
          `No label is assumed for ${counted(bare.length, 'process')}, since the trace has none. A policy takes the recorded request, if any, as declared. Give labels with --labels${form}`,
        ]
      : []),
  ];
}
