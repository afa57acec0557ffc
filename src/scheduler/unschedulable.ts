// Waiting tickets that would not fit even if nothing ran, because nodes are drained for good or have not joined.
// They are kept out of the queue, where they would take the promise or the reservation of a ticket that can use it.
import type { ClusterState } from '../cluster/cluster.ts';
import type { Demand } from './demand.ts';
import type { Queue } from './queue.ts';
import type { Size } from './size.ts';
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

/** Of each form, the largest sizes that were found to fit at one version of a tree. They answer for the smaller. */
const fitting = new WeakMap<ClusterState, { version: number; byForm: Map<string, Size[]> }>();

function fitsIdleTree({ tree, size }: Demand): boolean {
  if (!size || !(tree.isElastic || tree.drains.size > 0)) return true;
  const { version } = tree;
  if (size.unschedulableAt === version) return false;
  let known = fitting.get(tree);
  if (known?.version !== version) fitting.set(tree, (known = { version, byForm: new Map() }));
  const largest = known.byForm.get(size.form) ?? [];
  for (const other of largest) if (size.isWithin(other)) return true;

  const fits = tree.placesFor(size.request, 1, tree.downtime.lasting).length > 0;
  if (fits)
    known.byForm.set(size.form, [size, ...largest.filter((other) => !other.isWithin(size))]);
  else size.unschedulableAt = version;
  return fits;
}
