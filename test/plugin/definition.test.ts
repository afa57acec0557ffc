import { createHost, definePlugin, GB } from 'allot';
import { loadConfig } from 'allot/node';
import limits from 'allot/plugins/limits';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { folderWith } from '../support/cli.ts';

const run = async (...plugins) => {
  const { attempts, warnings } = await simulate({ name: 't' }, { plugins });
  return { by: attempts[0].reasons.map(({ plugin }) => plugin), warnings, record: attempts[0] };
};
const bump = ({ priority }) => ({ priority: priority + 1 });
const named = (name, more?) => ({ name, beforeSubmit: bump, ...more });

test('hooks work beside setup, in place of it, and on a prototype', async () => {
  class Hooks {
    step = 10;
    beforeSubmit({ priority }) {
      return { priority: priority + this.step };
    }
  }
  class Whole extends Hooks {
    name = 'whole';
  }
  const { by, record, warnings } = await run(
    named('alone'),
    named('beside', { setup: () => ({ onTrace() {} }) }),
    definePlugin(named('defined'))(),
    { name: 'returned', setup: () => new Hooks() },
    new Whole(),
    named('both', { setup: () => ({ beforeSubmit: bump }) }),
  );
  expect([by, record.priority, warnings]).toEqual([
    ['alone', 'beside', 'defined', 'returned', 'whole', 'both'],
    24,
    [],
  ]);
});

test('a misspelt hook and an unknown enforce are refused', async () => {
  class Hooks {
    onFaliure() {}
  }
  await expect(run(named('a', { enforce: 'first' }))).rejects.toThrow(
    'plugin "a" in setup: enforce must be "pre" or "post", not "first".',
  );
  await expect(run(named('a', { onTrase() {} }))).rejects.toThrow(
    'onTrase is no hook, so allot never calls it. Did you mean "onTrace"?',
  );
  await expect(run({ name: 'b', setup: () => new Hooks() })).rejects.toThrow(
    'onFaliure is no hook, so allot never calls it. Did you mean "onFailure"?',
  );
});

test("a method that may be the plugin's own is only warned of", async () => {
  const { warnings } = await run(named('a', { onSocketMessage() {} }));
  expect(warnings).toEqual([expect.stringContaining('a: onSocketMessage is no hook')]);
});

test('pre runs first and post last, and a list may nest and hold falsy entries', async () => {
  const preset = () => [named('b'), [undefined, named('pre', { enforce: 'pre' })]];
  expect(
    (await run(named('post', { enforce: 'post' }), named('a'), false, preset(), null)).by,
  ).toEqual(['pre', 'a', 'b', 'post']);
  await expect(createHost({ plugins: [[limits]] })).rejects.toThrow(
    'options.plugins[0][0]: is a factory',
  );
});

test('a config may nest its plugins, and name a preset', async () => {
  const { dir } = folderWith({
    'allot.config.yaml': 'plugins: [[retry, false], { name: ./site.js, options: { caps: true } }]',
    'site.js': `import limits from 'allot/plugins/limits';
      export default ({ caps }) => [{ name: 'log', onTrace() {} }, caps && limits()];`,
  });
  const { plugins } = await loadConfig(`${dir}/allot.config.yaml`);
  expect(plugins.map(({ name }) => name)).toEqual(['retry', 'log', 'limits']);
});

const inner = z.object({ size: z.number().optional() });
test.each([
  ['nested', z.object({ a: inner.default({}) }), { a: { sise: 1 } }, 'options.a.sise'],
  [
    'in a list in a map',
    z.record(z.string(), z.array(inner)),
    { a: [{}, { sise: 1 }] },
    'options.a[1].sise',
  ],
  [
    'in a union',
    z.object({ a: z.union([z.string(), inner]) }),
    { a: { sise: 1 } },
    'options.a.sise',
  ],
  ['under a transform', inner.transform(({ size }) => size), { sise: 1 }, 'options.sise'],
  [
    'under zod/mini',
    mini.object({ size: mini.optional(mini.number()) }),
    { sise: 1 },
    'options.sise',
  ],
])('an unknown option %s is refused', (_, options, given, path) => {
  expect(() => definePlugin({ ...named('p'), options })(given)).toThrow(
    `plugin "p": ${path}: is unknown. Did you mean "size"?`,
  );
});

test('options that a schema means to keep or to rewrite are not warned of', async () => {
  const options = z.object({
    loose: z.looseObject({}),
    both: z.intersection(inner, z.object({ other: z.number() })),
    renamed: z.preprocess(({ old }) => ({ size: old }), inner),
  });
  const given = { loose: { any: 1 }, both: { size: 1, other: 1 }, renamed: { old: 1 } };
  expect((await run(definePlugin({ ...named('p'), options })(given))).warnings).toEqual([]);
});

test('options may be any Standard Schema', async () => {
  const validate = ({ step = 1 }) =>
    step > 0
      ? { value: { step } }
      : { issues: [{ message: 'must be positive', path: [{ key: 'step' }] }] };
  const options = { '~standard': { version: 1, vendor: 'test', validate } };
  const factory = definePlugin({
    name: 'p',
    options,
    setup: ({ step }) => ({ beforeSubmit: () => ({ priority: step }) }),
  });
  const { record, warnings } = await run(factory({ step: 3, stpe: 4 }));
  expect([record.priority, warnings]).toEqual([
    3,
    ['p: options.stpe is unknown, and has no effect. Did you mean "step"?'],
  ]);
  expect(() => factory({ step: 0 })).toThrow('plugin "p": options.step: must be positive');
});

test('a post plugin that overrides limits is named, and its task refused', async () => {
  const greedy = {
    name: 'greedy',
    enforce: 'post',
    beforeSubmit: () => ({ resources: { memory: 8 * GB } }),
  };
  const caps = limits({ memory: '1 GB' });
  expect((await run(caps, greedy)).record).toMatchObject({
    status: 'FAILED',
    message: expect.stringContaining('"greedy" raises memory above the cap'),
  });
  expect(await run(greedy, caps)).toMatchObject({ warnings: [], record: { memory: GB } });
});
