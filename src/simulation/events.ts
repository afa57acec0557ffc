// Changes to a simulated cluster, at set times.
import { z } from 'zod';
import type { Cluster, NodesDescription } from '../cluster/api.ts';
import type { Clock } from '../lib/clock.ts';
import { about, duration, parse, placed, within, word } from '../model/schema.ts';

const eventSchema = z
  .strictObject({
    /** After the start. */
    at: duration,
    remove: word.optional(),
    add: z.custom<NodesDescription>().optional(),
    drain: word.optional(),
    /** Of a `drain` that is planned ahead, after the start. */
    from: duration.optional(),
    until: duration.optional(),
    undrain: word.optional(),
  })
  .refine(
    ({ drain, from, until }) => drain ?? (from ?? until) === undefined,
    'from and until go with drain.',
  )
  .refine((event) => Object.keys(event).length > 1, 'give one of add, remove, drain and undrain.');

/** Calls of the cluster's methods, at a time after the start. `remove` comes before `add`. */
export type ClusterEvent = z.input<typeof eventSchema>;

/** Sets the events going. `failure` rejects if one cannot be made, and `stop` calls off those to come. */
export function scheduleEvents(
  given: unknown,
  cluster: Cluster,
  clock: Clock,
): { failure: Promise<never>; stop: () => void } {
  const complain = about('events');
  const events = parse(z.array(eventSchema), given, complain);
  const start = clock.now();
  const make = (
    { remove, add, drain, from, until, undrain }: (typeof events)[number],
    index: number,
  ): void => {
    const call = (method: string, change: () => unknown): void =>
      void placed(within(complain, index, method), change);
    const timeOf = (after?: number): number | undefined =>
      after === undefined ? undefined : start + after;
    if (remove) call('remove', () => cluster.remove(remove));
    if (add) call('add', () => cluster.add(add));
    if (drain)
      call('drain', () => cluster.drain(drain, { from: timeOf(from), until: timeOf(until) }));
    if (undrain) call('undrain', () => cluster.undrain(undrain));
  };
  let stops: (() => void)[] = [];
  const failure = new Promise<never>((_, reject) => {
    stops = events.map((event, index) =>
      clock.after(event.at, () => {
        try {
          make(event, index);
        } catch (error) {
          reject(error);
        }
      }),
    );
  });
  return { failure, stop: () => stops.forEach((stop) => stop()) };
}
