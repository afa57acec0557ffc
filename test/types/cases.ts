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

// The same mistakes, however the plugin is written.
// @ts-expect-error in a hook beside the name
definePlugin({ name: 'p', beforeSubmit: () => ({ resources: { cpus: 1 }, priorty: 3 }) });
// @ts-expect-error among its resources
definePlugin({ name: 'p', beforeSubmit: ({ number }) => ({ resources: { cpus: number, m: 1 } }) });
// @ts-expect-error in a decision
definePlugin({ name: 'p', onFailure: async () => ({ action: 'retry', dealy: 1 }) });
// @ts-expect-error in a deferral, under a Standard Schema
definePlugin({ name: 'p', options: schema, beforeAcquire: () => ({ defer: 1, why: 'a' }) });
// @ts-expect-error in a rejection
definePlugin({ name: 'p', beforeStart: () => ({ reject: 'no', acton: 'ignore' }) });
// @ts-expect-error beside the name itself
definePlugin({ name: 'p', onTrace() {}, enforced: 'pre' });
// @ts-expect-error in a plain object
await createHost({ plugins: [{ name: 'p', beforeSubmit: () => ({ queue: 'a', priorty: 3 }) }] });
// @ts-expect-error beside its name
await createHost({ plugins: [{ name: 'p', onTrace() {}, onFaliure() {} }] });
const plain = { name: 'p', setup: () => ({ beforeSubmit: () => ({ queue: 'a', priorty: 3 }) }) };
// @ts-expect-error in what its setup returns, within a preset
await host.setPlugins([retry(), [plain]]);
// @ts-expect-error in a config
defineConfig({ plugins: ['retry', plain] });
class Misspelt {
  name = 'p';
  beforeSubmit() {
    return { queue: 'a', priorty: 3 };
  }
}
// @ts-expect-error in a class
await simulate({ name: 'a' }, { plugins: [new Misspelt()] });
// @ts-expect-error in a direct tap
host.hooks.onFailure.tap('p', () => ({ action: 'retry', dealy: 1 }));

// And none of these is one.
definePlugin({
  name: 'p',
  allot: '^0.3.0',
  after: 'scale',
  onFailure: ({ attempt }) => (attempt.number < 3 ? { action: 'retry' } : { action: 'ignore' }),
  beforeAcquire: async ({ number }) => (number > 1 ? { defer: '1s' } : undefined),
  beforeSubmit({ number }) {
    if (number > 1) return { strategy: 'pack', consumes: [{ type: 'a', id: 'b', amount: 1 }] };
    return undefined;
  },
});
await host.setPlugins([
  { name: 'p', onFailure: () => ({ action: 'retry' }), beforeSubmit: ({ queue }) => ({ queue }) },
  {
    name: 'q',
    setup: ({ clock }) => ({ onFailure: () => ({ action: 'retry', delay: clock.now() }) }),
  },
]);
await createHost({ plugins: [{ name: 'p', onFailure: () => ({ action: 'ignore' }) }] });
host.hooks.onFailure.tap('p', ({ attempt }) => ({ action: 'retry', delay: attempt.number }));
