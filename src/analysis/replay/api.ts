// What a replay is given, and what it finds of one policy.
import type { Accounts, Measure, Prices } from './account.ts';
import type { Finish, Policy } from './drive.ts';
import type { Grouping } from './groups.ts';
import type { Labels } from './labels.ts';
import type { HistoryOf } from './samples.ts';

export interface NamedCluster {
  readonly name: string;
  readonly cluster: NonNullable<Policy['cluster']>;
}

export interface ReplayOptions {
  /** Each has its `name` in the result. */
  readonly policies?: readonly (Policy & { readonly name: string })[];
  /** Where the recorded requests are queued. A policy's are queued on its own cluster. */
  readonly cluster?: Policy['cluster'];
  /** Set where the caller simulates the queue itself. A cluster is then for fit only, and no task need be measured. */
  readonly withArrivals?: boolean;
  /** How many of a pipeline's tasks are handed over at once. The default is the most that the trace shows. */
  readonly slots?: number;
  /** Set for a run in an engine, whose rules round the memory that a policy chose, and keep it at this or above. */
  readonly minMemory?: number;
  readonly labels?: Labels;
  readonly prices?: Prices;
  /** What each of the result's `processes` stands for. */
  readonly by?: Grouping;
}

/** Reserved hours, or money, of the tasks that a policy completed and whose requests are known. */
export interface Saving {
  /** What those tasks reserved in the recorded run. */
  of: number;
  /** Below 0 if the policy reserved more. */
  saved: number;
}

export type Savings = Partial<Record<Measure | 'cost', Saving>>;

export interface PolicyReplay extends Accounts {
  readonly name: string;
  readonly saving: Savings;
  readonly processes: readonly (Accounts['processes'][number] & { readonly saving: Savings })[];
  /** The first task that it lost, and why. */
  readonly firstLoss?: string;
  readonly finish?: Finish;
  /** Which samples its history was of. */
  readonly history?: HistoryOf;
  /** How many records that history had, if any. */
  readonly historySize?: number;
}
