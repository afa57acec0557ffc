// Checks how a dependency links the rows of two sweeps.
import { counted } from '../../lib/counted.ts';
import { suggest } from '../../lib/suggest.ts';
import { areSameRows, cellOf, formatRow, keyIn, type Row } from '../../model/row.ts';

interface End {
  readonly name: string;
  readonly rows?: readonly Row[];
}

/** What a dependency says of rows. */
export interface Link {
  readonly by?: readonly string[];
  /** Whether a row may have no partner. */
  readonly optional?: boolean;
}

/** Throws if `by` leaves a row with none to wait for. Gives a warning if the link looks unmeant. */
export function checkLink(
  waiter: End,
  awaited: End,
  { by, optional }: Link,
  refuse: (problem: string) => Error,
): string | undefined {
  if (optional && !by?.length)
    throw refuse('optional lets a row have no partner, so it needs the columns in by.');
  if (!by) return sharedColumnWarning(waiter, awaited);
  if (by.length === 0) return undefined;
  for (const { name, rows } of [waiter, awaited]) {
    if (!rows) throw refuse(`"${name}" has no each, so it has no rows to link by.`);
    const missing = by.find((column) => cellOf(rows[0]!, column) === undefined);
    if (missing)
      throw refuse(
        `"${name}" has no column "${missing}". ${suggest(missing, Object.keys(rows[0]!))}`,
      );
  }
  if (optional) return undefined;
  const keys = new Set(awaited.rows!.map((row) => keyIn(row, by)));
  const alone = waiter.rows!.filter((row) => !keys.has(keyIn(row, by)));
  if (alone.length === 0) return undefined;
  const first = alone[0]!;
  const more =
    alone.length > 1
      ? ` Nor ${alone.length > 2 ? 'have' : 'has'} ${counted(alone.length - 1, 'other row')}.`
      : '';
  throw refuse(
    `the row ${formatRow(first)} of "${waiter.name}" has no row of "${awaited.name}" with the same ${by.join(' and ')} to wait for.${more} ` +
      'Mend the value, or write optional: true beside by to let a row have no partner.',
  );
}

function sharedColumnWarning({ name, rows }: End, awaited: End): string | undefined {
  const theirs = awaited.rows;
  if (!rows || !theirs || theirs.length < 2 || areSameRows(rows, theirs)) return undefined;
  const shared = Object.keys(rows[0]!).find((column) => {
    if (cellOf(theirs[0]!, column) === undefined) return false;
    const values = new Set(theirs.map((row) => cellOf(row, column)));
    return values.size > 1 && rows.some((row) => values.has(row[column]));
  });
  return (
    shared &&
    `every row of "${name}" waits for every row of "${awaited.name}", though both have the column ${shared}. ` +
      `To link rows that agree, write { task: ${awaited.name}, by: ${shared} }. To keep it so, write by: [].`
  );
}
