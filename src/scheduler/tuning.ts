// The scheduler's constants, as measured on the job log of `npm run bench -- queue`.

/** A ticket that has been overtaken so often reserves what holds it up. Fewer would idle a large cluster. */
export const OVERTAKINGS_BEFORE_RESERVING: number = 256;
/** After each so many more it reserves twice as many places, since the first may be held for days. */
export const OVERTAKINGS_PER_DOUBLING: number = 16;

/** Under `short-first`, a task queues as if it had come later by so many times its duration. */
export const HANDICAP: number = 2;
/** The duration that `short-first` assumes of a task with no time limit and no forecast. */
export const UNKNOWN_DURATION: number = 86_400_000;

/** After a record, so many tickets that cannot start are sized again, in case they then can. */
export const MOST_RESIZES: number = 16;

/** The core scans so many tickets at a time, and answers with a bit for each. At most 32. */
export const TICKETS_PER_SCAN: number = 32;
