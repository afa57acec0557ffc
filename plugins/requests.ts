import { definePlugin, resourceFields, select, selectable, timeLimit } from 'allot';
import { z } from 'zod';

/** Fixed amounts. As in Nextflow, a selector beats what a task declares, which beats a plain setting. */
export default definePlugin({
  name: 'requests',
  options: selectable({ ...resourceFields, time: timeLimit, queue: z.string().min(1) }),
  setup: (options) => ({
    beforeSubmit({ task, declared }) {
      const asked = select(options, task);
      const { queue, ...resources } = select(options, task, { ...declared, queue: task.queue });
      return {
        resources: Object.fromEntries(
          Object.entries(resources).filter(([field]) => field in asked),
        ),
        queue: asked.queue && queue,
      };
    },
  }),
});
