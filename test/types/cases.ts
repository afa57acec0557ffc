// Compiled, never run, by types.test.ts. Each `@ts-expect-error` fails the test if its line compiles.
import { createHost, defineConfig, definePlugin, type StandardSchema } from 'allot';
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

// @ts-expect-error a misspelt key beside a valid one, in a patch
definePlugin({ name: 'p', setup: () => ({ beforeSubmit: () => ({ queue: 'a', prority: 1 }) }) });
// @ts-expect-error the same among its resources, and from an async hook
definePlugin({
  name: 'p',
  setup: () => ({ beforeSubmit: async () => ({ resources: { cpus: 1, mem: 1 } }) }),
});
// @ts-expect-error the same in a decision
definePlugin({ name: 'p', setup: () => ({ onFailure: () => ({ action: 'retry', dealy: 1 }) }) });
// @ts-expect-error the same among the hooks
definePlugin({ name: 'p', setup: () => ({ onTrace() {}, onFaliure() {} }) });

declare module 'allot' {
  interface Register {
    data: { sample: string };
  }
}
declare const schema: StandardSchema<{ every?: string }, { every: number }>;
const standard = definePlugin({
  name: 'standard',
  options: schema,
  setup: ({ every }) => ({ beforeAcquire: () => ({ defer: every }) }),
  beforeSubmit: ({ task }) => ({ account: task.data?.sample.toLowerCase() }),
});
// @ts-expect-error an option of the wrong type, under a Standard Schema
standard({ every: 1 });

await using host = await createHost({
  plugins: [[standard(), false], { name: 'plain', onTrace: ({ status }) => status }],
});
(await host.run({ name: 'a', data: { sample: 's' } }, () => ({ result: 42 }))).result?.toFixed();
// @ts-expect-error data of the wrong type
await host.prepare({ name: 'a', data: { sample: 1 } });
