// Whose jobs a history holds: telling their names apart, and taking one person's out.
import type { RecordedAttempt, Trace } from '../history/trace.ts';
import { counted } from '../lib/counted.ts';
import { groupBy } from '../lib/group-by.ts';
import { invalid } from '../model/errors.ts';

/** A job must be of one of the users, if any is given, and likewise of one of the accounts. */
export interface Owners {
  readonly user?: readonly string[];
  readonly account?: readonly string[];
}

/** Some of a history's jobs. */
export type Jobs = Required<Pick<Trace, 'tasks' | 'running'>>;

const OWNERS = ['user', 'account'] as const;

/** Makes the lookup of a record's process. Where several users have that name, it is like `run.sh (ann)`. */
export function namesIn({ records, running = [] }: Trace): (record: RecordedAttempt) => string {
  const shared = sharedNames(records.concat(running));
  return ({ process, user }) =>
    shared.has(process) ? `${process} (${user ?? 'no user'})` : process;
}

function sharedNames(records: readonly RecordedAttempt[]): Set<string> {
  const [firstUsers, shared] = [new Map<string, string>(), new Set<string>()];
  for (const { process, user } of records) {
    if (user === undefined) continue;
    if (!firstUsers.has(process)) firstUsers.set(process, user);
    else if (firstUsers.get(process) !== user) shared.add(process);
  }
  return shared;
}

/** The same history, in which no process is that of two users. */
export function toldApart(trace: Trace): Trace {
  const nameOf = namesIn(trace);
  const renamed = new Map<RecordedAttempt, RecordedAttempt>();
  for (const record of trace.records.concat(trace.running ?? [])) {
    const process = nameOf(record);
    if (process !== record.process) renamed.set(record, { ...record, process });
  }
  if (renamed.size === 0) return trace;
  const swap = (records: readonly RecordedAttempt[]): RecordedAttempt[] =>
    records.map((record) => renamed.get(record) ?? record);
  const { records, tasks, running = [] } = trace;
  return { ...trace, records: swap(records), tasks: tasks.map(swap), running: swap(running) };
}

/** Each user's jobs, under their own names. Jobs with no user are left out, and it throws if all are. */
export function jobsByUser({ tasks, running = [], file }: Trace): Map<string, Jobs> {
  const runningBy = groupBy(running, ({ user }) => user);
  const byUser = new Map<string, Jobs>();
  for (const [user, own] of groupBy(tasks, ([first]) => first!.user))
    if (user !== undefined) byUser.set(user, { tasks: own, running: runningBy.get(user) ?? [] });
  if (byUser.size === 0) throw invalid(`--by user: ${namesNo('user')}`, { file });
  return byUser;
}

export function namesNo(field: string): string {
  return `this history names no ${field}. The output of sacct does, given the columns User, Account and Partition.`;
}

export function namesOwners(owners: Owners): boolean {
  return OWNERS.some((field) => owners[field]);
}

/**
 * The history of those owners alone. It keeps nothing that speaks of others' jobs, such as the reader's
 * notes. It throws if they have no job that ended.
 */
export function ownedBy(trace: Trace, owners: Owners): Trace {
  if (!namesOwners(owners)) return trace;
  const { file, source, timed, jobLog, runs } = trace;
  const fields = OWNERS.filter((field) => owners[field]);
  for (const field of fields) {
    const known = new Set(trace.records.map((record) => record[field]));
    const absent = owners[field]!.find((name) => !known.has(name));
    if (absent === undefined) continue;
    const problem = [...known].some(Boolean)
      ? `no job of ${JSON.stringify(absent)} has ended in this history. To see who is in it, use replay --by ${field}.`
      : namesNo(field);
    throw invalid(`--${field}: ${problem}`, { file });
  }
  const isTheirs = (record: RecordedAttempt): boolean =>
    fields.every((field) => owners[field]!.includes(record[field]!));
  const whose = fields.map((field) => `${field} ${owners[field]!.join(' or ')}`).join(' and ');
  const tasks = trace.tasks.filter(([first]) => isTheirs(first!));
  if (tasks.length === 0) throw invalid(`no job has both ${whose}.`, { file });
  return {
    file,
    source,
    timed,
    runs,
    isPart: true,
    // Some users' jobs alone would not queue as they did, so no machine is assumed for them.
    jobLog: jobLog && { ...jobLog, processors: undefined },
    records: tasks.flat(),
    tasks,
    running: trace.running?.filter(isTheirs),
    skipped: trace.skipped.map((rows) => ({ ...rows, example: undefined })),
    notes: [`This is only the ${counted(tasks.length, 'job')} of ${whose}.`],
  };
}
