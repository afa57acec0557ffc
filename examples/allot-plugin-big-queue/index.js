import { definePlugin, formatSize, size } from 'allot';
import { z } from 'zod';

export default definePlugin({
  name: 'big-queue',
  allot: '^0.3.0',
  // It must see the memory that these have chosen.
  after: ['learn', 'scale'],
  options: z.object({ queue: z.string().default('bigmem'), above: size }),
  setup: ({ queue, above }) => ({
    beforeSubmit({ resources: { memory = 0 } }) {
      if (memory > above) return { queue, reason: `it has more than ${formatSize(above)}` };
    },
  }),
});
