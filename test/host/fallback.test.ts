// A task that fails with less than it declares gets an attempt with that, whatever drives the host.
import { GB, MB } from 'allot';
import learn from 'allot/plugins/learn';
import limits from 'allot/plugins/limits';
import { expect, test } from 'vitest';
import { serving } from '../serve/client.ts';
import { folderWith } from '../support/cli.ts';
import { plugin, testHost } from '../support/hosts.ts';

const HEAP = 'java.lang.OutOfMemoryError: Java heap space';
const task = { name: 'a', resources: { cpus: 4, memory: 8 * GB } };
const giving = (resources, more = {}) =>
  plugin('giving', { beforeSubmit: () => ({ resources }), ...more });
const small = giving({ cpus: 1, memory: GB });
const needing =
  (memory, otherwise = { exitCode: 1 }) =>
  ({ resources }) =>
    resources.memory < memory ? otherwise : {};

async function run(plugins, execute, given = task, options = {}) {
  const { host } = await testHost({ plugins, ...options });
  const result = await host.run(given, execute);
  return { ...result, sizes: result.attempts.map(({ memory }) => memory && memory / GB) };
}

test.each(['finish', 'ignore', 'terminate'])(
  'a policy that says %s loses no task',
  async (action) => {
    const policy = giving({ cpus: 1, memory: GB }, { onFailure: () => ({ action }) });
    const { status, attempts } = await run([policy], needing(2 * GB));
    expect(status).toBe('completed');
    expect(attempts).toMatchObject([
      { cpus: 1, memory: GB, errorAction: 'RETRY', errorPlugin: 'fallback' },
      { cpus: 4, memory: 8 * GB, reasons: [] },
    ]);
  },
);

test('a task that fails as declared is tried only once more, and keeps what was raised', async () => {
  const { status, attempts } = await run([giving({ disk: 6 * GB, memory: GB })], () => ({
    exitCode: 1,
  }));
  expect(status).toBe('failed');
  expect(attempts).toMatchObject([{ memory: GB }, { disk: 6 * GB, memory: 8 * GB }]);
});

test.each([
  ['in a pipe', { output: HEAP }],
  ['with a plain error', { exitCode: 1 }],
])('more cpus in the same memory, which make a tool run out %s, are taken back', async (_, end) => {
  const perThread = ({ resources }) => (resources.cpus * 2 * GB > resources.memory ? end : {});
  const more = giving({ cpus: 8 });
  for (const plugins of [
    [more],
    [giving({ cpus: 8, memory: 16 * GB }), limits({ memory: '12 GB' })],
  ]) {
    const { status, attempts } = await run(plugins, perThread);
    expect([status, attempts.map(({ cpus }) => cpus)]).toEqual(['completed', [8, 4]]);
  }
});

test('cpus that come with the first memory of a task are its own, and stay as it falls back', async () => {
  const defaults = giving({ cpus: 4, memory: 8 * GB });
  const lowering = { ...giving({ memory: GB }), name: 'lowering' };
  const failing = (plugins) => run(plugins, () => ({ exitCode: 1 }), { name: 'a' });
  expect((await failing([defaults])).attempts).toMatchObject([{ cpus: 4, memory: 8 * GB }]);
  expect((await failing([defaults, lowering])).attempts).toMatchObject([
    { cpus: 4, memory: GB },
    { cpus: 4, memory: 8 * GB },
  ]);
});

test('a task that has failed as declared does not fall back from the cpus that were added since', async () => {
  const growing = plugin('growing', {
    beforeSubmit: ({ number }) => ({ resources: { cpus: 4 * number } }),
    onFailure: ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : 'finish' }),
  });
  const { attempts } = await run([growing], () => ({ exitCode: 1 }));
  expect(attempts.map(({ cpus }) => cpus)).toEqual([4, 8]);
});

test.each([
  ['a cap', [limits({ memory: '4 GB' })], task, [4]],
  [
    'a cap under what the policy chose',
    [small, limits({ memory: '512 MB', cpus: 0.5 })],
    task,
    [0.5],
  ],
  ['a cap over what the policy chose', [small, limits({ memory: '4 GB' })], task, [1, 4]],
  ['stated amounts', [{ ...small, amounts: 'stated' }], task, [1]],
  ['a default', [small], { name: 'a' }, [1]],
  ['a guess', [{ ...small, amounts: 'guessed' }], { name: 'a' }, [1, undefined]],
])('with %s, a task that keeps failing gets what is due', async (_, plugins, given, sizes) => {
  expect((await run(plugins, () => ({ exitCode: 1 }), given)).sizes).toEqual(sizes);
});

