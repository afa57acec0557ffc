// How each task of a run stands. `allot status` and the report both tell it from here.
import { join } from 'node:path';
import { type JobState, jobStateIn } from '../executors/job-state.ts';
import type { Entry } from '../history/journal/entries.ts';
import type { JournalState, OpenAttempt, TaskHistory } from '../history/journal/state.ts';
import { groupBy } from '../lib/group-by.ts';
import { defined } from '../lib/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Resources } from '../model/resources.ts';
import type { Row } from '../model/row.ts';
import { changeBetween } from './fingerprints.ts';

export const STATES = [
  'completed',
  'running',
  'queued',
  'waiting',
  'ignored',
  'failed',
  'cancelled',
  'skipped',
] as const;

export type State = (typeof STATES)[number];

interface Named {
  readonly name: string;
  readonly tag?: string;
  readonly row?: Row;
}

export interface RunningAttempt extends JobState, Named {
  readonly attempt: number;
  readonly resources: Resources;
  readonly submit: number;
  readonly nativeId?: string;
  readonly workdir: string;
}

export interface Standing extends Named {
  readonly id: string;
  /** A `removed` task was in the jobspec of an earlier driver only. */
  readonly state: State | 'removed';
  /** Set if it had completed before the run was last resumed. */
  readonly cached?: boolean;
  /** Why it was skipped, cancelled, refused or removed. */
  readonly reason?: string;
  /** Those that led to its state. */
  readonly attempts: readonly TraceRecord[];
  /** Those from before it last started afresh, each with why it no longer counts. */
  readonly earlier: readonly { readonly record: TraceRecord; readonly why: string }[];
  readonly running?: RunningAttempt;
}

/** Each task that the journal names. It only counts those that no driver has come to yet. */
export function standingsIn(journal: JournalState, dir: string): Standing[] {
  const startOf = new Map(journal.starts.map((start) => [start.attempt.id, start]));
  const lastStarts = new Map(journal.starts.map((start) => [start.attempt.taskId, start]));
  const records = groupBy(journal.records, ({ taskId }) => taskId);
  const latest = new Set(journal.records.slice(journal.recordsBeforeRun));
  const ends = new Map(journal.ends.map((end) => [end.taskId, end]));
  const open = new Map([...journal.open.values()].map((one) => [one.start.attempt.taskId, one]));
  const names = new Map<string, Named>([
    ...journal.records.map(({ taskId, process, tag }) => [taskId, { name: process, tag }] as const),
    ...lastStarts,
    ...journal.ends
      .filter(({ taskId }) => !lastStarts.has(taskId))
      .map((e) => [e.taskId, e] as const),
  ]);
  const removed = new Map(
    journal.run?.removed?.map(({ taskId, reason }) => [taskId, reason]) ??
      evidentlyRemoved(journal, names).map((id) => [id, undefined]),
  );
  const hasCached = new Set(journal.run?.tasks.flatMap(({ name, cached }) => (cached ? name : [])));

  return Array.from(names, ([id, { name, tag, row }]): Standing => {
    const all = records.get(id) ?? [];
    const task = { id, name, tag, row };
    const running = open.has(id) ? runningOf(open.get(id)!, dir) : undefined;
    if (removed.has(id)) {
      const why = removed.get(id) ?? 'it left the jobspec';
      const earlier = all.map((record) => ({ record, why }));
      return { ...task, state: 'removed', reason: why, attempts: [], earlier, running };
    }

    const end = ends.get(id);
    const past = journal.isOutdated(id) ? undefined : journal.tasks.get(id);
    const endedBefore = past?.ended && !latest.has(past.attempts.at(-1)!);
    const cached = endedBefore && past.ended === 'completed' && !end && hasCached.has(name);
    const history = endedBefore && !cached ? undefined : past;
    // What was refused or withdrawn before it started has a record and no start.
    const counts = (record: TraceRecord): boolean =>
      history?.attempts.includes(record) || (latest.has(record) && !startOf.has(record.id));
    const whyNot = ({ id: attempt }: TraceRecord): string => {
      const [then, now] = [startOf.get(attempt), lastStarts.get(id)];
      const change = then && changeBetween(then.fingerprint, now!.fingerprint);
      return change ?? journal.whyAfresh.get(attempt) ?? 'the run was resumed';
    };
    return {
      ...task,
      state: stateOf(running, end, history),
      cached,
      reason: end?.reason,
      attempts: all.filter(counts),
      earlier: all.filter((one) => !counts(one)).map((record) => ({ record, why: whyNot(record) })),
      running,
    };
  });
}

/** A task whose attempt could not be reached has ended for its driver, but may still run. */
function stateOf(running?: RunningAttempt, end?: Entry<'task'>, history?: TaskHistory): State {
  if (running) return running.state === 'queued' ? 'queued' : 'running';
  return end?.status ?? history?.ended ?? 'waiting';
}

/**
 * An older journal does not list the removed tasks. A task is one of them if all the tasks of its name
 * are accounted for without it. Which of the completed ones are cached cannot be told, so they all stay.
 */
function evidentlyRemoved(journal: JournalState, names: ReadonlyMap<string, Named>): string[] {
  const seen = new Set([
    ...journal.ends.map(({ taskId }) => taskId),
    ...[...journal.open.values()].map(({ start }) => start.attempt.taskId),
  ]);
  const seenByName = groupBy(seen, (id) => names.get(id)!.name);
  const stages = new Map(journal.run?.tasks.map((stage) => [stage.name, stage]));
  return [...names].flatMap(([id, { name }]) => {
    const { count = 0, cached = 0 } = stages.get(name) ?? {};
    const mayBeCached = cached > 0 && journal.tasks.get(id)?.ended === 'completed';
    const mayWait = count > cached + (seenByName.get(name)?.length ?? 0);
    return seen.has(id) || mayBeCached || mayWait ? [] : id;
  });
}

function runningOf({ start, nativeId }: OpenAttempt, dir: string): RunningAttempt {
  const { name, tag, row, attempt, time } = start;
  const workdir = join(dir, start.workdir);
  return defined({
    name,
    tag,
    row,
    attempt: attempt.number,
    ...jobStateIn(workdir),
    resources: attempt.resources,
    submit: time,
    nativeId,
    workdir,
  });
}
