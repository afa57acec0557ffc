import type { Booking, Reservation } from '../booking.ts';
import type { HeldLease } from '../lease.ts';

/** An attempt in the queue. */
export interface Waiter {
  /** Its alternatives, of which the first that fits is taken. */
  readonly bookings: readonly Booking[];
  /** It then goes first of all: those who wait for that meter may be waiting for its group to end. */
  readonly sharesGroupsMeter: boolean;
  /** How many groups it is in. Their tasks go first, since a group already holds capacity. */
  readonly depth: number;
  readonly priority: number;
  readonly arrival: number;
  readonly mayPreempt: boolean;
  readonly mayResize: boolean;
  /** Set when it gets its turn. */
  lease?: HeldLease;
  /** With no lease, it is asked to be sized again and to come back. */
  onTurn?: (lease?: HeldLease) => void;

  /** The key of its line while it waits, and its index there. */
  line?: string;
  index: number;
  overtaken: number;
  /** What it keeps from later tasks, having been overtaken too often. */
  reserved?: Reserved;
}

export interface Reserved {
  /** One for each part of each booking. */
  readonly parts: readonly Reservation[];
  /** How many places in the tree each was meant to have. */
  readonly places: number;
  /** The drains under which those were chosen, as a count of changes. */
  readonly drainChanges: number;
}

export function compareWaiters(a: Waiter, b: Waiter): number {
  return (
    Number(b.sharesGroupsMeter) - Number(a.sharesGroupsMeter) ||
    b.depth - a.depth ||
    b.priority - a.priority ||
    a.arrival - b.arrival
  );
}
