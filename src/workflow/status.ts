// Where a run stands, whether or not its driver lives.
import { join } from 'node:path';
import type { RunStatus } from '../plugin/events.ts';
import { groupBy } from '../lib/group-by.ts';
import { defined } from '../lib/plain.ts';
import type { Resources } from '../model/resources.ts';
import type { Row } from '../model/row.ts';
import { type JobState, jobStateIn } from '../executors/job-state.ts';
import { liveDriverOf } from './lock.ts';
import { type OpenAttempt, JournalState } from '../history/journal/state.ts';
import type { TaskStatus } from '../history/journal/entries.ts';
import type { WorkflowTask } from './result.ts';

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

export interface RunOverview {
  /** `interrupted` means that its driver died. */
  readonly status: RunStatus | 'running' | 'interrupted';
  readonly name?: string;
  readonly executor?: string;
  /** Of the last driver. */
  readonly start?: number;
  readonly complete?: number;
  /** How many tasks of each name are in each state. */
  readonly counts: readonly ({ name: string } & Record<(typeof STATES)[number], number>)[];
  readonly running: readonly RunningAttempt[];
  /** The tasks that ended in another way than by completing. */
  readonly unfinished: readonly WorkflowTask[];
}

export interface RunningAttempt extends JobState {
  readonly name: string;
  readonly tag?: string;
  readonly row?: Row;
  readonly attempt: number;
  readonly resources: Resources;
  readonly submit: number;
  readonly nativeId?: string;
  readonly workdir: string;
}

export async function readOverview(dir: string): Promise<RunOverview> {
  // Asked first, so that a run which ends meanwhile is not taken for one that died.
  const isLive = liveDriverOf(dir) !== undefined;
  const { run, end, ends, open, records, tasks } = await JournalState.read(dir);
  const running = [...open.values()].map((attempt) => runningOf(attempt, dir));
  const runningByName = groupBy(running, ({ name }) => name);
  // A task whose attempt could not be reached has ended for its driver, but may still run.
  const unsettled = new Set([...open.values()].map(({ start }) => start.attempt.taskId));
  const settled = ends.filter(({ taskId }) => !unsettled.has(taskId));
  const endsByName = groupBy(settled, ({ name }) => name);

  const counts = (run?.tasks ?? []).map(({ name, count, cached }) => {
    const ended = endsByName.get(name) ?? [];
    const having = (wanted: TaskStatus): number =>
      ended.filter(({ status }) => status === wanted).length;
    const busy = runningByName.get(name) ?? [];
    const queued = busy.filter(({ state }) => state === 'queued').length;
    return {
      name,
      completed: cached + having('completed'),
      running: busy.length - queued,
      queued,
      waiting: Math.max(0, count - cached - ended.length - busy.length),
      ignored: having('ignored'),
      failed: having('failed'),
      cancelled: having('cancelled'),
      skipped: having('skipped'),
    };
  });

  const last = new Map(records.map((record) => [record.taskId, record]));
  const unfinished = ends
    .filter(({ status }) => status !== 'completed')
    .map(({ taskId: id, name, tag, row, status, reason }) => {
      const { attempts = [] } = tasks.get(id) ?? {};
      const wasRefused = status !== 'skipped' && last.has(id) && last.get(id) !== attempts.at(-1);
      return defined({
        id,
        name,
        tag,
        row,
        status,
        reason,
        attempts: wasRefused ? [last.get(id)!] : status === 'skipped' ? [] : attempts,
      });
    });
  const status = end?.status ?? (isLive ? 'running' : 'interrupted');
  return defined({
    status,
    name: run?.name,
    executor: run?.executor,
    start: run?.start,
    complete: end?.time,
    counts,
    running,
    unfinished,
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
