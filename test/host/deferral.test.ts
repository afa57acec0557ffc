import { setImmediate } from 'node:timers/promises';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { nodes, plugin, testHost } from '../support/hosts.ts';

/** A host whose plugin defers the task "late" until a time. */
async function deferring(until, wrap = (answer) => answer, ...more) {
  const calls = [];
  const gate = {
    name: 'gate',
    setup: ({ clock }) => ({
      beforeAcquire({ task }) {
        calls.push(`ask ${task.name} ${clock.now()}`);
        const defer = until - clock.now();
        return wrap(task.name === 'late' && defer > 0 ? { defer, reason: 'closed' } : undefined);
      },
      beforeStart: ({ task }) => void calls.push(`start ${task.name}`),
    }),
  };
  return { calls, ...(await testHost({ cluster: nodes(1, 1), plugins: [gate, ...more] })) };
}

test.each([
  ['sync', (answer) => answer],
  ['async', (answer) => setImmediate(answer)],
])(
  'a %s deferral takes nothing, leaves no record, and keeps the place in the queue',
  async (_, wrap) => {
    const { host, calls, records, events, lasting } = await deferring(15, wrap);
    await Promise.all(['late', 'a', 'b', 'c'].map((name) => host.run({ name }, lasting(10))));
    expect(records.map(({ name, start, attempt }) => `${name} ${start} #${attempt}`)).toEqual([
      'a 0 #1',
      'b 10 #1',
      'late 20 #1',
      'c 30 #1',
    ]);
    expect(calls.filter((call) => call.includes('late'))).toEqual([
      'ask late 0',
      'ask late 20',
      'start late',
    ]);
    expect(events).toContainEqual(
      expect.objectContaining({ waitingFor: 'gate: closed', expectedStart: 15 }),
    );
  },
);

test('attempts that are deferred to one time come back in the order of the queue', async () => {
  const { host, records, lasting } = await deferring(15);
  await Promise.all([0, 2, 1].map((priority) => host.run({ name: 'late', priority }, lasting(10))));
  expect(records.map(({ priority = 0, start }) => `${priority} at ${start}`)).toEqual([
    '2 at 15',
    '1 at 25',
    '0 at 35',
  ]);
});

test('a simulation ends, though a plugin defers for ever', { timeout: 120_000 }, async () => {
  const plugins = [{ name: 'gate', beforeAcquire: () => ({ defer: '30s', reason: 'closed' }) }];
  const { status, error } = await simulate({ name: 'a' }, { plugins });
  expect([status, error.message]).toEqual([
    'failed',
    expect.stringContaining('"a" is deferred without end (gate: closed).'),
  ]);
});

test('a later plugin is not asked about an attempt that is deferred', async () => {
  const asked = [];
  const { host } = await deferring(
    5,
    undefined,
    plugin('next', { beforeAcquire: () => void asked.push(1) }),
  );
  await host.run({ name: 'late' }, () => {});
  expect(asked).toEqual([1]);
});

test('a task that is deferred preempts nobody until its time', async () => {
  const { host, records, lasting, clock } = await deferring(50);
  const low = host.run({ name: 'low', preemptible: true }, lasting(100));
  await clock.sleep(1);
  await Promise.all([low, host.run({ name: 'late', priority: 1 }, lasting(1))]);
  expect(records.map(({ name, complete }) => `${name} ${complete}`)).toEqual([
    'low 50',
    'late 51',
    'low 151',
  ]);
});

test('a deferred attempt is explained, can be cancelled, and ends at close', async () => {
  const { host, inUse } = await deferring(1e9);
  const controller = new AbortController();
  const attempt = await host.prepare({ name: 'late' });
  const turn = host.acquire(attempt, { signal: controller.signal });
  expect([host.explain(attempt), inUse()]).toEqual([
    { verdict: 'busy', reasons: ['It is deferred by gate: closed'], expectedStart: 1e9 },
    [],
  ]);
  controller.abort();
  await expect(turn).rejects.toMatchObject({ code: 'cancelled' });
  const run = host.run({ name: 'late' }, () => {});
  await host.close();
  expect((await run).status).toBe('cancelled');
});

test('tryAcquire gives nothing for a deferral, and refuses a hook that is async', async () => {
  const { host, inUse, records } = await deferring(5);
  expect([host.tryAcquire(await host.prepare({ name: 'late' })), inUse(), records]).toEqual([
    undefined,
    [],
    [],
  ]);
  const other = await deferring(5, setImmediate);
  const attempt = await other.host.prepare({ name: 'a' });
  expect(() => other.host.tryAcquire(attempt)).toThrow(
    'beforeAcquire is async, so tryAcquire cannot ask it',
  );
  expect(other.inUse()).toEqual([]);
});

test.each([
  [() => ({ delay: 5 }), 'result.delay: unknown key'],
  [() => Promise.reject(new Error('down')), 'down'],
])('a hook that fails fails the task, and frees its capacity', async (beforeAcquire, problem) => {
  const { host, inUse } = await testHost({
    cluster: nodes(1, 1),
    plugins: [{ name: 'p', beforeAcquire }],
  });
  const { status, error } = await host.run({ name: 'a' }, () => {});
  expect([status, error.message, inUse()]).toEqual([
    'failed',
    expect.stringContaining(`plugin "p" in beforeAcquire: ${problem}`),
    [],
  ]);
});

test('accounts with a lower rank go first within a priority, and a new rank moves all that wait', async () => {
  let rankAccount;
  const ranker = { name: 'ranker', setup: (context) => (({ rankAccount } = context), {}) };
  const { host, records, lasting, clock } = await testHost({
    cluster: nodes(1, 1),
    plugins: [ranker],
  });
  const tasks = ['a1', 'a2', 'a3', 'b1', 'b2', 'a9'].map((name) => ({
    name,
    account: name[0],
    priority: +(name === 'a9'),
  }));
  const runs = tasks.map((task) => host.run(task, lasting(10)));
  rankAccount('a', 1);
  clock.after(25, () => rankAccount('b', 2));
  await Promise.all(runs);
  expect(records.map(({ name }) => name)).toEqual(['a1', 'a9', 'b1', 'a2', 'a3', 'b2']);
  expect(() => rankAccount('a', NaN)).toThrow('must be a number');
});
