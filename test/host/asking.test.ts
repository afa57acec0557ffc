// What an adapter needs of a host: sizing with no record, batches, and attempts in another system's queue.
import { createHost, GB } from 'allot';
import fairShare from 'allot/plugins/fair-share';
import { expect, test } from 'vitest';
import { plugin, testHost } from '../support/hosts.ts';

const refusing = plugin('p', {
  beforeSubmit: ({ task }) => (task.name === 'bad' ? { reject: 'no' } : undefined),
});

test('size gives what prepare would, writes no record and spends no id', async () => {
  const growing = plugin('p', {
    beforeSubmit: ({ number }) => ({ resources: { memory: number * GB } }),
  });
  const { host, records } = await testHost({ plugins: [growing, refusing] });
  const task = { name: 't', id: 'one' };
  const failures = [{ cause: 'error', taskId: 'one', resources: { cpus: 1 } }];
  const sized = await host.size(task, failures);
  await expect(host.size({ name: 'bad' })).rejects.toMatchObject({ code: 'rejected' });
  const prepared = await host.prepare(task, failures);
  expect({ ...sized, id: prepared.id, submit: prepared.submit }).toEqual(prepared);
  expect([sized.resources.memory, prepared.id.slice(12), records]).toEqual([2 * GB, '0', []]);
  expect(host.explain(sized).verdict).toBe('fits');
  await expect(host.acquire(sized)).rejects.toThrow('Use prepare');
  await expect(host.report(sized, {})).rejects.toThrow('Use prepare');
});

test("a batch starts in the queue's order, which a slow plugin and fair share decide", async () => {
  const now = Date.now();
  const history = [{ account: 'a', cpus: 1, start: now - 3_600_000, complete: now }];
  const slow = plugin('p', {
    async beforeSubmit({ task }) {
      if (task.name !== 'urgent') return undefined;
      await new Promise(setImmediate);
      return { priority: 1 };
    },
  });
  const cluster = { resources: { type: 'node', with: { type: 'core' } } };
  const host = await createHost({ cluster, history, plugins: [fairShare(), slow] });
  const [batch, order] = [Promise.resolve(), []];
  await Promise.all(
    ['a1', 'a2', 'b1', 'urgent'].map((name) =>
      host.run({ name, account: name[0] }, () => void order.push(name), { batch }),
    ),
  );
  expect(order).toEqual(['urgent', 'b1', 'a1', 'a2']);
});

test('in a batch, a refusal is recorded, and a task that is cancelled before it joins is not', async () => {
  const { host, records } = await testHost({ plugins: [refusing] });
  const [batch, controller] = [
    Promise.reject(new Error('settled all the same')),
    new AbortController(),
  ];
  const runs = [
    host.run({ name: 'bad' }, () => {}, { batch }),
    host.run({ name: 'gone' }, () => {}, { batch, signal: controller.signal }),
    host.run({ name: 'good' }, () => {}, { batch }),
  ];
  controller.abort();
  const statuses = (await Promise.all(runs)).map(({ status }) => status);
  expect(statuses).toEqual(['failed', 'cancelled', 'completed']);
  expect(records.map(({ process }) => process)).toEqual(['bad', 'good']);
});

test('a remote attempt runs, for plugins, only once its lease is told so', async () => {
  const heard = [];
  const listener = plugin('p', {
    onProgress: ({ state, waitingFor }) => heard.push(waitingFor ?? state),
    onRunning: (event) => heard.push(`on ${event.nodes}`),
  });
  const { host } = await testHost({ plugins: [listener] });
  const execute = (_, lease) => {
    for (const reason of ['Quota', 'Quota', 'Capacity']) lease.queued('grid', reason);
    for (let polls = 0; polls < 2; polls++) lease.started(['far']);
    lease.queued('grid');
    lease.started(['near']);
  };
  await host.run({ name: 't' }, execute, { remote: true });
  expect(heard).toEqual([
    'grid (Quota)',
    'grid (Capacity)',
    'running',
    'on far',
    'grid',
    'running',
    'ended',
  ]);
});

test('a plugin is told how many tasks of a name wait or run', async () => {
  let unfinished;
  const asking = { name: 'asking', setup: (context) => (({ unfinished } = context), {}) };
  const { host } = await testHost({ plugins: [asking] });
  const start = async (id) => host.acquire(await host.prepare({ name: 't', id }));
  const first = await start('1');
  expect(unfinished('t')).toBe(1);
  const second = await start('2');
  await host.size({ name: 't', id: '3' });
  expect([unfinished('t'), unfinished('t', '1'), unfinished('other')]).toEqual([2, 1, 0]);
  await host.report(first.attempt, {});
  second.release();
  expect(unfinished('t')).toBe(0);
});

test('in a batch, a task that books nothing does not wait for the interval of backfill', async () => {
  const cluster = { resources: { type: 'node', with: { type: 'core' } } };
  const host = await createHost({ cluster, backfill: { interval: '1d' } });
  const lease = await host.acquire(await host.prepare({ name: 'holder' }));
  const batch = Promise.resolve();
  const blocked = host.run({ name: 'blocked' }, () => {}, { batch });
  const free = await host.run({ name: 'free' }, () => {}, { batch, book: false });
  lease.release();
  expect([free.status, (await blocked).status]).toEqual(['completed', 'completed']);
});
