import type { CoreAllocation } from '../../cluster/allocation.ts';
import type { Strategy } from '../../cluster/core.ts';
import { type Booking, giveAllBack, type Reservation, takeAll } from '../booking.ts';
import type { HeldLease } from '../lease.ts';

/** The attempts to stop for a waiter, and the capacity that is then its own. */
export interface Preemption {
  readonly victims: readonly HeldLease[];
  readonly promised: readonly Reservation[];
}

/**
 * Finds attempts whose end makes room for a booking: the lowest priority first, and none that it
 * could do without. Undefined if stopping them all would not be enough.
 */
export function planPreemption(
  booking: Booking,
  candidates: readonly HeldLease[],
  strategy: Strategy,
): Preemption | undefined {
  const place = (): CoreAllocation[] | undefined => {
    const holdings = takeAll(booking, strategy);
    if (holdings) giveAllBack(holdings);
    return holdings;
  };

  let placed: CoreAllocation[] | undefined;
  const lifted: HeldLease[] = [];
  for (const lease of candidates.toSorted(cheapestFirst)) {
    lift(lease, true);
    lifted.push(lease);
    if ((placed = place())) break;
  }

  const victims: HeldLease[] = [];
  for (const lease of lifted.reverse()) {
    lift(lease, false);
    const without = placed && place();
    if (without) placed = without;
    else if (placed) {
      lift(lease, true);
      victims.push(lease);
    }
  }
  for (const lease of victims) lift(lease, false);
  return (
    placed && {
      victims,
      promised: placed.map(({ cluster: books, grants, charges }) => ({ books, grants, charges })),
    }
  );
}

/** One that is stopping anyway costs nothing, and the latest to start loses the least work. */
function cheapestFirst(a: HeldLease, b: HeldLease): number {
  return (
    Number(!a.stopped) - Number(!b.stopped) ||
    a.attempt.priority - b.attempt.priority ||
    b.start - a.start
  );
}

function lift({ holdings }: HeldLease, lifted: boolean): void {
  for (const holding of holdings) holding.cluster.lift(holding, lifted);
}
