import { createCluster, createHost, GB, MB } from 'allot';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { HOUR, nodes, plugin, testHost } from '../support/hosts.ts';

const startsOf = (records) => Object.fromEntries(records.map(({ name, start }) => [name, start]));
const many = (length, make) => Array.from({ length }, (_, at) => make(at));
const seat = { type: 'license', id: 'x', level: 100 };

test.each([8, 512])(
  '%i waiters for one GPU, of distinct sizes, hold up no cpu task',
  async (waiters) => {
    const { host, records, lasting } = await testHost({
      cluster: nodes(1, 8, '64 GB', { type: 'gpu' }),
    });
    const gpu = (at) => ({ name: 'gpu', resources: { accelerator: 1, memory: 8 * GB + at * MB } });
    const waiting = many(waiters + 1, (at) => host.run(gpu(at), lasting(HOUR)));
    await Promise.all(many(700, () => host.run({ name: 'cpu' }, lasting(10))));
    expect(records.at(-1)).toMatchObject({ name: 'cpu', complete: 1000 });
    await Promise.all(waiting);
  },
);

test('a waiter does not reserve a meter that was never full, which those that hold its place may need', async () => {
  const { host, lasting } = await testHost({ cluster: nodes(1, 4) });
  const group = await host.acquireGroup({ name: 'group', resources: { cpus: 2 } });
  const big = host.run({ name: 'big', resources: { cpus: 4 }, consumes: [seat] }, lasting(1));
  await Promise.all(many(300, () => host.run({ name: 'small' }, lasting(1))).slice(0, 200));
  await host.run({ name: 'inner', consumes: [seat] }, lasting(1), { group });
  group.release();
  expect((await big).status).toBe('completed');
});

test('a simulation in which nothing can start fails with the reason, and an embedded host waits', async () => {
  const cluster = createCluster(nodes(1, 1));
  cluster.drain('node0');
  const { status, error } = await simulate({ name: 'a' }, { cluster });
  expect([status, error.message]).toEqual([
    'failed',
    '"a" cannot start, and nothing is running that could make room for it. Of 1 node: 1 is drained.',
  ]);
  const run = (await createHost({ cluster })).run({ name: 'a' }, () => {});
  setTimeout(() => cluster.undrain('node0'));
  expect((await run).status).toBe('completed');
});

test("a priority that a plugin lowers at a task's turn sends it back behind the others", async () => {
  let isLate = false;
  const demote = plugin('demote', {
    beforeSubmit: ({ task }) => (isLate && task.name === 'b' ? { priority: -1 } : undefined),
    onTrace: () => (isLate = true),
  });
  const { host, records, lasting } = await testHost({ cluster: nodes(1, 1), plugins: [demote] });
  await Promise.all(['a', 'b', 'c'].map((name) => host.run({ name }, lasting(1))));
  expect(startsOf(records)).toEqual({ a: 0, c: 1, b: 2 });
});

test('on a meter, a later task of lower priority does not pass an equal one', async () => {
  const { host, records, lasting } = await testHost({ cluster: nodes(1, 4) });
  const run = (name, priority) => host.run({ name, priority, consumes: [seat] }, lasting(10));
  await Promise.all([run('holder', 0), run('low', 0), run('high', 5), run('later', 0)]);
  expect(startsOf(records)).toEqual({ holder: 0, high: 10, low: 20, later: 30 });
});

test('what one host preempted for is not taken by another on the same cluster', async () => {
  const { host, cluster, clock, lasting } = await testHost({ cluster: nodes(1, 2) });
  const other = await createHost({ cluster, clock });
  const low = [1, 5].map((lag) => other.run({ name: 'low', preemptible: true }, lasting(100, lag)));
  const greedy = other.run({ name: 'greedy' }, lasting(100));
  await clock.sleep(1);
  const { attempts } = await host.run(
    { name: 'high', priority: 1, resources: { cpus: 2 } },
    lasting(1),
  );
  expect(attempts[0].start).toBe(6);
  await Promise.all([...low, greedy]);
});

