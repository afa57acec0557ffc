// Compiled, never run, by types.test.ts. Each `@ts-expect-error` fails the test if its line compiles.
import { createHost, defineConfig, definePlugin } from 'allot';
import limits from 'allot/plugins/limits';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import tower from 'allot/plugins/tower';
import { simulate } from 'allot/testing';
import { z } from 'zod';

const mine = definePlugin({
  name: 'mine',
  options: z.object({ queue: z.string(), retries: z.int().default(3) }),
  setup: ({ queue, retries }, { warn }) => ({
    beforeSubmit: ({ number, resources }) => ({
      queue,
      resources: { memory: `${number} GB`, cpus: resources.cpus },
    }),
    onFailure: async ({ next }) =>
      (await next())!.number <= retries ? { action: 'retry', delay: '5s' } : undefined,
    onTrace: ({ process, peakRss }) => warn(`${process} ${peakRss?.toFixed()}`),
  }),
});

defineConfig({
  plugins: [
    mine({ queue: 'a' }),
    retry(),
    scale({ withLabel: { big: { memory: { max: '1 TB' } } } }),
    tower({ table: { x: { memory: '1 GB' } } }),
    'sage',
  ],
});
(await createHost()).hooks.onTrace.tap('log', ({ status }) => status.length);
(
  await simulate([
    { name: 'a', labels: ['b'], outcomes: [137, 'timeout'], needs: { memory: '2 GB' } },
  ])
).map(({ attempts }) => attempts);

// @ts-expect-error a required option is missing
mine();
// @ts-expect-error a misspelt option
limits({ memroy: '1 GB' });
// @ts-expect-error an option of the wrong type, under a selector
retry({ withName: { a: { otherwise: 'retry' } } });
// @ts-expect-error a cell that the table lacks
tower({ table: { default: { maxCpu: 1 } } });
// @ts-expect-error no such cause
await simulate({ name: 'a', outcomes: ['oom'] });
// @ts-expect-error a misspelt key of the config
defineConfig({ plugin: [] });

definePlugin({
  name: 'p',
  // @ts-expect-error a patch with a wrong value
  setup: () => ({ beforeSubmit: () => ({ resources: { cpus: 'two' } }) }),
});
// @ts-expect-error a patch with its amounts at the wrong level
definePlugin({ name: 'p', setup: () => ({ beforeSubmit: () => ({ memory: 1 }) }) });
// @ts-expect-error no such action
definePlugin({ name: 'p', setup: () => ({ onFailure: () => ({ action: 'again' }) }) });
// @ts-expect-error no such hook
definePlugin({ name: 'p', setup: () => ({ onFail() {} }) });
definePlugin({
  name: 'p',
  setup: () => ({
    beforeSubmit({ resources }) {
      // @ts-expect-error inputs are read-only
      resources.cpus = 1;
    },
  }),
});
