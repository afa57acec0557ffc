import { createCluster, createHost, GB } from 'allot';
import { simulate } from 'allot/testing';
import { describe, expect, test, vi } from 'vitest';
import { HOUR, nodes, plugin, testHost } from '../support/hosts.ts';

const MINUTE = 60_000;

/** A task with a limit and a runtime in minutes. */
const job = (name, cpus, limit, runs = limit - 1, more = {}) => ({
  name,
  resources: { cpus, time: limit * MINUTE },
  needs: { time: runs * MINUTE },
  ...more,
});

async function startsOf(tasks, options) {
  const results = await simulate(tasks, options);
  return Object.fromEntries(
    results.map(({ attempts: [{ name, start }] }) => [name, start / MINUTE]),
  );
}

describe('depth', () => {
  const tasks = [job('running', 3, 60), job('a', 2, 60), job('b', 4, 60), job('long', 1, 300)];

  test.each([
    [1, { running: 0, a: 59, b: 299, long: 0 }],
    [2, { running: 0, a: 59, b: 118, long: 177 }],
    [Infinity, { running: 0, a: 59, b: 118, long: 177 }],
  ])('of %d keeps so many tasks from being delayed', async (depth, starts) => {
    expect(await startsOf(tasks, { cluster: nodes(1, 4), backfill: { depth } })).toEqual(starts);
  });

  test('gives each task within it an expectedStart, which an early end brings forward', async () => {
    const { host, clock, events, lasting } = await testHost({
      cluster: nodes(1, 1),
      backfill: { depth: 2 },
    });
    const task = (name) => ({ name, resources: { time: HOUR } });
    const runs = ['a', 'b', 'c', 'd'].map((name) => host.run(task(name), lasting(HOUR / 2)));
    const promised = () => host.snapshot().waiting.map(({ expectedStart }) => expectedStart);
    await clock.sleep(1);
    expect(promised()).toEqual([HOUR, 2 * HOUR, undefined]);
    await Promise.all(runs);
    const told = events.filter(
      ({ state, attempt }) => state === 'waiting' && attempt.task.name === 'd',
    );
    expect(told.map(({ expectedStart }) => expectedStart / HOUR)).toEqual([NaN, 2.5, 2]);
  });

  test('lets tryAcquire take only what no promise ahead of it needs', async () => {
    const { host, lasting } = await testHost({ cluster: nodes(1, 4), backfill: { depth: 2 } });
    const task = (cpus, hours, priority = 0) => ({
      name: 't',
      priority,
      resources: { cpus, time: hours * HOUR },
    });
    const runs = [3, 2, 4].map((cpus) => host.run(task(cpus, 1), lasting(1000)));
    const tryFor = async (...given) => {
      const lease = host.tryAcquire(await host.prepare(task(...given)));
      lease?.release();
      return lease !== undefined;
    };
    expect([await tryFor(1, 2), await tryFor(1, 3), await tryFor(1, 3, 1)]).toEqual([
      true,
      false,
      true,
    ]);
    await Promise.all(runs);
  });

  test.each([0, 1.5, 'all'])('of %s is refused', async (depth) => {
    await expect(createHost({ backfill: { depth } })).rejects.toThrow(
      /backfill\.depth.*whole number from 1 up, or Infinity/,
    );
  });
});

test('a task that is late and was often passed keeps its promise while the forecasts hold', async () => {
  const { host, clock, records, lasting } = await testHost({ cluster: nodes(1, 2) });
  const run = (name, cpus, limit, runs) =>
    host.run(
      { name, resources: { cpus, time: limit * MINUTE }, expectedTime: runs * MINUTE },
      lasting(runs * MINUTE),
    );
  const runs = [run('running', 1, 9000, 300), run('wide', 2, 60, 60)];
  for (let passer = 0; passer < 260; passer++) await run('passer', 1, 1, 1);
  // One that goes in front puts the start off, through no fault of a forecast.
  const urgent = { name: 'urgent', priority: 1, resources: { time: 9000 * MINUTE } };
  runs.push(host.run({ ...urgent, expectedTime: 140 * MINUTE }, lasting(140 * MINUTE)));
  await clock.sleep(50 * MINUTE);
  expect(host.snapshot().waiting[0].expectedStart).toBe(400 * MINUTE);
  await Promise.all([...runs, run('long', 1, 500, 500)]);
  expect(records.find(({ name }) => name === 'wide').start).toBe(400 * MINUTE);
});

test('a long task may use memory that is spare both before and after the promised start', async () => {
  const sized = (name, gigabytes, limit) =>
    job(name, 1, limit, limit - 1, { resources: { memory: gigabytes * GB, time: limit * MINUTE } });
  const tasks = [
    sized('running', 40, 60),
    sized('first', 40, 60),
    sized('big', 25, 600),
    sized('small', 24, 600),
  ];
  const starts = await startsOf(tasks, { cluster: nodes(1, 8, '64 GB') });
  expect(starts).toMatchObject({ first: 59, small: 0 });
});

