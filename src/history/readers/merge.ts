// Several histories as one.
import { formatSize, SECOND } from '../../model/units.ts';
import { remembered, SOURCES } from '../sources.ts';
import type { RecordedAttempt, RecordedTask, Trace } from '../trace.ts';
import { withResumesJoined } from './resumes.ts';

const HASH = /^[\da-f]{8}$/;

/**
 * An attempt that several histories have is given once: one that a resumed run took from its cache,
 * or a job in two outputs of `sacct` whose dates overlap.
 */
export function mergeTraces(traces: readonly Trace[]): Trace {
  const first = traces[0]!;
  if (traces.length === 1)
    return first.source === remembered
      ? { ...first, tasks: withResumesJoined(first.tasks, traces) }
      : first;

  const tasks: RecordedAttempt[][] = [];
  const taskByAttempt = new Map<string, RecordedAttempt[]>();
  const rank = ({ source }: Trace): number => SOURCES.findIndex((one) => one === source);
  const ranked = traces.toSorted((a, b) => rank(a) - rank(b));
  for (const trace of ranked) {
    // Rows of one file that look alike are different attempts, so its keys are noted afterwards.
    const added: [key: string, task: RecordedAttempt[]][] = [];
    for (const attempts of trace.tasks) {
      const keys = attempts.map(keyOf);
      const known = attempts.map(
        ({ id, process }, i) =>
          taskByAttempt.get(keys[i]!) ?? taskByAttempt.get(`${id} ${process}`),
      );
      const task = known.findLast(Boolean) ?? [];
      if (task.length === 0) tasks.push(task);
      for (const [i, attempt] of attempts.entries()) {
        if (known[i]) continue;
        task.push(attempt);
        added.push([keys[i]!, task]);
        const hash = hashBehind(attempt);
        if (hash) added.push([`${hash} ${attempt.process}`, task]);
      }
      task.sort(bySubmit);
    }
    for (const [key, task] of added) taskByAttempt.set(key, task);
  }

  const kept = new Set(tasks.flat());
  const used = ranked.filter(({ records }) => records.some((record) => kept.has(record)));
  const { source } = used.at(-1) ?? first;
  // What a mixed history lacks is most likely lacking in its poorest source.
  const { toMeasure, toRecordRequests } = source;
  const logs = used.map(({ jobLog }) => jobLog);
  const isOneLog = logs.every((log) => log && log.scheduler === logs[0]?.scheduler);
  const running = traces.flatMap((trace) => trace.running ?? []);
  const ended = new Set(running.length > 0 ? tasks.map((task) => task.at(-1)!.id) : []);
  return {
    runs: latestRuns(traces),
    running: running.filter(({ id }) => !ended.has(id)),
    jobLog: isOneLog ? (logs.find((log) => log!.lacksEligible) ?? logs[0]) : undefined,
    source: used.every((one) => one.source === source) ? source : { toMeasure, toRecordRequests },
    records: traces.flatMap(({ records }) => records.filter((record) => kept.has(record))),
    tasks: withResumesJoined(
      withRetriesJoined(tasks.sort((a, b) => bySubmit(a[0]!, b[0]!))),
      traces,
    ),
    skipped: traces.flatMap(({ skipped }) => skipped),
    notes: [...new Set(traces.flatMap(({ notes }) => notes))],
    timed: traces.every(({ timed }) => timed),
  };
}

/** Of two copies of a run's folder, the one that went further tells of the run. */
function latestRuns(traces: readonly Trace[]): Trace['runs'] {
  const all = traces.flatMap(({ runs = [] }) => runs);
  all.sort((a, b) => a.run.start - b.run.start || a.records.length - b.records.length);
  return [...new Map(all.map((one) => [`${one.run.id} ${one.run.start}`, one])).values()];
}

function bySubmit(a: RecordedAttempt, b: RecordedAttempt): number {
  return a.submit - b.submit;
}

/**
 * The key is only as exact as a trace in human units, so that one matches the report of its run.
 * Such a trace names no time zone, so beside a hash of Nextflow's, only the quarter hour's seconds count.
 */
function keyOf({ id, submit, peakRss = 0, name }: RecordedAttempt): string {
  const second = Math.floor(submit / SECOND) % (HASH.test(id) ? 900 : Infinity);
  return `${id} ${second} ${formatSize(peakRss)} ${name}`;
}

/** allot's record of a Nextflow task has an id and a submit time of its own, but its folder gives Nextflow's hash. */
function hashBehind({ id, workdir = '' }: RecordedAttempt): string | undefined {
  if (HASH.test(id)) return undefined;
  return /\/([\da-f]{2})\/([\da-f]{6})[\da-f]{24}$/.exec(workdir)?.slice(1).join('');
}

/** A failure can be on one page of Seqera's tasks, and its retry on the next. */
function withRetriesJoined(tasks: readonly RecordedAttempt[][]): RecordedTask[] {
  const awaited = new Map<string, RecordedAttempt[][]>();
  return tasks.filter((task) => {
    const earlier = awaited.get(`${task[0]!.attempt} ${task[0]!.name}`)?.pop();
    earlier?.push(...task);
    const { errorAction, attempt, name } = task.at(-1)!;
    if (errorAction === 'RETRY') {
      const key = `${attempt + 1} ${name}`;
      if (!awaited.has(key)) awaited.set(key, []);
      awaited.get(key)!.push(earlier ?? task);
    }
    return !earlier;
  });
}
