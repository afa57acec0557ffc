import { size } from 'allot';
import { defineExecutor } from 'allot/node';
import { z } from 'zod';

export default defineExecutor({
  name: 'pretend',
  options: z.object({ needs: size }),
  setup: ({ needs }) => ({
    start: async ({ resources }) => ({ exitCode: resources.memory < needs ? 137 : 0 }),
    adopt: async () => undefined,
  }),
});
