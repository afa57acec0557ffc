import type { Grant } from '../cluster/allocation.ts';
import type { Demand, Placement } from './demand.ts';
import type { Start } from './timeline.ts';

/** When a task came. It keeps this when it is sized again, or preempted. */
export interface Arrival {
  readonly time: number;
  /** Tells apart those that came at the same time. */
  readonly number: number;
}

/** Within a priority, the tickets of an account with a lower rank go first. */
export interface Account {
  readonly name: string;
  rank: number;
  /** If so, its tickets go behind those of the other accounts, whatever their priorities. */
  isDemoted: boolean;
}

/** A change to the place of an account. */
export type Standing = Pick<Account, 'rank'> | Pick<Account, 'isDemoted'>;

/** When a running attempt is expected to end, if that is before its limit. */
export interface Forecast {
  readonly time: number;
  index: number;
}

const NO_ACCOUNT: Account = { name: '', rank: 0, isDemoted: false };

/** Whoever waits with a ticket. The scheduler calls it with nothing reserved or lifted, so it may call back. */
export interface Client {
  /** What to call it, in telling another why that waits. */
  readonly name: string;
  /** Whether it answers `onTurn` by sizing the attempt again, and passing that to `revise`. */
  readonly resizes: boolean;
  /** Whether its host has a plugin that sizes tasks. If not, sizing one again changes nothing. */
  readonly hasSizers: boolean;
  /** The ticket now holds its capacity; or, if it still waits, it is time to size it again. */
  onTurn(isStale: boolean): void;
  /** The ticket has begun to wait; or, with `isNew` false, its promise may have moved. */
  onWait(isNew: boolean): void;
  /** The ticket's attempt should stop, and release its capacity. */
  onPreempt(): void;
  /** Others are about to be stopped for the ticket. That happens when it calls `proceed`. */
  beforePreempting(proceed: () => void): void;
  /** What the ticket holds has lost the node, or other vertex, at this path. */
  onNodeLeft(path: string): void;
  /** The cluster's `layout` has changed while the ticket waits, so its demands may be out of date. */
  onLayout(): void;
  /** Nodes have left, or their drains have changed, while the ticket waits. */
  onShrink(): void;
}

/** One attempt's place in the queue, and then the capacity that it holds. Only the scheduler changes it. */
export class Ticket {
  readonly client: Client;
  readonly arrival: Arrival;
  /** Its alternatives, of which the first that fits is taken. */
  demands: readonly Demand[];
  /** Set as it joins the queue. */
  account = NO_ACCOUNT;
  state: 'new' | 'waiting' | 'holding' | 'ended' = 'new';
  /** What it holds, and since when. */
  placement?: Placement;
  start = 0;
  /** While it holds: its place among those that do, and when it should end. */
  index = 0;
  forecast?: Forecast;
  /** Counts the scheduler's starts, to order those of one moment. */
  startNumber = 0;
  /** Whether its attempt has been told to stop, or has ended. */
  isStopping = false;

  /** The scheduler's counts of passes and of records when it was last sized. */
  sizedInPass = -1;
  sizedAfterRecords = -1;
  /** Whether sizing it again has changed it. */
  hasChanged = false;
  /** How often it has been overtaken: on a meter, by its key, or in the tree, by `TREE`. */
  overtakings?: Map<string, number>;
  /** While it waits near the front: when and where it will start. */
  promise?: Start;
  /** While it waits: its numbers, once a scan has needed them. */
  row?: readonly number[];
  /** The earliest start that it was promised as another passed it. */
  earliestPromise = Infinity;
  /** The places that it reserves in the tree, with what they were chosen for. */
  places?: { readonly key: string; readonly grants: readonly Grant[] };

  constructor(client: Client, arrival: Arrival, demands: readonly Demand[]) {
    this.client = client;
    this.arrival = arrival;
    this.demands = demands;
  }
}

/** Tasks in a group go first, since the group already holds capacity. Then accounts that are not demoted, higher priority, and lower rank. */
export function comparePriority(a: Ticket, b: Ticket): number {
  const ours = a.demands[0]!;
  const theirs = b.demands[0]!;
  return (
    theirs.depth - ours.depth ||
    Number(a.account.isDemoted) - Number(b.account.isDemoted) ||
    theirs.priority - ours.priority ||
    a.account.rank - b.account.rank
  );
}

/** The order of the queue. */
export function compareTickets(a: Ticket, b: Ticket): number {
  const ours = a.demands[0]!;
  const theirs = b.demands[0]!;
  return (
    comparePriority(a, b) ||
    a.arrival.time + ours.handicap - (b.arrival.time + theirs.handicap) ||
    a.arrival.number - b.arrival.number
  );
}
