// What an embedder that drives the loop itself relies on.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import tower from 'allot/plugins/tower';
import { expect, test } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { nodes, plugin, testHost } from '../support/hosts.ts';

const stored = (value) => JSON.parse(JSON.stringify(value));

test('a cancelled lease fires its signal, and its attempt is aborted and spends no retry', async () => {
  const { host, records } = await testHost({ plugins: [tower()] });
  const lease = await host.acquire(await host.prepare({ name: 't' }));
  lease.cancel();
  expect([lease.signal.aborted, lease.stopped]).toEqual([true, 'cancelled']);
  expect(await host.report(lease.attempt, { exitCode: 137 })).toEqual({
    action: 'terminate',
    failures: [],
  });
  expect(records).toMatchObject([{ status: 'ABORTED', cause: 'cancelled' }]);
});

test('explain tells not now from never, for the tree and for a quota, and takes nothing', async () => {
  const meters = [{ type: 'quota', id: 'lab', capacity: 5, resource: 'cpus' }];
  const { host, inUse } = await testHost({
    cluster: { ...nodes(2, 4), meters },
    fleet: nodes(1, 8),
  });
  const needing = (cpus) => host.prepare({ name: 't', resources: { cpus } });
  expect(host.explain(await needing(4))).toEqual({ verdict: 'fits', reasons: [] });
  expect(inUse()).toEqual([]);
  await host.acquire(await needing(4));
  expect(host.explain(await needing(2))).toEqual({
    verdict: 'busy',
    reasons: ['The meter (quota, lab) is full: 4 of 5 is in use, and this needs 2'],
  });
  expect(host.explain(await needing(5))).toMatchObject({ verdict: 'impossible' });
});

test('a stored attempt finds its released lease, and its failures can be read back however small', async () => {
  const { host, records } = await testHost({ cluster: nodes(1, 1, '1 GB') });
  const task = { name: 't', resources: { memory: '512 KB' } };
  const lease = await host.acquire(stored(await host.prepare(task)));
  lease.release();
  const { failures } = await host.report(stored(lease.attempt), { exitCode: 1 });
  expect(records).toMatchObject([{ nodes: ['node0'] }]);
  expect(await host.prepare(task, stored(failures))).toMatchObject({ number: 2 });
});

test.each([
  [{ priority: 'high' }, 'attempt.priority: must be a number, not "high". Pass what prepare gave'],
  [{ failures: null }, 'attempt.failures: must be a list'],
  [{ resources: { memory: '1 GB' } }, 'attempt.resources.memory: must be a number'],
])('a stored attempt that was changed by %j is refused', async (change, message) => {
  const { host } = await testHost();
  const attempt = { ...stored(await host.prepare({ name: 't' })), ...change };
  await expect(host.acquire(attempt)).rejects.toThrow(message);
});

test('hundreds of tasks that have reserved their meters do not hide a task that fits', async () => {
  const { host } = await testHost({ cluster: nodes(1, 2000) });
  const using = (id, level) => host.prepare({ name: 't', consumes: [{ type: 'link', id, level }] });
  for (let id = 0; id < 520; id++) {
    await host.acquire(await using(id, 50));
    host.acquire(await using(id, 100)).catch(() => {});
  }
  // Each of these overtakes every waiter, until they all lose patience.
  const consumes = Array.from({ length: 520 }, (_, id) => ({ type: 'link', id, level: 1 }));
  for (let round = 0; round < 256; round++)
    (await host.acquire(await host.prepare({ name: 'small', consumes }))).release();
  expect(host.tryAcquire(await host.prepare({ name: 'other' }))).toBeDefined();
});

test.each([
  ['run', 40_000],
  ['host', 40_000],
  ['serve', 30_000],
])('memory stays flat through %s', async (engine, tasks) => {
  const args = [join(ROOT, 'bench/serve/drive.js'), engine, 64, 4000, tasks].map(String);
  const { before, after } = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  // Less than one map entry and its key for each task.
  expect((after - before) / (tasks - 4000)).toBeLessThan(50);
});

test('an outcome that is not valid fails its task with the error, and is not retried', async () => {
  const { host } = await testHost({
    plugins: [plugin('again', { onFailure: () => ({ action: 'retry' }) })],
  });
  expect(await host.run({ name: 't' }, () => ({ peakRss: 1 }))).toMatchObject({
    status: 'failed',
    error: { code: 'invalid-input', path: ['outcome', 'peakRss'] },
    attempts: [{ status: 'FAILED' }],
  });
});
