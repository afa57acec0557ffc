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
    undrain: word.optional(),
  })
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
  let stops: (() => void)[] = [];
  const failure = new Promise<never>((_, reject) => {
    stops = events.map((event, index) =>
      clock.after(event.at, () => {
        try {
          for (const method of ['remove', 'add', 'drain', 'undrain'] as const)
            if (event[method])
              placed(within(complain, index, method), () =>
                cluster[method](event[method] as string),
              );
        } catch (error) {
          reject(error);
        }
      }),
    );
  });
  return { failure, stop: () => stops.forEach((stop) => stop()) };
}
