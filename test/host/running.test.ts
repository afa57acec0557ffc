import { createCluster, createHost, GB } from 'allot';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { nodes, testHost } from '../support/hosts.ts';

const node = (names, cores = 1, attributes?) => ({
  type: 'node',
  names,
  attributes,
  with: { type: 'core', count: cores },
});
const story = ({ attempts }) =>
  attempts.map(({ nodes: on, start, cause = 'ok' }) => `${on} ${start} ${cause}`);
const never = () => new Promise(() => {});

test('a plugin sees what runs, and its stop is an ordinary failure under its own cause', async () => {
  const seen = [];
  const watchdog = {
    name: 'watchdog',
    setup: ({ clock }) => ({
      // It outlasts the hookTimeout, and must not hold the virtual clock still.
      async onRunning({ attempt, nodes: on, signal, usage, stop }) {
        signal.addEventListener('abort', () => seen.push(`ended ${clock.now()}`));
        await new Promise((resolve) => clock.after(5, resolve));
        seen.push([on, usage()]);
        if (attempt.number === 1) stop({ cause: 'preempted', message: 'make room' });
      },
    }),
  };
  const { host, lasting, warnings } = await testHost({
    cluster: nodes(1, 1),
    plugins: [watchdog, retry()],
    hookTimeout: 1,
  });
  const { status, attempts } = await host.run({ name: 'a' }, (attempt, lease) => {
    lease.observe({ peakRss: attempt.number * GB });
    return lasting(20, 2)(attempt, lease);
  });
  expect([status, warnings]).toEqual(['completed', []]);
  expect(attempts[0]).toMatchObject({
    status: 'FAILED',
    cause: 'preempted',
    message: 'make room',
    peakRss: GB,
    errorAction: 'RETRY',
  });
  expect(seen).toEqual([
    [['node0'], { peakRss: GB }],
    'ended 7',
    [['node0'], { peakRss: 2 * GB }],
    'ended 27',
  ]);
});

test('an attempt that succeeds despite a stop has succeeded, and a stop after its end does nothing', async () => {
  const { host } = await testHost();
  const stops = [];
  host.hooks.onRunning.tap('p', ({ stop }) => stops.push(stop));
  expect((await host.run({ name: 'a' }, () => stops[0]())).status).toBe('completed');
  const lease = await host.acquire(await host.prepare({ name: 'a' }));
  expect(() => stops[1]({ cause: 'slow' })).toThrow('stop.cause: must be one of');
  await host.report(lease.attempt, {});
  stops[1]();
  expect(lease.signal.aborted).toBe(false);
});

test('with no nodes nothing starts, and a task waits for the node that fits it', async () => {
  const results = await simulate([{ name: 'big', resources: { cpus: 8 } }, { name: 'small' }], {
    cluster: { elastic: true },
    events: [
      { at: 10, add: node('small') },
      { at: 20, add: node('big', 8) },
    ],
  });
  expect(results.map(story)).toEqual([['big 20 ok'], ['small 10 ok']]);
});

test('a fleet refuses and lowers what no node will ever fit', async () => {
  const options = {
    cluster: { elastic: true },
    fleet: { resources: node('x', 4) },
    events: [{ at: 1, add: node('a', 4) }],
  };
  const greedy = { name: 'greedy', beforeSubmit: () => ({ resources: { cpus: 64 } }) };
  const results = await simulate([{ name: 'big', resources: { cpus: 8 } }, { name: 'small' }], {
    ...options,
    plugins: [greedy],
  });
  expect([results[0].error.code, results[1].attempts[0].cpus]).toEqual(['misfit', 4]);
});

test('a waiting task keeps to the queues and time limits of nodes that join later', async () => {
  const { host, cluster } = await testHost({ cluster: { elastic: true } });
  const turn = host.acquire(
    await host.prepare({ name: 'a', queue: 'long', resources: { time: '5h' } }),
  );
  for (const [name, queue, maxTime] of [
    ['a', 'short', '9h'],
    ['b', 'long', '1h'],
    ['c', 'long', '9h'],
  ]) {
    cluster.add(node(name, 1, { queue, maxTime }));
    await new Promise((resolve) => setTimeout(resolve));
  }
  expect((await turn).allocation.nodes).toEqual(['c']);
});

