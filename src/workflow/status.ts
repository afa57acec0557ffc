// Where a run stands, whether or not its driver lives.
import type { TaskStatus } from '../history/journal/entries.ts';
import { JournalState } from '../history/journal/state.ts';
import { groupBy } from '../lib/group-by.ts';
import { defined } from '../lib/plain.ts';
import type { RunStatus } from '../plugin/events.ts';
import { liveDriverOf } from './lock.ts';
import type { WorkflowTask } from './result.ts';
import { type RunningAttempt, type Standing, standingsIn, type State } from './standings.ts';

export interface RunOverview {
  /** `interrupted` means that its driver died. */
  readonly status: RunStatus | 'running' | 'interrupted';
  readonly name?: string;
  readonly executor?: string;
  /** Of the last driver. */
  readonly start?: number;
  readonly complete?: number;
  /** How many tasks of each name are in each state. */
  readonly counts: readonly ({ name: string } & Record<State, number>)[];
  readonly running: readonly RunningAttempt[];
  /** The tasks that ended in another way than by completing. */
  readonly unfinished: readonly WorkflowTask[];
}

export async function readOverview(dir: string): Promise<RunOverview> {
  // Asked first, so that a run which ends meanwhile is not taken for one that died.
  const isLive = liveDriverOf(dir) !== undefined;
  const journal = await JournalState.read(dir);
  return overviewOf(journal, standingsIn(journal, dir), isLive);
}

export function overviewOf(
  { run, end, ends }: JournalState,
  standings: readonly Standing[],
  isLive: boolean,
): RunOverview {
  const byName = groupBy(
    standings.filter(({ cached, state }) => !cached && state !== 'removed' && state !== 'waiting'),
    ({ name }) => name,
  );
  const counts = (run?.tasks ?? []).map(({ name, count, cached }) => {
    const begun = byName.get(name) ?? [];
    const having = (wanted: State): number => begun.filter(({ state }) => state === wanted).length;
    return {
      name,
      completed: cached + having('completed'),
      running: having('running'),
      queued: having('queued'),
      waiting: Math.max(0, count - cached - begun.length),
      ignored: having('ignored'),
      failed: having('failed'),
      cancelled: having('cancelled'),
      skipped: having('skipped'),
    };
  });

  const byId = new Map(standings.map((standing) => [standing.id, standing]));
  const statuses = new Map<string, TaskStatus>(ends.map(({ taskId, status }) => [taskId, status]));
  const unfinished = [...statuses].flatMap(([id, status]) => {
    const { name, tag, row, state, reason, attempts } = byId.get(id)!;
    if (status === 'completed' || state === 'removed') return [];
    const own = status === 'skipped' ? [] : attempts;
    return defined({ id, name, tag, row, status, reason, attempts: own });
  });
  return defined({
    status: end?.status ?? (isLive ? 'running' : 'interrupted'),
    name: run?.name,
    executor: run?.executor,
    start: run?.start,
    complete: end?.time,
    counts,
    running: standings.flatMap(({ running }) => running ?? []).sort((a, b) => a.submit - b.submit),
    unfinished,
  });
}