describe('an interval', () => {
  const backfill = { interval: '5m' };

  test('lets tasks pass only at its multiples, and start in order at once', async () => {
    const at = (minutes) => ({ at: minutes * MINUTE });
    const tasks = [
      job('running', 3, 60, 32, at(1)),
      job('big', 4, 60, 1, at(2)),
      job('short', 1, 10, 1, at(3)),
    ];
    expect(await startsOf(tasks, { cluster: nodes(1, 4), backfill })).toEqual({
      running: 1,
      big: 33,
      short: 5,
    });
  });

  test('of 30, which was meant as seconds, is refused', async () => {
    await expect(createHost({ backfill: { interval: 30 } })).rejects.toThrow('as in "30s"');
  });

  test('does not make one named queue wait for another', async () => {
    const node = (queue) => ({
      type: 'node',
      attributes: { queue },
      with: { type: 'core', count: 2 },
    });
    const on = (queue, minutes) => ({ queue, at: minutes * MINUTE });
    const tasks = [
      job('running', 2, 60, 59, on('a', 0)),
      job('blocked', 2, 60, 1, on('a', 1)),
      job('other', 2, 60, 1, on('b', 2)),
    ];
    const cluster = { resources: [node('a'), node('b')] };
    expect(await startsOf(tasks, { cluster, backfill })).toMatchObject({ other: 2 });
  });
});

describe('planned downtime', () => {
  const window = { from: HOUR, until: 2 * HOUR };

  test('keeps out what could still run then, whatever its forecast, and is promised around', async () => {
    const { host, cluster, clock, records, lasting } = await testHost({ cluster: nodes(1, 4) });
    cluster.drain('node0', window);
    const tasks = [
      { name: 'long', resources: { time: HOUR + 1 }, expectedTime: MINUTE },
      { name: 'unlimited' },
      { name: 'short', resources: { time: HOUR } },
    ];
    const runs = tasks.map((task) => host.run(task, lasting(MINUTE)));
    await clock.sleep(1);
    expect(host.snapshot().waiting[0]).toMatchObject({
      waitingFor: 'the end of planned downtime',
      expectedStart: 2 * HOUR,
    });
    expect(host.explain(await host.prepare(tasks[0]))).toEqual({
      verdict: 'busy',
      reasons: ['Its time limit reaches into planned downtime'],
      expectedStart: 2 * HOUR,
    });
    await Promise.all(runs);
    expect(records.map(({ name, start }) => [name, start / HOUR])).toEqual([
      ['short', 0],
      ['long', 2],
      ['unlimited', 2],
    ]);
  });

  test('shows as a drain while it lasts, though nothing waits, and after other nodes have left', async () => {
    const { cluster, clock } = await testHost({ cluster: nodes(2, 1) });
    cluster.drain('node1', { from: new Date(HOUR), until: new Date(2 * HOUR) });
    cluster.remove('node0');
    const seen = [];
    for (let hour = 0; hour < 3; hour++, await clock.sleep(HOUR))
      seen.push([cluster.nodes()[0].drained, cluster.usage().resources[0].free]);
    expect(seen).toEqual([
      [false, 1],
      [true, 0],
      [false, 1],
    ]);
  });

  test('outlasts the undoing of a plain drain, and is then called off by undrain', async () => {
    const events = [
      { at: 0, drain: 'node0', from: '1h', until: '2h' },
      { at: '1m', drain: 'node0' },
      { at: '2m', undrain: 'node0' },
    ];
    const run = (more) =>
      startsOf([job('long', 1, 90, 1, { at: '3m' })], {
        cluster: nodes(1, 1),
        events: [...events, ...more],
      });
    expect(await run([])).toEqual({ long: 120 });
    expect(await run([{ at: '4m', undrain: 'node0' }])).toEqual({ long: 4 });
  });

  test('holds for each simulation on a cluster', async () => {
    const cluster = createCluster(nodes(1, 1));
    cluster.drain('node0', window);
    const run = () => startsOf([job('long', 1, 90), job('short', 1, 30)], { cluster });
    expect([await run(), await run()]).toEqual(Array(2).fill({ long: 120, short: 0 }));
  });

  test('with no end fails a simulated task that can never start', async () => {
    const cluster = createCluster(nodes(1, 1));
    cluster.drain('node0', { from: HOUR });
    const { status, error } = await simulate(job('long', 1, 90), { cluster });
    expect([status, error.message]).toEqual(['failed', expect.stringContaining('cannot start')]);
  });

  test('sets no timer while nothing waits', async () => {
    const clock = { now: () => 0, after: vi.fn(() => () => {}) };
    const cluster = createCluster(nodes(1, 1));
    cluster.drain('node0', window);
    const host = await createHost({ cluster, clock, backfill: { interval: '30s' } });
    await host.run({ name: 't', resources: { time: MINUTE } }, () => {});
    expect(clock.after).not.toHaveBeenCalled();
  });

  test.each([
    [{ from: 2, until: 1 }, /until.*must be after from/],
    [{ from: '1h' }, /from.*must be a Date, or milliseconds since 1970/],
    [{ to: 1 }, /to: unknown key/],
  ])('of %j is refused', (times, problem) => {
    expect(() => createCluster(nodes(1, 1)).drain('node0', times)).toThrow(problem);
  });
});

test('a task far down a queue of varied ones passes as soon as it alone can', async () => {
  const blocked = Array.from({ length: 500 }, (_, at) =>
    job(`blocked${at}`, 1 + (at % 4), at % 4 === 0 ? 61 + at : 10, 1),
  );
  const tasks = [job('running', 3, 60), job('first', 4, 60), ...blocked, job('last', 1, 60, 1)];
  const quiet = plugin('quiet', { beforeSubmit: () => {} });
  const starts = await startsOf(tasks, { cluster: nodes(1, 4), plugins: [quiet] });
  expect(Object.keys(starts).filter((name) => starts[name] < 59)).toEqual(['running', 'last']);
});