test('an attempt on a node that leaves fails, though its executor never answers, and others go on', async () => {
  const { host, cluster, clock, lasting, inUse } = await testHost({
    cluster: { elastic: true, resources: node('a,b') },
    plugins: [retry()],
  });
  const leases = [];
  const lost = host.run({ name: 'lost' }, (attempt, lease) =>
    leases.push(lease) > 1 ? {} : never(),
  );
  const other = host.run({ name: 'other' }, lasting(10));
  await clock.sleep(5);
  cluster.remove('a');
  expect([leases[0].signal.aborted, leases[0].stopped]).toEqual([true, 'failed']);
  expect([story(await lost), story(await other), inUse()]).toEqual([
    ['a 0 node-failure', 'b 10 ok'],
    ['b 0 ok'],
    [],
  ]);
  expect((await lost).attempts[0].message).toBe('a left the cluster.');
});

test('a task that is still being sized when its node leaves goes back to the queue', async () => {
  const { host, cluster } = await testHost({ cluster: { elastic: true, resources: node('a,b') } });
  let asked = 0;
  host.hooks.beforeAcquire.tap('p', async () => {
    if (asked++ === 0) cluster.remove('a');
  });
  expect(story(await host.run({ name: 'a' }, () => {}))).toEqual(['b 0 ok']);
});

test('in a group, only the tasks on the node that left fail', async () => {
  const { host, cluster, clock, lasting } = await testHost({
    cluster: { elastic: true, resources: node('a,b,c') },
    plugins: [retry()],
  });
  using group = await host.acquireGroup({ name: 'g', shape: { type: 'node', count: 2 } });
  clock.after(5, () => cluster.remove('a'));
  const results = await Promise.all(
    [1, 2].map(() => host.run({ name: 't' }, lasting(10), { group })),
  );
  expect(results.map(story)).toEqual([['a 0 node-failure', 'b 10 ok'], ['b 0 ok']]);
});

test('in a cluster that is not elastic, a waiter that only the removed node could hold is a misfit', async () => {
  const big = { name: 'big', resources: { cpus: 4 } };
  const options = {
    cluster: { resources: [node('a', 4), node('b')] },
    events: [{ at: 1, remove: 'a' }],
  };
  const [, waiter] = await simulate([big, big], options);
  expect(waiter.error.message).toContain('can never fit');
});

test('a snapshot has what runs, what waits in order, and what waits for a time', async () => {
  const { host, clock, lasting } = await testHost({
    cluster: nodes(1, 1),
    plugins: [retry({ delay: 500 })],
  });
  const runs = [host.run({ name: 'failed' }, ({ number }) => ({ exitCode: 2 - number }))];
  await clock.sleep(1);
  for (const [name, priority] of [
    ['running', 0],
    ['low', 0],
    ['high', 1],
  ])
    runs.push(
      host.run(
        { name, priority, resources: { time: 2000 }, env: { TOKEN: 'hunter22' } },
        lasting(1000),
      ),
    );
  const snapshot = host.snapshot();
  expect(JSON.parse(JSON.stringify(snapshot))).toStrictEqual(snapshot);
  expect(JSON.stringify(snapshot)).not.toContain('hunter22');
  expect(snapshot).toMatchObject({
    time: 1,
    running: [
      { name: 'running', start: 1, nodes: ['node0'], units: [{ path: '/cluster0/node0/core0' }] },
    ],
    waiting: [
      { name: 'high', waitingFor: expect.stringContaining('1 core'), expectedStart: 2001 },
      { name: 'low' },
      { name: 'failed', waitingFor: 'the delay before its retry', expectedStart: 500 },
    ],
  });
  await Promise.all(runs);
  expect(host.snapshot()).toMatchObject({ running: [], waiting: [] });
});