test('a raised request that is refused falls back too', async () => {
  const refusing = ({ resources }) => (resources.memory > 8 * GB ? { cause: 'submit-error' } : {});
  const result = await run([giving({ memory: 64 * GB })], refusing);
  expect(result).toMatchObject({ status: 'completed', sizes: [64, 8] });
});

test('a reduced attempt that exits 0 with a sign of having run out has failed', async () => {
  const retrying = giving({ memory: GB }, { onFailure: () => ({ action: 'retry', delay: '1h' }) });
  const { attempts, result } = await run([retrying], ({ number }) => ({
    output: HEAP,
    result: number,
  }));
  expect(attempts).toMatchObject([
    { status: 'FAILED', cause: 'out-of-memory', memory: GB },
    { status: 'COMPLETED', memory: 8 * GB },
  ]);
  expect(result).toBe(2);
});

test('so has one that a cap left short, though it cannot fall back', async () => {
  const execute = () => ({ output: HEAP });
  expect(await run([limits({ memory: GB })], execute)).toMatchObject({
    status: 'failed',
    sizes: [1],
  });
  expect(await run([limits({ memory: 9 * GB })], execute)).toMatchObject({ status: 'completed' });
});

test('learn hears of such an attempt, and gives the next task more', async () => {
  const { host } = await testHost({ plugins: [learn()] });
  for (let i = 0; i < 12; i++)
    await host.run(task, () => ({ usage: { peakRss: 100 * MB, realtime: 1000 } }));
  const { attempts } = await host.run(task, ({ number }) =>
    number === 1 ? { output: HEAP } : { usage: { peakRss: 4 * GB, realtime: 1000 } },
  );
  expect(attempts[0].memory).toBeLessThan(GB);
  expect(attempts[1].memory).toBeGreaterThanOrEqual(8 * GB);
  expect((await host.size(task)).resources.memory).toBeGreaterThan(attempts[0].memory);
});

const SMALL = `export default { name: 'small', beforeSubmit: () => ({ resources: { memory: '200 MB' } }) }`;

test('a client of allot serve falls back by the failures that it hands back', async () => {
  const { call } = serving({ plugins: ['./small.mjs'] }, { 'small.mjs': SMALL });
  const { attempt } = await call('acquire', { attempt: await call('prepare', { task }) });
  const { action, failures } = await call('report', { attempt, outcome: { output: HEAP } });
  expect(action).toBe('retry');
  expect((await call('prepare', { task, failures })).resources.memory).toBe(8 * GB);
});

test('allot run keeps no output of a tool that died on the left of a pipe', async () => {
  const resources = { cpus: 0.1, memory: '400 MB' };
  const tool = (ending) => `if [ $ALLOT_MEMORY_MB -lt 400 ]; then ${ending}; else echo whole; fi`;
  const { allot, read } = folderWith({
    'small.mjs': SMALL,
    'jobspec.json': {
      tasks: Object.entries({ silent: `echo '${HEAP}' >&2`, loud: 'exit 1' }).map(
        ([name, ending]) => ({
          name,
          resources,
          outputs: [name],
          command: `${tool(ending)} > ${name}`,
        }),
      ),
    },
  });
  expect(await allot('run', 'jobspec.json', '--plugin', './small.mjs')).toMatchObject({ code: 0 });
  expect(['silent', 'loud'].map((name) => read(name))).toEqual(['whole\n', 'whole\n']);
});

test.each([
  ['a reduction', small, task, [1, 8]],
  ['a guess', { ...small, amounts: 'guessed' }, { name: 'a' }, [1, undefined]],
  ['a cap', limits({ memory: '4 GB' }), task, [4]],
])('%s counts the same once its plugin has left the policy', async (_, leaver, given, sizes) => {
  const { host } = await testHost({ plugins: [leaver] });
  const { attempts } = await host.run(given, async () => {
    await host.setPlugins([]);
    return { exitCode: 1 };
  });
  expect(attempts.map(({ memory }) => memory && memory / GB)).toEqual(sizes);
});

test('an attempt that another policy had reduced falls back after a restart', async () => {
  const adopt = await (await testHost({ plugins: [small] })).host.prepare(task);
  const { host } = await testHost();
  const { attempts } = await host.run(task, needing(2 * GB, { output: HEAP }), { adopt });
  expect(attempts.map(({ memory }) => memory / GB)).toEqual([1, 8]);
});
