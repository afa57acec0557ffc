import {
  definePlugin,
  listOf,
  matchSelectors,
  type Patch,
  resourceFields,
  select,
  selectable,
  type Selector,
  type Task,
  timeLimit,
} from 'allot';
import { z } from 'zod';

const optionsSchema = selectable({
  ...resourceFields,
  time: timeLimit,
  queue: listOf(z.string().min(1)),
  executorOptions: z.record(z.string(), z.record(z.string(), z.json())),
});

type Options = z.output<typeof optionsSchema>;

/** Fixed amounts. As in Nextflow, a selector beats what a task declares, which beats a plain setting. */
export default definePlugin({
  name: 'requests',
  options: optionsSchema,
  setup: (options) => ({
    beforeSubmit({ task, declared }) {
      const asked = select(options, task);
      const own = { ...declared, queue: task.queue?.split(',') };
      const { queue, executorOptions, ...resources } = select(options, task, own);
      return {
        resources: Object.fromEntries(
          Object.entries(resources).filter(([field]) => field in asked),
        ),
        queue: asked.queue && queue,
        executorOptions: executorOptions && executorOptionsOf(options, task),
      };
    },
  }),
});

/** Merged key by key, so that a selector which sets one leaves the others. */
function executorOptionsOf(options: Options, task: Task): Patch['executorOptions'] {
  const selectors = (['withLabel', 'withName'] as const).flatMap((by) =>
    Object.keys(options[by] ?? {}).map((pattern): Selector => ({ by, pattern })),
  );
  const selected = matchSelectors(selectors, task).map(({ by, pattern }) => options[by]![pattern]!);
  const merged: Record<string, Record<string, unknown>> = {};
  for (const { executorOptions = {} } of [options, task, ...selected])
    for (const [name, keys] of Object.entries(executorOptions))
      merged[name] = { ...merged[name], ...keys };
  return merged;
}
