import { describe, expect, test } from 'vitest';
import { mostAtOnce, nodes, plugin, testHost } from '../support/hosts.ts';

const cpus = (name, count, more = {}) => ({ name, resources: { cpus: count }, ...more });
const startsOf = (records) =>
  Object.fromEntries(
    records.filter(({ status }) => status === 'COMPLETED').map(({ name, start }) => [name, start]),
  );

describe('the queue', () => {
  test('takes higher priority first, then arrival, and a retry goes to the back', async () => {
    const retry = plugin('retry', { onFailure: () => ({ action: 'retry' }) });
    const { host, clock, records } = await testHost({ cluster: nodes(1, 1), plugins: [retry] });
    const execute = async ({ task, number }) => (
      await clock.sleep(1),
      { exitCode: Number(task.name === 'a' && number === 1) }
    );
    await Promise.all(
      [
        ['a', 0],
        ['b', 0],
        ['c', 5],
        ['d', 0],
        ['e', 5],
      ].map(([name, priority]) => host.run({ name, priority }, execute)),
    );
    expect(records.map(({ name }) => name).join('')).toBe('acebda');
  });

  test('lets a small task pass a blocked one, but only 256 times on one node', async () => {
    const { host, lasting, records } = await testHost({ cluster: nodes(1, 4) });
    const runs = [host.run(cpus('long', 1), lasting(1000)), host.run(cpus('big', 4), lasting(1))];
    await Promise.all([
      ...runs,
      ...Array.from({ length: 300 }, () => host.run(cpus('small', 1), lasting(1))),
    ]);
    expect(records.filter(({ start, name }) => name === 'small' && start < 1000)).toHaveLength(256);
    expect(startsOf(records).big).toBe(1000);
  });

  test.each([
    ['on one node', nodes(1, 4), { shape: { type: 'node' } }, {}],
    ['although the first node is held for ever', nodes(8, 4), { shape: { type: 'node' } }, {}],
    [
      'for a whole meter',
      undefined,
      { consumes: [{ type: 'fs', id: 'a', level: 100 }] },
      { consumes: [{ type: 'fs', id: 'a', level: 2 }] },
    ],
  ])(
    'starts a big task in bounded time under an endless stream of small ones, %s',
    async (title, cluster, big, small) => {
      const { host, clock, lasting } = await testHost({ cluster });
      if (title.includes('for ever')) await host.acquire(await host.prepare({ name: 'stuck' }));
      const stop = new AbortController();
      const stream = async (time) => {
        while (!stop.signal.aborted && clock.now() < 10_000)
          await host.run({ name: 'small', ...small }, lasting(time));
      };
      const streams = Array.from({ length: 40 }, (_, i) => stream(7 + (i % 5)));
      await clock.sleep(50);
      const { attempts } = await host.run({ name: 'big', ...big }, lasting(1));
      stop.abort();
      await Promise.all(streams);
      expect(attempts[0].start).toBeLessThan(1000);
    },
  );

  test('does not hold up tasks that need nothing of what a blocked one needs', async () => {
    const { host, lasting, records } = await testHost({
      cluster: nodes(1, 4, '', { type: 'gpu' }),
    });
    const trainings = [1, 2].map(() =>
      host.run({ name: 'train', resources: { accelerator: 1 } }, lasting(1000)),
    );
    await Promise.all([
      ...trainings,
      ...Array.from({ length: 200 }, () => host.run({ name: 'small' }, lasting(1))),
    ]);
    expect(startsOf(records).small).toBeLessThan(100);
  });

  test('a task that waits for a meter reserves none of the tree', async () => {
    const { host, lasting, records } = await testHost({ cluster: nodes(1, 128) });
    const consumes = [{ type: 'license', id: 'a', level: 100 }];
    const licensed = [1, 2].map(() => host.run({ name: 'licensed', consumes }, lasting(1000)));
    await Promise.all([
      ...licensed,
      ...Array.from({ length: 1000 }, () => host.run({ name: 'small' }, lasting(1))),
    ]);
    expect(startsOf(records).small).toBeLessThan(10);
  });

  test.each([0, 50])(
    'a task that a drain keeps out holds up nobody, with the drain at %d',
    async (time) => {
      const { host, cluster, clock, lasting, records } = await testHost({ cluster: nodes(4, 4) });
      const runs = [
        host.run(cpus('long', 1), lasting(1000)),
        host.run({ name: 'all', shape: { type: 'node', count: 4 } }, lasting(1)),
      ];
      clock.after(time, () => cluster.drain('node3'));
      clock.after(2000, () => cluster.undrain('node3'));
      await Promise.all([
        ...runs,
        ...Array.from({ length: 200 }, () => host.run(cpus('small', 1), lasting(1))),
      ]);
      expect([startsOf(records).small < 100, startsOf(records).all]).toEqual([true, 2000]);
    },
  );

  test('spread starts whatever first fit could', async () => {
    const { host } = await testHost({ cluster: nodes(3, 4), strategy: 'spread' });
    const on = (count, replicas) => ({ type: 'node', replicas, with: { type: 'core', count } });
    expect(
      (await host.run({ name: 't', shape: { with: [on(2, 3), on(4, 1)] } }, () => {})).status,
    ).toBe('completed');
  });

  test('a task that books nothing never waits, and one attempt never waits twice', async () => {
    const { host } = await testHost({ cluster: nodes(1, 1, '1 GB') });
    await host.acquire(await host.prepare({ name: 'holder' }));
    for (let size = 1; size <= 600; size++)
      void host.run({ name: 't', resources: { memory: `${size} MB` } }, () => {});
    expect((await host.run({ name: 'local' }, () => {}, { book: false })).status).toBe('completed');
    const attempt = await host.prepare({ name: 'twice' });
    host.acquire(attempt).catch(() => {});
    await expect(host.acquire(attempt)).rejects.toThrow('waits for one');
  });

  test('goes on at once when a task that held others up is cancelled', async () => {
    const { host, clock, lasting, records } = await testHost({ cluster: nodes(1, 2) });
    const controller = new AbortController();
    clock.after(300, () => controller.abort());
    const runs = [
      host.run(cpus('long', 1), lasting(1000)),
      host.run(cpus('big', 2), lasting(1), { signal: controller.signal }),
    ];
    await Promise.all([
      ...runs,
      ...Array.from({ length: 257 }, () => host.run(cpus('small', 1), lasting(1))),
    ]);
    expect(startsOf(records).small).toBe(300);
  });

  test('uses the strategy of the host', async () => {
    const { host, lasting, records } = await testHost({ cluster: nodes(2, 4), strategy: 'spread' });
    await Promise.all([1, 2].map(() => host.run({ name: 't' }, lasting(1))));
    expect(records.flatMap((record) => record.nodes)).toEqual(['node0', 'node1']);
  });
});

