// What attempts reserved, used and wasted. Recorded and replayed attempts are counted alike.
import type { RecordedTask } from '../../history/trace.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../../model/measurements.ts';
import { GB, HOUR } from '../../model/units.ts';

export const MEASURES = ['memory', 'cpu', 'gpu'] as const;

export type Measure = (typeof MEASURES)[number];

/** The price of an hour of one GB, cpu or GPU. */
export type Prices = Partial<Record<Measure, number>>;

/** What weighs the measures against each other where no prices are given. Only the ratios matter. */
export const USUAL_PRICES: Prices = { cpu: 0.04, memory: 0.005, gpu: 1 };

/** Of what was reserved, a smaller share is not worth a mention. */
const NOTABLE = 0.01;

/** GB-hours, cpu-hours or GPU-hours. */
export interface Hours {
  /** Left out if no task's request is known, as are `unused`, `lost` and `wasted`. */
  reserved?: number;
  /** Reserved above the measured use, however the attempt ended. Left out if no attempt was measured. */
  unused?: number;
  /** Used by attempts that did not complete. For one that was not measured, it is all that it reserved. */
  lost?: number;
  /** `unused` and `lost` together. Left out if the first is unknown and the second is 0. */
  wasted?: number;
  /** By completed attempts, whether or not their request is known. */
  used: number;
  /** Reserved by attempts whose use was not measured, so that any of it may have been unused. */
  unmeasured: number;
  /** How many tasks have no known request. */
  unknown: number;
}

export interface Account extends Record<Measure, Hours> {
  tasks: number;
  failedAttempts: number;
  /** Tasks whose last attempt did not complete. */
  lostTasks: number;
  /** The time limits of the attempts that had one, and how long those ran, in hours. */
  time: { limit: number; used: number };
  /** Money, if there are prices. What is unknown of a measure adds nothing. */
  cost?: { reserved: number; unused: number; lost: number; wasted: number };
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

/** Whether so much was not measured that `unused` and `wasted` are only the least that they can be. */
export function isAtLeast({ reserved = 0, unmeasured }: Hours): boolean {
  return unmeasured > NOTABLE * reserved;
}

/** The share of their time limits that attempts used; undefined if none had a limit. */
export function limitUseOf({ time }: Account): number | undefined {
  return time.limit > 0 ? time.used / time.limit : undefined;
}

/** The account of one task. Only a {@link Ledger} leaves out what was not measured. */
export function accountOf(attempts: RecordedTask): Account {
  const account = emptyAccount();
  for (const record of attempts) {
    const { status, cause, memory, cpus, time, accelerator = 0 } = record;
    // Sampling misses the peak that kills an attempt, which used all that it had.
    const peak = cause === 'out-of-memory' ? memory : peakOf(record);
    const runtime = runtimeOf(record) / HOUR;
    const hours = runtime * (record.nodeCount ?? 1);
    const charge = (entry: Hours, request?: number, use?: number): void => {
      if (status === 'COMPLETED') entry.used += (use ?? 0) * hours;
      if (request === undefined) return void (entry.unknown = 1);
      const unused = Math.max(0, request - (use ?? request));
      const lost = status === 'COMPLETED' ? 0 : request - unused;
      entry.reserved = (entry.reserved ?? 0) + request * hours;
      entry.unused = (entry.unused ?? 0) + unused * hours;
      entry.lost = (entry.lost ?? 0) + lost * hours;
      entry.wasted = entry.unused + entry.lost;
      if (use === undefined) entry.unmeasured += request * hours;
    };
    charge(account.memory, memory ? memory / GB : undefined, peak && peak / GB);
    charge(account.cpu, cpus || undefined, busyCpusOf(record));
    charge(account.gpu, accelerator, record.busyGpus);
    if (time) {
      account.time.limit += time / HOUR;
      account.time.used += Math.min(runtime, time / HOUR);
    }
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
      ...settled(account, prices),
    })).sort(
      (a, b) =>
        (b.cost?.wasted ?? 0) - (a.cost?.wasted ?? 0) ||
        (b.memory.wasted ?? 0) - (a.memory.wasted ?? 0) ||
        b.memory.used - a.memory.used,
    );
    return { total: settled(total, prices), processes };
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

/**
 * Ranks by the price of what was never used, which is how people's jobs are compared. A busy job that saves
 * its work at the time limit looks lost, and no history tells it from one that was.
 */
export function rankedByUnused({ total, processes }: Accounts, prices = USUAL_PRICES): Accounts {
  const priceOf = (account: Account): number => costOf(prices, (one) => account[one].unused);
  return { total, processes: processes.toSorted((a, b) => priceOf(b) - priceOf(a)) };
}

export function costOf(prices: Prices, hoursOf: (measure: Measure) => number | undefined): number {
  return MEASURES.reduce((sum, one) => sum + (prices[one] ?? 0) * (hoursOf(one) ?? 0), 0);
}

function settled(sums: Account, prices?: Prices): Account {
  const account = { ...sums };
  for (const measure of MEASURES) {
    const { reserved = 0, unmeasured, lost } = sums[measure];
    if (unmeasured > 0 && unmeasured >= reserved)
      account[measure] = { ...sums[measure], unused: undefined, wasted: lost || undefined };
  }
  if (!prices) return account;
  const of = (part: keyof Hours): number => costOf(prices, (measure) => sums[measure][part]);
  const cost = {
    reserved: of('reserved'),
    unused: of('unused'),
    lost: of('lost'),
    wasted: of('wasted'),
  };
  return { ...account, cost };
}

function emptyAccount(): Account {
  // prettier-ignore
  const none = (): Hours => ({
    reserved: undefined, unused: undefined, lost: undefined, wasted: undefined, used: 0, unmeasured: 0, unknown: 0,
  });
  const [memory, cpu, gpu, time] = [none(), none(), none(), { limit: 0, used: 0 }];
  return { tasks: 0, failedAttempts: 0, lostTasks: 0, memory, cpu, gpu, time };
}

function addTo(sum: Account, account: Account): void {
  sum.tasks += account.tasks;
  sum.failedAttempts += account.failedAttempts;
  sum.lostTasks += account.lostTasks;
  sum.time.limit += account.time.limit;
  sum.time.used += account.time.used;
  addHours(sum.memory, account.memory);
  addHours(sum.cpu, account.cpu);
  addHours(sum.gpu, account.gpu);
}

function addHours(sum: Hours, hours: Hours): void {
  sum.used += hours.used;
  sum.unknown += hours.unknown;
  if (hours.reserved === undefined) return;
  sum.reserved = (sum.reserved ?? 0) + hours.reserved;
  sum.unused = (sum.unused ?? 0) + hours.unused!;
  sum.lost = (sum.lost ?? 0) + hours.lost!;
  sum.wasted = sum.unused + sum.lost;
  sum.unmeasured += hours.unmeasured;
}
