import { join } from 'node:path';
import { createCluster, createHost } from 'allot';
import { loadConfig } from 'allot/node';
import fairShare from 'allot/plugins/fair-share';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/simulation/clock.ts';
import { folderWith } from '../support/cli.ts';
import { HOUR, nodes } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';
import { storeIn } from '../support/stores.ts';

const MINUTE = 60_000;
const tasksOf = (account, length, more = () => ({})) =>
  Array.from({ length }, () => ({ name: account, account, ...more() }));
const recordsOf = async (tasks, cores, options?, history?) => {
  const results = await simulate(tasks, {
    cluster: nodes(1, cores),
    plugins: [fairShare(options)],
    history,
  });
  return results.flatMap(({ attempts }) => attempts).sort((a, b) => a.start - b.start);
};
const shareOf = (account, records, from, to) => {
  const useOf = (some) =>
    some.reduce(
      (sum, { start, complete, cpus }) =>
        sum + cpus * Math.max(0, Math.min(to, complete) - Math.max(from, start)),
      0,
    );
  return useOf(records.filter((record) => record.account === account)) / useOf(records);
};

test('20 tasks that arrive behind 200 of another account get half of the cluster at once', async () => {
  const records = await recordsOf(
    [...tasksOf('a', 200), ...tasksOf('b', 20, () => ({ at: '30s' }))],
    10,
  );
  const share = shareOf('b', records, MINUTE, 2 * MINUTE);
  expect([share >= 0.5, share <= 0.6]).toEqual([true, true]);
});

test.each([1, 2, 10])(
  'on %i cpus, use settles within 5%% of shares of 3 and 1, however long the tasks',
  async (cores) => {
    const { between } = createRandom(cores);
    const lasting = (most) => () => ({ needs: { time: between(1, most) * MINUTE } });
    const tasks = [
      ...tasksOf('a', 100 * cores + 200, lasting(9)),
      ...tasksOf('b', 100 * cores, lasting(19)),
    ];
    const records = await recordsOf(tasks, cores, { shares: { a: 3 } });
    const ratio = 1 / shareOf('b', records, 2 * HOUR, 11 * HOUR) - 1;
    expect(Math.abs(ratio / (ratio + 1) / 0.75 - 1)).toBeLessThan(0.05);
  },
);

test('use is remembered from history, and fades with the half-life', async () => {
  const history = await recordsOf(
    tasksOf('a', 1, () => ({ needs: { time: '100h' } })),
    1,
  );
  const order = async (halfLife) => {
    const tasks = [
      ...tasksOf('a', 3, () => ({ at: '10d' })),
      ...tasksOf('b', 3, () => ({ at: '10d' })),
    ];
    return (await recordsOf(tasks, 1, { halfLife }, history))
      .map(({ account }) => account)
      .join('');
  };
  expect([await order('7d'), await order('1h')]).toEqual([
    'abbbaa',
    expect.stringMatching(/^ab(ab|ba){2}$/),
  ]);
});

test('priority comes before shares, and GPUs count as much as their weight', async () => {
  const urgent = await recordsOf(
    [...tasksOf('a', 3, () => ({ priority: 1 })), ...tasksOf('b', 2)],
    1,
  );
  expect(urgent.map(({ account }) => account).join('')).toBe('aaabb');

  const tasks = [
    ...tasksOf('a', 50, () => ({ resources: { accelerator: 1 } })),
    ...tasksOf('b', 200),
  ];
  const plugins = [fairShare({ weights: { accelerator: 3 } })];
  const results = await simulate(tasks, {
    plugins,
    cluster: nodes(1, 1, undefined, { type: 'gpu' }),
  });
  expect(
    shareOf(
      'a',
      results.flatMap(({ attempts }) => attempts),
      0,
      100 * MINUTE,
    ),
  ).toBeCloseTo(0.2, 1);
});

test('a record that was written by hand counts, though it names no nodes', async () => {
  const history = [{ process: 'old', account: 'a', start: 0, complete: HOUR }];
  const tasks = [{ name: 'first' }, { name: 'a', account: 'a' }, { name: 'b', account: 'b' }];
  const results = await simulate(tasks, { plugins: [fairShare()], cluster: nodes(1, 1), history });
  expect(results.map(({ attempts: [{ start }] }) => (start - HOUR) / 60_000)).toEqual([0, 2, 1]);
});

/** The order in which three tasks of `hog`, and then three of `new`, get a host's one core. */
async function orderOn(host, clock) {
  const order = [];
  const run = (account) =>
    host.run({ name: 't', account }, async () => {
      order.push(account);
      await clock.sleep(100);
    });
  await Promise.all(['other', 'hog', 'hog', 'hog', 'new', 'new', 'new'].map(run));
  return order.slice(1).join();
}

test('two hosts on one cluster agree on the ranks, which outlast the first', async () => {
  const [clock, cluster] = [new VirtualClock(HOUR), createCluster(nodes(1, 1))];
  const history = [{ process: 'p', account: 'hog', cpus: 100, start: 0, complete: HOUR }];
  const a = await createHost({ cluster, clock, history, plugins: [fairShare()] });
  const b = await createHost({ cluster, clock, plugins: [fairShare()] });
  expect(await orderOn(b, clock)).toBe('new,new,new,hog,hog,hog');
  await a.close();
  expect(await orderOn(b, clock)).toBe('new,new,new,hog,hog,hog');
});

test('after a restart it knows a heavy user whom the history has dropped, and counts nothing twice', async () => {
  const { dir } = folderWith({ 'c.json': { plugins: ['fair-share'], remember: 'history' } });
  const clock = new VirtualClock();
  const start = async (cores) => {
    const config = await loadConfig(join(dir, 'c.json'));
    const host = await createHost({ ...config, clock, cluster: nodes(1, cores) });
    return { host, ...config };
  };
  const first = await start(5000);
  for (const [account, length] of [
    ['hog', 5000],
    ['new', 500],
  ])
    await Promise.all(
      tasksOf(account, length).map((task) =>
        first.host.run({ ...task, name: 'align' }, async () => {
          await clock.sleep(MINUTE);
        }),
      ),
    );
  await first.host.close();

  const { host, history, store } = await start(1);
  expect(new Set(history.map(({ account }) => account))).toEqual(new Set(['new']));
  const { used } = await (await storeIn({ store }, 'fair-share')).get('use');
  expect(used.map(([name, time]) => `${name} ${Math.round(time / MINUTE / 10)}`)).toEqual([
    'hog 500',
    'new 50',
  ]);
  expect(await orderOn(host, clock)).toBe('new,new,new,hog,hog,hog');
  await host.close();
});
