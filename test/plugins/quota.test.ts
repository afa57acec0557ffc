import { createCluster, createHost, GB } from 'allot';
import quota from 'allot/plugins/quota';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { mostAtOnce, nodes, testHost } from '../support/hosts.ts';

const tasksOf = (account, length, more = {}) =>
  Array.from({ length }, () => ({ name: account ?? 'none', account, ...more }));
const recordsOf = async (
  tasks,
  options,
  cluster = nodes(1, 8, '64 GB', { type: 'gpu', count: 2 }),
) => (await simulate(tasks, { plugins: [quota(options)], cluster })).flatMap((one) => one.attempts);
const of = (name, records) => records.filter((record) => record.name === name);
const minutes = (records) => records.map(({ start }) => start / 60_000);

test.each([
  [{ cpus: 3 }, {}, 3],
  [{ cpus: 1 }, { cpus: 0.1 }, 10],
  [{ memory: '10 GB' }, { memory: '4 GB' }, 2],
  [{ accelerator: 1 }, { accelerator: 0.25 }, 4],
  [{ tasks: 2, cpus: 6 }, {}, 2],
])('under %j, tasks of %j run %i at once, in any account', async (limits, resources, most) => {
  const tasks = ['red', '__proto__', undefined].flatMap((one) => tasksOf(one, 20, { resources }));
  for (const cluster of [{}, nodes(1, 32, '64 GB', { type: 'gpu', count: 4 })]) {
    const records = await recordsOf(tasks, { default: limits }, cluster);
    for (const name of ['red', '__proto__', 'none'])
      expect(mostAtOnce(of(name, records))).toBe(most);
  }
});

test('an account at its quota holds up no other, not even by a promise', async () => {
  const tasks = [
    ...tasksOf('red', 1, { resources: { time: '1h' }, needs: { time: '1h' } }),
    ...tasksOf('red', 9, { resources: { cpus: 8, time: '1h' }, priority: 9 }),
    ...tasksOf('blue', 7, { resources: { time: '9h' }, at: '1m' }),
  ];
  const records = await recordsOf(tasks, { accounts: { red: { tasks: 1 } } });
  expect(minutes(of('blue', records))).toEqual(Array(7).fill(1));
  expect(mostAtOnce(of('red', records))).toBe(1);
});

test('an account that holds all its GPUs still runs other tasks, and its entry adds to the default', async () => {
  const tasks = [
    ...tasksOf('red', 2, { name: 'gpu', resources: { accelerator: 1 } }),
    ...tasksOf('red', 3),
  ];
  const options = { default: { cpus: 3 }, accounts: { red: { accelerator: 1 } } };
  expect(minutes(await recordsOf(tasks, options))).toEqual([0, 1, 0, 0, 1]);
});

test('a retry grows only to the quota, and what could never run is refused', async () => {
  const plugins = [
    retry(),
    scale(),
    quota({ default: { cpus: 4, memory: '3 GB', accelerator: 0 } }),
  ];
  const [grown, ...refused] = await simulate(
    [
      { name: 'a', resources: { memory: '2 GB' }, needs: { memory: '2.5 GB' } },
      { name: 'b', account: 'red', resources: { cpus: 5 } },
      { name: 'c', account: 'red', resources: { accelerator: 1 } },
      { name: 'd', shape: { type: 'node' } },
    ],
    { plugins },
  );
  expect(grown.attempts.map(({ memory }) => memory / GB)).toEqual([2, 3]);
  expect(grown.attempts[1].reasons.at(-1).reason).toContain('fits the quota of memory');
  expect(refused.map(({ error }) => error.message)).toEqual([
    expect.stringContaining('more than all of the meter (quota of cpus, red)'),
    expect.stringContaining('the quota of accelerator for the account "red" is 0'),
    expect.stringContaining('whole node'),
  ]);
});

test.each([1, 4])(
  'with borrow, an account uses all that is idle, and gives it back first to tasks of %i cpus',
  async (cpus) => {
    const red = Array.from({ length: 200 }, (_, i) => ({
      name: 'red',
      account: 'red',
      priority: 9,
      needs: { time: 60_000 + (i % 8) * 1000 },
    }));
    const blue = tasksOf('blue', 4 / cpus, {
      at: '30s',
      resources: { cpus },
      needs: { time: '1h' },
    });
    const records = await recordsOf([...red, ...blue], { default: { cpus: 4 }, borrow: true });
    expect(mostAtOnce(of('red', records))).toBe(8);
    expect(Math.max(...minutes(of('blue', records)))).toBeLessThan(2.1);
  },
);

test('a borrower preempts only its own tasks', async () => {
  const long = { preemptible: true, needs: { time: '1h' } };
  const tasks = [
    ...tasksOf('red', 1, long),
    ...tasksOf('blue', 1, { ...long, at: 1 }),
    ...tasksOf('red', 1, { priority: 1, at: '1m' }),
  ];
  const records = await recordsOf(tasks, { default: { cpus: 1 }, borrow: true }, nodes(1, 2));
  const stopped = records.filter(({ status }) => status === 'ABORTED');
  expect(stopped.map(({ name }) => name)).toEqual(['red']);
});

test('hosts on one cluster count together, with what was adopted before there was a quota', async () => {
  const { host, cluster, clock, lasting } = await testHost({
    cluster: nodes(1, 8),
    plugins: [quota({ default: { cpus: 2 } })],
  });
  const other = await createHost({ cluster, clock, plugins: [quota({ default: { cpus: 2 } })] });
  const task = { name: 'red', account: 'red' };
  const adopt = await (await createHost({ cluster: createCluster(nodes(1, 8)) })).prepare(task);
  const runs = [
    host.run(task, lasting(25_000), { adopt }),
    ...[host, other, host, other].map((one) => one.run(task, lasting(60_000))),
  ];
  expect(cluster.usage().meters).toEqual([
    { type: 'quota of cpus', id: 'red', capacity: 2, used: 1, free: 1 },
  ]);
  const records = (await Promise.all(runs)).flatMap(({ attempts }) => attempts);
  expect(records.map(({ start }) => start / 1000)).toEqual([0, 0, 30, 60, 90]);
});

test('an attempt that was prepared under a larger quota, or none, keeps within the new one', async () => {
  for (const plugins of [[quota({ default: { cpus: 8 } })], []]) {
    const { host } = await testHost({ cluster: nodes(1, 8), plugins });
    const [large, first, second] = await Promise.all(
      [3, 2, 2].map((cpus) => host.prepare({ name: 't', resources: { cpus } })),
    );
    await host.setPlugins([quota({ default: { cpus: 2 } })]);
    expect(() => host.tryAcquire(large)).toThrow(
      'the quota of cpus for tasks with no account is 2',
    );
    expect([first, second].map((one) => Boolean(host.tryAcquire(one)))).toEqual([true, false]);
  }
});

test('an account is demoted only by the quota that holds now', async () => {
  const of = (cpus) => quota({ default: { cpus }, borrow: true });
  const { host, lasting } = await testHost({ cluster: nodes(1, 2), plugins: [of(1)] });
  for (const account of ['red', 'red', 'red', 'blue'])
    void host.run({ name: account, account }, lasting(60_000));
  const broken = { name: 'broken', setup: () => Promise.reject(new Error('no')) };
  const firsts = [];
  for (const plugins of [[of(2)], [of(3), broken], [of(3)], [of(1), broken], [of(1)], []]) {
    await host.setPlugins(plugins).catch(() => {});
    firsts.push(host.snapshot().waiting[0].name);
  }
  expect(firsts).toEqual(['blue', 'blue', 'red', 'red', 'blue', 'red']);
});
