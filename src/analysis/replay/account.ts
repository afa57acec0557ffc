// What attempts reserved, used and wasted. Recorded and replayed attempts are counted alike.
import type { RecordedTask } from '../../history/trace.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../../model/measurements.ts';
import { GB, HOUR } from '../../model/units.ts';

export const MEASURES = ['memory', 'cpu', 'gpu'] as const;

export type Measure = (typeof MEASURES)[number];

/** The price of an hour of one GB, cpu or GPU. */
export type Prices = Partial<Record<Measure, number>>;

/** GB-hours, cpu-hours or GPU-hours. */
export interface Hours {
  /** Left out if no task's request is known, as is `wasted`. */
  reserved?: number;
  /** All that a failed attempt reserved, and what a completed one reserved above its measured use. */
  wasted?: number;
  /** By completed attempts, whether or not their request is known. */
  used: number;
  /** How many tasks have no known request. */
  unknown: number;
}

export interface Account extends Record<Measure, Hours> {
  tasks: number;
  failedAttempts: number;
  /** Tasks whose last attempt did not complete. */
  lostTasks: number;
  /** Money, if there are prices. */
  cost?: { reserved: number; wasted: number };
  /** What the recorded run was billed, if its history says and there are no prices. */
  billed?: number;
}

export interface Accounts {
  readonly total: Account;
  /** Worst first: by wasted money if there are prices, else by wasted memory. */
  readonly processes: readonly (Account & { readonly process: string })[];
}

/** Whether `reserved` and `wasted` leave out tasks that `used` counts. */
export function isPartial({ reserved, unknown }: Hours): boolean {
  return reserved !== undefined && unknown > 0;
}

/** The account of one task. */
export function accountOf(attempts: RecordedTask): Account {
  const account = emptyAccount();
  for (const record of attempts) {
    const { status, memory, cpus, accelerator = 0 } = record;
    const peak = peakOf(record);
    const hours = (runtimeOf(record) / HOUR) * (record.nodeCount ?? 1);
    const charge = (entry: Hours, request?: number, use?: number): void => {
      // With no measurement, as with a peak of 0, nothing is known to be wasted.
      const needed = status === 'COMPLETED' ? (use ?? request ?? 0) : 0;
      if (status === 'COMPLETED') entry.used += (use ?? 0) * hours;
      if (request === undefined) return void (entry.unknown = 1);
      entry.reserved = (entry.reserved ?? 0) + request * hours;
      entry.wasted = (entry.wasted ?? 0) + Math.max(0, request - needed) * hours;
    };
    charge(account.memory, memory ? memory / GB : undefined, peak && peak / GB);
    charge(account.cpu, cpus || undefined, busyCpusOf(record));
    charge(account.gpu, accelerator);
    if (status === 'FAILED') account.failedAttempts++;
  }
  account.tasks = 1;
  account.lostTasks = attempts.at(-1)!.status === 'COMPLETED' ? 0 : 1;
  return account;
}

/** Sums the accounts of tasks, by process. */
export class Ledger {
  readonly #processes = new Map<string, Account>();

  add(process: string, account: Account): void {
    if (!this.#processes.has(process)) this.#processes.set(process, emptyAccount());
    addTo(this.#processes.get(process)!, account);
  }

  close(prices?: Prices): Accounts {
    const total = emptyAccount();
    for (const account of this.#processes.values()) addTo(total, account);
    const processes = Array.from(this.#processes, ([process, account]) => ({
      process,
      ...priced(account, prices),
    })).sort(
      (a, b) =>
        (b.cost?.wasted ?? 0) - (a.cost?.wasted ?? 0) ||
        (b.memory.wasted ?? 0) - (a.memory.wasted ?? 0) ||
        b.memory.used - a.memory.used,
    );
    return { total: priced(total, prices), processes };
  }
}

/** What recorded tasks reserved and wasted, in all and by process, or by another group. */
export function accountsOf(
  tasks: Iterable<RecordedTask>,
  prices?: Prices,
  groupOf = (task: RecordedTask): string => task[0]!.process,
): Accounts {
  const ledger = new Ledger();
  for (const task of tasks) ledger.add(groupOf(task), accountOf(task));
  return ledger.close(prices);
}

export function costOf(prices: Prices, hoursOf: (measure: Measure) => number | undefined): number {
  return MEASURES.reduce((sum, one) => sum + (prices[one] ?? 0) * (hoursOf(one) ?? 0), 0);
}

function priced(account: Account, prices?: Prices): Account {
  if (!prices) return account;
  const reserved = costOf(prices, (measure) => account[measure].reserved);
  const wasted = costOf(prices, (measure) => account[measure].wasted);
  return { ...account, cost: { reserved, wasted } };
}

function emptyAccount(): Account {
  const none = (): Hours => ({ reserved: undefined, wasted: undefined, used: 0, unknown: 0 });
  return { tasks: 0, failedAttempts: 0, lostTasks: 0, memory: none(), cpu: none(), gpu: none() };
}

function addTo(sum: Account, account: Account): void {
  sum.tasks += account.tasks;
  sum.failedAttempts += account.failedAttempts;
  sum.lostTasks += account.lostTasks;
  addHours(sum.memory, account.memory);
  addHours(sum.cpu, account.cpu);
  addHours(sum.gpu, account.gpu);
}

function addHours(sum: Hours, { reserved, wasted = 0, used, unknown }: Hours): void {
  sum.used += used;
  sum.unknown += unknown;
  if (reserved === undefined) return;
  sum.reserved = (sum.reserved ?? 0) + reserved;
  sum.wasted = (sum.wasted ?? 0) + wasted;
}
