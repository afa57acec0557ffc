import { definePlugin } from 'allot';
import { z } from 'zod';

/** Moves a task off spot machines once it has been preempted too often. Use it beside `retry`. */
export default definePlugin({
  name: 'on-demand',
  options: z.object({ queue: z.string().default('on-demand'), after: z.int().min(1).default(2) }),
  setup: ({ queue, after }) => ({
    beforeSubmit({ failures }) {
      const preemptions = failures.filter(({ cause }) => cause === 'preempted').length;
      if (preemptions >= after) return { queue, reason: `preempted ${preemptions} times` };
    },
  }),
});