describe('meters', () => {
  test('a level needs no cluster, and progress names the meter', async () => {
    const { host, lasting, records, events } = await testHost();
    await Promise.all(
      [1, 2, 3, 4].map(() =>
        host.run({ name: 't', consumes: [{ type: 'fs', id: 'a', level: 100 / 3 }] }, lasting(1)),
      ),
    );
    expect(mostAtOnce(records)).toBe(3);
    expect(events.filter(({ state }) => state === 'waiting')).toMatchObject([
      { waitingFor: 'meter (fs, a)' },
    ]);
  });

  test('one that follows a resource charges the final total, and bounds fit', async () => {
    const grow = plugin('grow', {
      beforeSubmit: ({ task }) => ({ resources: { cpus: task.data } }),
    });
    const { host, lasting, records } = await testHost({
      cluster: { meters: [{ type: 'quota', id: 'me', capacity: 12, resource: 'cpus' }] },
      plugins: [grow],
    });
    const shape = { type: 'node', count: 2, with: { type: 'core' } };
    await Promise.all([1, 2, 3, 4].map(() => host.run({ name: 't', shape, data: 2 }, lasting(1))));
    expect(mostAtOnce(records)).toBe(3);
    expect((await host.prepare({ name: 't', shape, data: 50 })).resources.cpus).toBe(6);
    await expect(
      host.prepare({ name: 't', data: 1, consumes: [{ type: 'fs', id: 'a', level: 101 }] }),
    ).rejects.toMatchObject({ code: 'misfit' });
  });
});