test('after a restart, acquire books what an attempt holds, and names a node that is gone', async () => {
  const before = await createHost({ cluster: { resources: node('a,b') } });
  const lease = await before.acquire(
    await before.prepare({ name: 't', requires: { field: 'hostname', match: 'b' } }),
  );
  const { attempt, held } = JSON.parse(
    JSON.stringify({ attempt: lease.attempt, held: lease.allocation.units }),
  );

  const { host, cluster, warnings, records, inUse } = await testHost({
    cluster: { elastic: true, resources: node('a') },
  });
  await expect(host.acquire(attempt, { held })).rejects.toThrow(
    'held has /cluster0/b/core0, which the cluster does not. Add its node first',
  );
  await host.run(attempt.task, () => {}, { adopt: attempt, held });
  expect(warnings).toEqual([
    'held has /cluster0/b/core0, which the cluster does not. Only the rest is booked.',
  ]);

  cluster.add(node('b'));
  await host.acquire(attempt, { held });
  expect(inUse()).toMatchObject([{ used: 1 }]);
  await host.report(attempt, {});
  expect([records.at(-1).nodes, inUse()]).toEqual([['b'], []]);
});

test('run hands back a result, which no plugin sees', async () => {
  const { host, records } = await testHost();
  const seen = [];
  host.hooks.onFailure.tap('spy', ({ failure }) => void seen.push(failure));
  const result = new Map();
  for (const exitCode of [0, 1])
    expect((await host.run({ name: 'a' }, () => ({ exitCode, result }))).result).toBe(result);
  expect([Object.isFrozen(result), JSON.stringify([records, seen]).includes('result')]).toEqual([
    false,
    false,
  ]);
});

test('an unknown option of run or acquire is refused, and so is held without adopt', async () => {
  const { host, records } = await testHost();
  const run = (options) => host.run({ name: 'a' }, () => {}, options);
  await expect(run({ singal: undefined })).rejects.toThrow(
    'run has no option "singal". Did you mean "signal"?',
  );
  await expect(run({ held: [{ path: '/a', type: 'core', amount: 1 }] })).rejects.toThrow(
    'held goes with adopt.',
  );
  await expect(host.acquire(await host.prepare({ name: 'a' }), { timeout: 5 })).rejects.toThrow(
    'acquire has no option "timeout". Known: signal, resize, held, remote.',
  );
  expect(records).toEqual([]);
});

test('using releases a lease, and closes a host', async () => {
  const [cluster, closed] = [createCluster(nodes(1, 1)), []];
  {
    await using host = await createHost({
      cluster,
      plugins: [{ name: 'p', onClose: () => closed.push(1) }],
    });
    using lease = await host.acquire(await host.prepare({ name: 'a' }));
    expect([lease.allocation.nodes, closed]).toEqual([['node0'], []]);
  }
  expect([cluster.usage().resources[0].used, closed]).toEqual([0, [1]]);
});

test('a mistake in an event or in an outcome function fails the simulation, with its place', async () => {
  await expect(
    simulate({ name: 'a' }, { cluster: nodes(1, 1), events: [{ at: 1, drain: 'node7' }] }),
  ).rejects.toThrow('events[0].drain: there is no node "node7"');
  await expect(simulate({ name: 'a', outcomes: () => 'oom' })).rejects.toThrow(
    'outcomes: must be an exit code',
  );
});

test('close ends the watch on a lease that was never reported, before onClose', async () => {
  const heard = [];
  const watcher = {
    name: 'watcher',
    onRunning: ({ signal }) => signal.addEventListener('abort', () => heard.push('end')),
    onClose: () => heard.push('close'),
  };
  const { host } = await testHost({ plugins: [watcher] });
  const lease = await host.acquire(await host.prepare({ name: 'a' }));
  await host.close();
  expect([heard, lease.signal.aborted]).toEqual([['end', 'close'], false]);
});
