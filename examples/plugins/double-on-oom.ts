import { definePlugin } from 'allot';
import { z } from 'zod';

export default definePlugin({
  name: 'double-on-oom',
  options: z.object({ retries: z.int().min(0).default(3) }),
  setup: ({ retries }) => ({
    beforeSubmit({ failures }) {
      const oom = failures.findLast((failure) => failure.cause === 'out-of-memory');
      if (oom?.resources.memory) return { resources: { memory: oom.resources.memory * 2 } };
    },
    onFailure({ attempt, failure }) {
      if (failure.cause === 'out-of-memory' && attempt.number <= retries)
        return { action: 'retry' };
    },
  }),
});
