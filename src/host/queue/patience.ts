import type { Holding } from '../../cluster/allocation.ts';
import { giveAllBack, type Part, type Reservation } from '../booking.ts';
import type { Waiter } from './waiter.ts';

/** How often a waiter is overtaken before it reserves capacity, and again before it reserves more. */
export const PATIENCE = 16;

/**
 * What a waiter should now keep from later tasks. It reserves only what holds it up, so tasks that
 * need other things still pass it. In the tree that is one place where it would fit, and twice as
 * many each time, because the first may be held for days while others come free.
 */
export function reservationsFor(waiter: Waiter): Reservation[] {
  const places = 2 ** (waiter.overtaken / PATIENCE - 1);
  const parts = waiter.bookings.flatMap((booking) => booking.parts);
  return parts.map((part, index) => {
    const { books, request, charges } = part;
    const before = waiter.reserved?.[index];
    return {
      books,
      grants: books.fits(request) ? (before?.grants ?? []) : placesFor(part, places),
      charges: books.fits(undefined, charges) ? (before?.charges ?? []) : charges,
    };
  });
}

function placesFor({ books, request }: Part, most: number): Reservation['grants'] {
  const { empty } = books;
  const places: Holding[] = [];
  while (places.length < most) {
    const place = empty.take(empty.compile(request!));
    if (!place) break;
    places.push(place);
  }
  giveAllBack(places);
  return places.flatMap((place) => place.grants);
}