test('a drain takes nothing from a live exclusive lease', async () => {
  const { host, cluster } = await testHost({
    cluster: nodes(1, 4, undefined, { type: 'gpu', count: 2 }),
  });
  const lease = await host.acquire(await host.prepare({ name: 'a', shape: { type: 'node' } }));
  for (const path of ['node0', 'node0/gpu1', 'node0/core0']) cluster.drain(path);
  expect(lease.env).toMatchObject({ ALLOT_CPUS: '4', CUDA_VISIBLE_DEVICES: '0,1' });
});

test('capacity is held until the record, but a slow onFailure may run a task of its own in it', async () => {
  const { host, records, lasting } = await testHost({ cluster: nodes(1, 1) });
  host.hooks.onFailure.tap('clean', async () => {
    await new Promise((resolve) => setTimeout(resolve, 5));
    await host.run({ name: 'clean-up' }, () => {});
  });
  const known = [];
  await Promise.all([
    host.run({ name: 'broken' }, async (...given) => (await lasting(1)(...given), { exitCode: 1 })),
    host.run({ name: 'next' }, () => void known.push(...records.map(({ name }) => name))),
  ]);
  expect(known).toEqual(['clean-up', 'broken']);
});

test('a report after close is refused, and reaches no plugin', async () => {
  const { host, records, inUse } = await testHost({ cluster: nodes(1, 1) });
  const { attempt } = await host.acquire(await host.prepare({ name: 'a' }));
  await host.close();
  await expect(host.report(attempt, {})).rejects.toMatchObject({ code: 'closed' });
  expect([records, inUse()]).toEqual([[], []]);
});

test('a setup that fails closes the plugins before it', async () => {
  const closed = [];
  const first = plugin('first', { onClose: ({ status }) => closed.push(status) });
  const broken = { name: 'broken', setup: () => Promise.reject(new Error('no port')) };
  await expect(createHost({ plugins: [first, broken] })).rejects.toThrow('no port');
  expect(closed).toEqual(['failed']);
});

test('a hookTimeout of 30 days does not fire at once', async () => {
  const slow = plugin('slow', {
    beforeSubmit: () => new Promise((resolve) => setTimeout(resolve, 20)),
  });
  expect((await simulate({ name: 'a' }, { plugins: [slow], hookTimeout: '30d' })).status).toBe(
    'completed',
  );
});

test('acquire with resize gives a waiting attempt what the plugins have learnt meanwhile', async () => {
  let memory = GB;
  const learner = plugin('learner', {
    beforeSubmit: () => ({ resources: { memory } }),
    onTrace: () => (memory = 2 * GB),
  });
  const { host } = await testHost({ cluster: nodes(1, 1, '8 GB'), plugins: [learner] });
  const [first, resized, kept] = await Promise.all(many(3, () => host.prepare({ name: 'a' })));
  const leases = [host.acquire(first), host.acquire(resized, { resize: true }), host.acquire(kept)];
  const sizes = [];
  for (const turn of leases) {
    const { attempt } = await turn;
    sizes.push([attempt.id, attempt.resources.memory / GB]);
    await host.report(attempt, {});
  }
  expect(sizes).toEqual([
    [first.id, 1],
    [resized.id, 2],
    [kept.id, 1],
  ]);
});

test('the first waiter is promised a start, and only what ends before it may pass', async () => {
  const { host, records, events, lasting } = await testHost({ cluster: nodes(1, 2) });
  const run = (name, cpus, time, expectedTime?) =>
    host.run({ name, resources: { cpus, time: time * HOUR }, expectedTime }, lasting(HOUR / 2));
  const runs = [
    run('running', 1, 2),
    run('wide', 2, 1),
    run('long', 1, 3),
    run('forecast', 1, 3, '1h'),
  ];
  const wide = await host.prepare({ name: 'probe', resources: { cpus: 2 } });
  expect(host.explain(wide)).toMatchObject({ verdict: 'busy', expectedStart: 2 * HOUR });
  await Promise.all(runs);
  expect(events.find(({ state }) => state === 'waiting').expectedStart).toBe(2 * HOUR);
  expect(startsOf(records)).toEqual({ running: 0, forecast: 0, wide: HOUR / 2, long: HOUR });
});

