import { definePlugin } from 'allot';
import { z } from 'zod';

/** Starts at most so many attempts a minute, evenly spaced. */
export default definePlugin({
  name: 'rate-limit',
  options: z.object({ perMinute: z.number().positive() }),
  setup({ perMinute }, { clock }) {
    let next = -Infinity;
    return {
      beforeAcquire() {
        const defer = next - clock.now();
        if (defer > 0) return { defer, reason: `at most ${perMinute} start each minute` };
      },
      // An attempt may have several turns, but it starts only once.
      beforeStart() {
        next = clock.now() + 60_000 / perMinute;
      },
    };
  },
});
