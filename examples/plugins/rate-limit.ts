import { definePlugin } from 'allot';
import { z } from 'zod';

/** Starts at most so many attempts a minute. Each is given a slot of its own, and sleeps until then. */
export default definePlugin({
  name: 'rate-limit',
  options: z.object({ perMinute: z.number().positive() }),
  setup({ perMinute }, { clock }) {
    const [gap, slots] = [60_000 / perMinute, new Map<string, number>()];
    let [lastSlot, lastStart] = [-Infinity, -Infinity];
    return {
      beforeAcquire({ id }) {
        if (!slots.has(id)) slots.set(id, (lastSlot = Math.max(lastSlot + gap, clock.now())));
        // On a full cluster, slots go by unused. Those attempts must not then start all at once.
        const defer = Math.max(slots.get(id)!, lastStart + gap) - clock.now();
        if (defer > 0) return { defer, reason: `at most ${perMinute} start each minute` };
      },
      // An attempt may have several turns, but it starts only once.
      beforeStart: () => void (lastStart = clock.now()),
      onTrace: ({ id }) => void slots.delete(id),
    };
  },
});
