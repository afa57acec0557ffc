// Waiting tickets that would not fit even if nothing ran, because nodes are drained for good or have not joined.
// They are kept out of the queue, where they would take the promise or the reservation of a ticket that can use it.
import type { Demand } from './demand.ts';
import type { Queue } from './queue.ts';
import type { Ticket } from './ticket.ts';

export class Unschedulable extends Set<Ticket> {
  /** Takes a ticket if it belongs here. */
  admits(ticket: Ticket): boolean {
    return !ticket.demands.some(fitsIdleTree) && Boolean(this.add(ticket));
  }

  /** Gives the queue those that have come to fit. */
  returnTo(queue: Queue): void {
    for (const ticket of this) {
      if (!ticket.demands.some(fitsIdleTree)) continue;
      this.delete(ticket);
      queue.add(ticket);
    }
  }
}

function fitsIdleTree({ tree, size }: Demand): boolean {
  if (!size || !(tree.isElastic || tree.drains.size > 0)) return true;
  const { version } = tree;
  if (size.idle?.version !== version)
    size.idle = {
      version,
      fits: tree.placesFor(size.request, 1, tree.downtime.lasting).length > 0,
    };
  return size.idle.fits;
}