test('a task is sized again before it is tested for passing', async () => {
  let time = 10 * HOUR;
  const learner = plugin('learner', {
    beforeSubmit: ({ task }) => (task.name === 'passer' ? { resources: { time } } : undefined),
    onTrace: () => (time = HOUR),
  });
  const { host, records, lasting } = await testHost({ cluster: nodes(1, 2), plugins: [learner] });
  const run = (name, cpus, runtime) =>
    host.run({ name, resources: { cpus, time: 5 * HOUR } }, lasting(runtime));
  await Promise.all([
    run('long', 1, 4 * HOUR),
    run('short', 1, 1),
    run('wide', 2, 1),
    run('passer', 1, 1),
  ]);
  expect(startsOf(records)).toMatchObject({ passer: 1, wide: 4 * HOUR });
});

test('under short-first the shortest goes first, but one that has waited long is not passed for ever', async () => {
  const task = (name, hours, at = 0) => ({
    name,
    at: at * HOUR,
    expectedTime: hours * HOUR,
    needs: { time: hours * HOUR },
  });
  const tasks = [task('first', 1), task('long', 4), ...many(20, (at) => task('short', 1, at))];
  const results = await simulate(tasks, { cluster: nodes(1, 1), order: 'short-first' });
  expect(results.slice(1, 3).map(({ attempts }) => attempts[0].start / HOUR)).toEqual([7, 1]);
});

test.each([
  ['is drained', nodes(2, 4), (cluster) => cluster.drain('node1')],
  ['has not joined', { ...nodes(1, 4), elastic: true }, () => {}],
])(
  'a task that needs a node which %s leaves the promise to the next',
  async (_, description, change) => {
    const { host, cluster, clock, records, lasting } = await testHost({ cluster: description });
    change(cluster);
    const wide = (name, count) => ({
      name,
      shape: { type: 'node', count, with: { type: 'core', count: 4 } },
    });
    const small = async (at) => {
      await clock.sleep(at);
      await host.run({ name: 'small', resources: { time: 11_000 } }, lasting(10_000));
    };
    const stream = many(50, (at) => small(at * 4000));
    await clock.sleep(5000);
    void host.run(wide('two', 2), lasting(1));
    await Promise.all([host.run(wide('one', 1), lasting(1)), ...stream]);
    expect(startsOf(records).one).toBe(14_000);
    expect(host.snapshot().waiting.map(({ name }) => name)).toEqual(['two']);
  },
);

test('a task that waited for a node to join goes before one that comes just after the node', async () => {
  const { host, cluster, records, lasting } = await testHost({ cluster: { elastic: true } });
  const early = host.run({ name: 'early' }, lasting(5));
  cluster.add(nodes(1, 1).resources[0]);
  await Promise.all([early, host.run({ name: 'late' }, lasting(5))]);
  expect(startsOf(records)).toEqual({ early: 0, late: 5 });
});

test("a task starts when its own victim has stopped, though a later one's has not", async () => {
  const { host, clock, records, lasting } = await testHost({ cluster: nodes(1, 4) });
  const task = (name, cpus, level, more) => ({
    name,
    resources: { cpus },
    consumes: level ? [{ ...seat, level }] : [],
    ...more,
  });
  const stoppingIn =
    (lag) =>
    async (_, { signal }) =>
      (await clock.sleep(HOUR, signal)) ? {} : (await clock.sleep(lag), { exitCode: 143 });
  const running = [
    host.run(task('quick', 2, 0, { preemptible: true }), stoppingIn(10)),
    host.run(task('slow', 1, 50, { preemptible: true }), stoppingIn(500)),
    host.run(task('firm', 1, 40), lasting(HOUR)),
  ];
  await clock.sleep(1);
  await Promise.all([
    host.run(task('first', 2, 10, { priority: 2 }), lasting(HOUR)),
    host.run(task('second', 1, 50, { priority: 1 }), lasting(HOUR)),
    ...running,
  ]);
  expect(startsOf(records)).toMatchObject({ first: 11, second: 501 });
});
