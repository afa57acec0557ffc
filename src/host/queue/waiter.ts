import type { Booking, Reservation } from '../booking.ts';
import type { HeldLease } from '../lease.ts';

/** An attempt in the queue. */
export interface Waiter {
  /** Its alternatives, of which the first that fits is taken. */
  readonly bookings: readonly Booking[];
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
  reserved?: Reservation[];
}

export function compareWaiters(a: Waiter, b: Waiter): number {
  return b.depth - a.depth || b.priority - a.priority || a.arrival - b.arrival;
}
