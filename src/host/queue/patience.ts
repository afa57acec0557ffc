import type { Reservation } from '../booking.ts';
import type { Reserved, Waiter } from './waiter.ts';

/** How often a waiter is overtaken before it reserves capacity, and again before it reserves more. */
const PATIENCE = 16;

/** Counts one overtaking, and says whether it is time for `reserveMore`. */
export function losesPatience(waiter: Waiter): boolean {
  return ++waiter.overtaken % PATIENCE === 0;
}

export function reserveMore(waiter: Waiter): readonly Reservation[] {
  waiter.reserved = reservedBy(waiter, 2 * (waiter.reserved?.places ?? 0) || 1);
  return waiter.reserved.parts;
}

/** What a waiter keeps from later tasks. Its places are chosen again if a drain may have changed them. */
export function reservationsOf(waiter: Waiter): readonly Reservation[] | undefined {
  const { reserved } = waiter;
  if (reserved && reserved.drainChanges !== drainChangesOf(waiter))
    waiter.reserved = reservedBy(waiter, reserved.places);
  return waiter.reserved?.parts;
}

/**
 * A waiter reserves only what holds it up, so tasks that need other things still pass it. A full
 * meter comes first, since the tree is no use without it. In the tree it takes one place where it
 * would fit, and twice as many each time, because the first may be held for days.
 */
function reservedBy(waiter: Waiter, places: number): Reserved {
  const parts = waiter.bookings.flatMap((booking) => booking.parts);
  const full = parts.map(({ books, charges }) => !books.fits(undefined, charges));
  const treePlaces = full.includes(true) ? 0 : places;
  return {
    parts: parts.map(({ books, request, charges }, index) => ({
      books,
      grants: request ? books.placesFor(request, treePlaces) : [],
      charges: full[index] ? charges : (waiter.reserved?.parts[index]!.charges ?? []),
    })),
    places: treePlaces,
    drainChanges: drainChangesOf(waiter),
  };
}

function drainChangesOf({ bookings }: Waiter): number {
  return bookings[0]!.parts[0]!.books.drains.size;
}
