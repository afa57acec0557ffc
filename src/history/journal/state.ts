// Where a run stands, by its journal.
import { join } from 'node:path';
import { startTimeIn } from '../../executors/job-state.ts';
import type { Failure } from '../../model/outcome.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Entry, JournalEntry } from './entries.ts';
import { readJournal } from './read.ts';

/** An attempt that a driver set out to start, and whose end was not recorded. */
export interface OpenAttempt {
  readonly start: Entry<'start'>;
  /** The driver's. */
  readonly hostname: string;
  /** The run folder's path, as that driver saw it. */
  readonly dir?: string;
  /** When it began to run, if it is known to have. */
  started?: number;
  nativeId?: string;
  /** Whether the driver had begun to stop it. */
  isStopping?: boolean;
}

/** A task since it last started afresh. */
export interface TaskHistory {
  /** Of its last attempt. */
  readonly start: Entry<'start'>;
  readonly attempts: TraceRecord[];
  readonly failures: Failure[];
  open?: OpenAttempt;
  ended?: 'completed' | 'failed' | 'ignored';
}

export class JournalState {
  readonly tasks = new Map<string, TaskHistory>();
  readonly groups = new Map<string, Entry<'group'>>();
  readonly records: TraceRecord[] = [];
  readonly open = new Map<string, OpenAttempt>();
  /** Every path that any attempt had as an output. */
  readonly outputs = new Set<string>();
  /** The names under which its drivers claimed their outputs. */
  readonly claims = new Set<string>();
  /** The start of the first driver. */
  first?: Entry<'run'>;
  /** Of the last driver: its start, the tasks that it ended, and its own end. */
  run?: Entry<'run'>;
  ends: Entry<'task'>[] = [];
  end?: Entry<'end'>;
  /** How many of the records are from before the last driver. */
  recordsBeforeRun = 0;
  /** By an attempt's id, why a later driver did not go on from it. */
  readonly whyAfresh = new Map<string, string>();
  readonly starts: Entry<'start'>[] = [];
  /** The number in the name of the last attempt's folder. */
  lastWorkdir = 0;
  /** The journal's length without a torn last line. */
  intactBytes = 0;
  #outdated = new Set<string>();

  static async read(dir: string): Promise<JournalState> {
    const past = new JournalState();
    past.intactBytes = await readJournal(dir, (entry) => past.#add(entry));
    for (const open of past.open.values())
      open.started = startTimeIn(join(dir, open.start.workdir));
    return past;
  }

  /** Whether the last driver is to start this task afresh, and has not yet. */
  isOutdated(taskId: string): boolean {
    return this.#outdated.has(taskId);
  }

  #add(entry: JournalEntry): void {
    switch (entry.type) {
      case 'run':
        return this.#began(entry);
      case 'group':
        return void this.groups.set(entry.id, entry);
      case 'start':
        return this.#started(entry);
      case 'submitted':
        return void Object.assign(this.open.get(entry.id) ?? {}, { nativeId: entry.nativeId });
      case 'stop':
        return void Object.assign(this.open.get(entry.id) ?? {}, { isStopping: true });
      case 'abandoned':
        return this.#abandoned(entry);
      case 'record':
        // `allot cancel` may add to a run that has ended.
        this.end = undefined;
        return this.#recorded(entry);
      case 'task':
        return void this.ends.push(entry);
      case 'end':
        this.end = entry;
    }
  }

  #began(run: Entry<'run'>): void {
    this.first ??= run;
    if (run.claims) this.claims.add(run.claims);
    [this.run, this.ends, this.end] = [run, [], undefined];
    this.recordsBeforeRun = this.records.length;
    this.#outdated = new Set(run.afresh?.map(({ taskId }) => taskId));
    for (const { taskId, reason } of run.afresh ?? []) {
      const task = this.tasks.get(taskId);
      for (const { id } of task ? [task.start.attempt, ...task.attempts] : [])
        this.whyAfresh.set(id, reason);
    }
    for (const id of run.replaced ?? []) this.tasks.delete(id);
  }

  #started(start: Entry<'start'>): void {
    const { id, taskId, number } = start.attempt;
    const earlier = this.tasks.get(taskId);
    const isAfresh = this.#outdated.delete(taskId);
    const goesOn = earlier && !isAfresh && !earlier.ended && earlier.failures.length === number - 1;
    const { attempts = [], failures = [] } = goesOn ? earlier : {};
    const open = { start, hostname: this.run?.hostname ?? '', dir: this.run?.dir };
    this.tasks.set(taskId, { start, attempts, failures, open });
    this.open.set(id, open);
    for (const output of start.outputs ?? []) this.outputs.add(output);
    this.starts.push(start);
    this.lastWorkdir = Math.max(
      this.lastWorkdir,
      parseInt(start.workdir.slice('attempts/'.length)),
    );
  }

  #abandoned({ taskId, leftIn }: Entry<'abandoned'>): void {
    const start = this.starts.findLast(({ attempt }) => attempt.taskId === taskId);
    if (start) start.leftIn = leftIn;
    this.tasks.delete(taskId);
  }

  #recorded({ record, failure }: Entry<'record'>): void {
    this.records.push(record);
    const hadStarted = this.open.delete(record.id);
    const task = this.tasks.get(record.taskId);
    // What was cancelled or refused before it started has left the last result as it was.
    if (!task || (task.ended && !hadStarted)) return;
    task.open = undefined;
    task.attempts.push(record);
    if (record.status === 'COMPLETED') task.ended = 'completed';
    else if (record.status === 'ABORTED') return;
    else if (failure) task.failures.push({ ...failure, message: record.message });
    else task.ended = record.errorAction === 'IGNORE' ? 'ignored' : 'failed';
  }
}
