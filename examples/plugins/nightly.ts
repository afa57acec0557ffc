import { definePlugin } from 'allot';
import { z } from 'zod';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const hour = z.number().min(0).max(24);

/** Starts tasks with the label `nightly` only between two hours of the day, in UTC. */
export default definePlugin({
  name: 'nightly',
  options: z.object({ from: hour.default(22), to: hour.default(6) }),
  setup: ({ from, to }, { clock }) => ({
    beforeAcquire({ task }) {
      const sinceOpening = (clock.now() + DAY - from * HOUR) % DAY;
      const isOpen = sinceOpening < ((to - from + 24) % 24 || 24) * HOUR;
      if (!isOpen && task.labels?.includes('nightly'))
        return { defer: DAY - sinceOpening, reason: `the window opens at ${from}:00` };
    },
  }),
});