describe('preemption', () => {
  async function busy(cluster, tasks, lag = 5) {
    const asked = [];
    const kit = await testHost({
      cluster,
      plugins: [plugin('spy', { onFailure: ({ failure }) => void asked.push(failure) })],
    });
    const runs = tasks.map((task) =>
      kit.host.run({ preemptible: true, ...task }, kit.lasting(100, task.data ?? lag)),
    );
    await kit.clock.sleep(10);
    const stopped = () =>
      kit.records
        .filter(({ status }) => status === 'ABORTED')
        .map(({ name }) => name)
        .sort();
    return { ...kit, runs, asked, stopped };
  }

  test('an urgent two-cpu task stops exactly two of four, which spend no retry and complete later', async () => {
    const { host, lasting, runs, asked, stopped } = await busy(
      nodes(1, 4),
      ['a', 'b', 'c', 'd'].map((name) => cpus(name, 1)),
    );
    const urgent = await host.run(cpus('urgent', 2, { priority: 1 }), lasting(20));
    const results = await Promise.all(runs);
    expect([urgent.attempts[0].start, stopped().length, asked]).toEqual([15, 2, []]);
    for (const { status, attempts } of results.filter((result) => result.attempts.length > 1)) {
      expect([status, attempts[0].id === attempts[1].id]).toEqual(['completed', false]);
      expect(attempts).toMatchObject([
        { status: 'ABORTED', cause: 'preempted', attempt: 1 },
        { status: 'COMPLETED', attempt: 1, start: 35 },
      ]);
    }
  });

  test.each([
    [
      'the lowest priority first',
      nodes(1, 3),
      [cpus('a', 1, { priority: 2 }), cpus('b', 1), cpus('c', 1, { priority: 1 })],
      2,
      ['b', 'c'],
    ],
    [
      'none that it can do without',
      nodes(1, 4),
      [cpus('a', 1), cpus('b', 3, { priority: 1 })],
      3,
      ['b'],
    ],
    [
      'none on a node that would not do',
      nodes(2, 2),
      [cpus('a', 1), cpus('b', 1, { preemptible: false }), cpus('c', 2, { priority: 1 })],
      2,
      ['c'],
    ],
    [
      'none unless that frees enough',
      nodes(1, 2),
      [cpus('a', 1), cpus('b', 1, { preemptible: false })],
      2,
      [],
    ],
    ['none of its own priority', nodes(1, 1), [cpus('a', 1, { priority: 9 })], 1, []],
  ])('it stops %s', async (_, cluster, tasks, count, victims) => {
    const { host, lasting, runs, stopped } = await busy(cluster, tasks);
    await Promise.all([...runs, host.run(cpus('urgent', count, { priority: 9 }), lasting(1))]);
    expect(stopped()).toEqual(victims);
  });

  test('nobody takes the capacity in between, not even a task of higher priority', async () => {
    const { host, clock, lasting, runs, records } = await busy(nodes(1, 2), [
      cpus('quick', 1, { data: 1 }),
      cpus('slow', 1, { data: 30 }),
    ]);
    runs.push(host.run(cpus('urgent', 2, { priority: 1 }), lasting(5)));
    await clock.sleep(5);
    await Promise.all([...runs, host.run(cpus('higher', 1, { priority: 2 }), lasting(5))]);
    expect(startsOf(records)).toMatchObject({ urgent: 40, higher: 45 });
  });

  test('a task that waits for a meter does not keep another from preempting', async () => {
    const consumes = [{ type: 'license', id: 'a', level: 100 }];
    const { host, lasting, runs, records } = await busy(nodes(1, 2), [
      cpus('holder', 1, { consumes, preemptible: false }),
      cpus('victim', 1),
    ]);
    await Promise.all([
      ...runs,
      ...[{ name: 'licensed', consumes }, { name: 'plain' }].map((task) =>
        host.run({ ...task, priority: 9 }, lasting(1)),
      ),
    ]);
    expect(startsOf(records).plain).toBe(15);
  });

  test('it frees a meter too, for a caller that drives the host itself', async () => {
    const { host } = await testHost();
    const consumes = [{ type: 'fs', id: 'a', level: 100 }];
    const lease = await host.acquire(
      await host.prepare({ name: 'defrag', consumes, preemptible: true }),
    );
    const move = await host.prepare({ name: 'move', consumes, priority: 1 });
    expect([host.tryAcquire(move), lease.signal.aborted]).toEqual([undefined, false]);
    const waiting = host.acquire(move);
    expect(lease.signal.aborted).toBe(true);
    expect(await host.report(lease.attempt, { signal: 'SIGTERM' })).toMatchObject({
      action: 'retry',
      failures: [],
    });
    expect((await waiting).attempt).toBe(move);
  });
});

test("a group is the cluster for its tasks, which still share the host's meters", async () => {
  const { host, lasting, records, inUse } = await testHost({ cluster: nodes(2, 4, '8 GB') });
  const group = await host.acquireGroup({ name: 'g', resources: { cpus: 2, memory: '3 GB' } });
  const run = (task, options = { group }) => host.run({ name: 't', ...task }, lasting(1), options);
  await Promise.all([run({}), run({}), run({})]);
  expect(mostAtOnce(records.splice(0))).toBe(2);

  const consumes = [{ type: 'fs', id: 'a', level: 100 }];
  await Promise.all([run({ consumes }, {}), run({ consumes })]);
  expect(mostAtOnce(records)).toBe(1);
  expect((await run({ resources: { memory: '4 GB' } })).error.message).toContain('(most: 3 GB)');
  group.release();
  expect(inUse()).toEqual([]);
  await expect(run({})).rejects.toThrow('not be released');
});

test('a group that holds a part of a meter is not deadlocked by those who wait for it', async () => {
  const { host, lasting } = await testHost({ cluster: nodes(2, 4) });
  const using = (level) => ({ name: 't', consumes: [{ type: 'fs', id: 'a', level }] });
  const [holder, other] = [
    await host.acquireGroup(using(50)),
    await host.acquireGroup({ name: 'g' }),
  ];
  expect((await host.run(using(60), lasting(1), { group: holder })).error.code).toBe('misfit');

  const waiting = host.run(using(60), lasting(1), { group: other });
  await Promise.all(
    Array.from({ length: 40 }, () => host.run(using(10), lasting(1), { group: holder })),
  );
  holder.release();
  expect((await waiting).status).toBe('completed');
});
