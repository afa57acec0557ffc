// What holds a waiter up, which is also the line that it stands in: a full meter, or the tree.
import type { Charge } from '../../cluster/meters.ts';
import { describeMeter } from '../../model/meters.ts';
import { describeShape } from '../../model/shape.ts';
import type { Waiter } from './waiter.ts';

const METER_LINE = 'meter ';

export function treeLine({ bookings }: Pick<Waiter, 'bookings'>): string {
  return bookings.reduce(
    (line, { parts }) => (line ? `${line}|` : '') + (parts[0]!.request?.id ?? ''),
    '',
  );
}

export function meterLine(key: string): string {
  return METER_LINE + key;
}

export function isMeterLine(line: string): boolean {
  return line.startsWith(METER_LINE);
}

/**
 * A waiter stays in its line for as long as that line's obstacle holds it up. But where preemption
 * is possible a full tree is no obstacle, so it makes way for those behind it.
 */
export function lineFor(waiter: Waiter, preemptionIsPossible: boolean): string {
  const tree = treeLine(waiter);
  const full = fullMeters(waiter).map(({ key }) => meterLine(key));
  if (full.length === 0) return tree;
  if (full.includes(waiter.line!)) return waiter.line!;
  const staysForTree =
    !preemptionIsPossible &&
    waiter.line === tree &&
    waiter.bookings.every(({ parts: [part] }) => !part!.books.fits(part!.request));
  return staysForTree ? tree : full[0]!;
}

export function describeObstacle(waiter: Waiter): string {
  const [meter] = fullMeters(waiter);
  if (meter) return describeMeter(meter);
  const shapes = waiter.bookings.flatMap(({ parts }) => parts[0]!.request?.shape ?? []);
  return shapes.map(describeShape).join(', or ') || 'earlier tasks';
}

/** The meters that hold up every one of a waiter's alternatives. */
function fullMeters({ bookings }: Waiter): readonly Charge[] {
  const { books, charges } = bookings[0]!.parts.at(-1)!;
  return charges.filter(({ key }) =>
    bookings.every(({ parts }) =>
      parts
        .at(-1)!
        .charges.some((charge) => charge.key === key && !books.meters.hasRoomFor(charge)),
    ),
  );
}
