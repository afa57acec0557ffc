// Installed as the package "elsewhere". Its first job stays queued until its driver is killed.
import { defineExecutor } from 'allot/node';
import { z } from 'zod';

export default defineExecutor({
  name: 'elsewhere',
  options: z.object({ region: z.string() }),
  taskOptions: z.object({ image: z.string() }),
  setup: ({ region }) => ({
    start(attempt, lease, { onSubmitted, onQueued }) {
      onSubmitted('job-7');
      onQueued('no spot capacity');
      return new Promise(() => setInterval(() => {}, 1000));
    },
    adopt: async (attempt, lease, { nativeId, options }) => ({
      exitCode: 0,
      nativeId: `${region}/${options.image}/${nativeId}`,
    }),
  }),
});
