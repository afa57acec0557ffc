import { createHost, definePlugin } from 'allot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { nodes, plugin, testHost } from '../support/hosts.ts';

const FAULTS = {
  throws: [
    () => {
      throw new Error('boom');
    },
    /boom$/,
  ],
  rejects: [() => Promise.reject('boom'), /boom$/],
  hangs: [() => new Promise(() => {}), /timed out: no answer within 20ms/],
  'returns nonsense': [() => 42, /result: must be a map of keys and values, not 42/],
  'returns a misspelt key': [
    () => ({ reson: 'x' }),
    /result.reson: unknown key. Did you mean "reason"\?/,
  ],
  'mutates its input': [
    (input) => void ((input.attempt?.resources ?? input.resources ?? input).cpus = 99),
    /input is read-only/,
  ],
};

const faulty = (hook, tap, more = {}) =>
  testHost({
    cluster: nodes(1, 1),
    hookTimeout: 20,
    plugins: [plugin('bad', { [hook]: tap })],
    ...more,
  });

describe.each(['beforeSubmit', 'onFailure'])('in %s', (hook) => {
  test.each(Object.entries(FAULTS))(
    'a plugin that %s is named, fails the task, and leaks nothing',
    async (_, [tap, message]) => {
      const { host, records, inUse } = await faulty(hook, tap);
      const { status, error } = await host.run({ name: 't' }, () => ({ exitCode: 1 }));
      expect(error).toMatchObject({
        code: 'plugin-failed',
        plugin: 'bad',
        hook,
        message: expect.stringMatching(message),
      });
      expect(error.message).toContain(`plugin "bad" in ${hook}: `);
      expect([status, records.length, inUse()]).toEqual(['failed', 1, []]);
    },
  );
});

test.each([
  [FAULTS.throws[0], 'plugin-failed'],
  [async () => {}, 'plugin-failed'],
  [() => ({ reject: 'no' }), 'rejected'],
])(
  'when beforeStart fails or refuses, there is one record and no leak, however it is driven: %#',
  async (tap, code) => {
    const { host, records, inUse } = await faulty('beforeStart', tap);
    expect(await host.run({ name: 't' }, () => {})).toMatchObject({
      status: 'failed',
      error: { code, hook: 'beforeStart' },
    });
    await expect(host.acquire(await host.prepare({ name: 't' }))).rejects.toMatchObject({ code });
    expect([records.map(({ status }) => status), inUse()]).toEqual([['FAILED', 'FAILED'], []]);
  },
);

test('a plugin that fails only when a waiting task is sized again leaks nothing', async () => {
  let calls = 0;
  const { host, lasting, inUse } = await faulty('beforeSubmit', () =>
    ++calls === 4 ? 'nonsense' : undefined,
  );
  const results = await Promise.all(['a', 'b', 'c'].map((name) => host.run({ name }, lasting(1))));
  expect([results.map(({ status }) => status), inUse()]).toEqual([
    ['completed', 'failed', 'completed'],
    [],
  ]);
});

describe.each(['throws', 'hangs', 'mutates its input'])('an exporter that %s', (fault) => {
  const [tap, message] = FAULTS[fault];

  test('is a warning, and silences no other', async () => {
    const { host, records, warnings } = await faulty('onTrace', tap);
    expect((await host.run({ name: 't' }, () => {})).status).toBe('completed');
    expect([records.length, warnings]).toEqual([1, [expect.stringMatching(message)]]);
  });

  test('is an error under strict', async () => {
    const { host, inUse } = await faulty('onTrace', tap, { strict: true });
    expect(await host.run({ name: 't' }, () => {})).toMatchObject({
      status: 'failed',
      error: { plugin: 'bad', hook: 'onTrace' },
    });
    await expect(host.report(await host.prepare({ name: 't' }), {})).rejects.toThrow(message);
    expect(inUse()).toEqual([]);
  });
});

test.each(['onProgress', 'onClose'])('under strict, close throws a failure of %s', async (hook) => {
  const { host } = await faulty(hook, FAULTS.rejects[0], { strict: true });
  await host.run({ name: 't' }, () => {});
  await expect(host.close()).rejects.toMatchObject({ plugin: 'bad', hook });
});

test("the caller's own task is neither frozen nor changed", async () => {
  const task = { name: 't', labels: ['a'], data: { list: [] } };
  await (await testHost()).host.run(task, () => {});
  expect([task, task.labels, task.data.list].some(Object.isFrozen)).toBe(false);
});

describe('definePlugin', () => {
  const counter = definePlugin({
    name: 'counter',
    options: z.object({ retries: z.int().default(3) }),
    setup: ({ retries }, { warn, history, simulated }) => ({
      onTrace: () => warn(`${retries} ${history.length} ${simulated}`),
    }),
  });

  test('setup gets the options and the context, and a warning is said once', async () => {
    const { host, warnings } = await testHost({
      plugins: [counter()],
      history: [{ process: 'old' }],
      simulated: true,
    });
    await Promise.all([1, 2].map(() => host.run({ name: 't' }, () => {})));
    expect(warnings).toEqual(['counter: 3 1 true']);
  });

  test('mistakes in setting up are named', async () => {
    expect(() => counter({ retrys: 1 })).toThrow(
      'plugin "counter": options.retrys: unknown key. Did you mean "retries"?',
    );
    await expect(createHost({ plugins: [counter] })).rejects.toThrow(
      'options.plugins[0]: is a factory. Call it, as in tower().',
    );
    await expect(createHost({ plugins: [plugin('p', { onFailur() {} })] })).rejects.toThrow(
      'plugin "p" in setup: there is no hook "onFailur". Did you mean "onFailure"?',
    );
  });
});
