import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createHost, GB } from 'allot';
import prometheus from 'allot/plugins/prometheus';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { deadEndpoint, listen } from './endpoint.ts';

const samplesIn = (text) => text.split('\n').filter((line) => line.startsWith('allot_'));

test('it counts what waits, runs and is held, and then requested against used', async () => {
  const registry = new Registry();
  const cluster = nodes(1, 2, '8 GB', { type: 'gpu', count: 1, attributes: { model: 'a100' } });
  const host = await createHost({ cluster, plugins: [prometheus({ registry })] });
  const resources = {
    cpus: 2,
    memory: 4 * GB,
    time: '1m',
    accelerator: { count: 1, type: 'a100' },
  };
  const lease = await host.acquire(await host.prepare({ name: 'a', resources }));
  const controller = new AbortController();
  const wait = host.acquire(await host.prepare({ name: 'b' }), controller).catch(() => {});
  expect(samplesIn(await registry.metrics())).toEqual([
    'allot_tasks_waiting{process="b"} 1',
    'allot_tasks_running{process="a"} 1',
    'allot_in_use_cpus 2',
    `allot_in_use_memory_bytes ${4 * GB}`,
    'allot_in_use_accelerators{type="a100"} 1',
  ]);

  controller.abort();
  await wait;
  const usage = { realtime: 10_000, cpuTime: 5000, peakRss: GB };
  await host.report(lease.attempt, { exitCode: 137, usage, start: lease.attempt.submit + 3000 });
  expect(samplesIn(await registry.metrics())).toEqual([
    'allot_attempts_total{process="a",status="failed",cause="out-of-memory"} 1',
    'allot_wait_seconds_total{process="a"} 3',
    'allot_requested_cpu_seconds_total{process="a"} 20',
    'allot_used_cpu_seconds_total{process="a"} 5',
    `allot_requested_memory_byte_seconds_total{process="a"} ${40 * GB}`,
    `allot_used_memory_byte_seconds_total{process="a"} ${10 * GB}`,
    'allot_requested_time_seconds_total{process="a"} 60',
    'allot_used_time_seconds_total{process="a"} 10',
    'allot_requested_accelerator_seconds_total{process="a",type="a100"} 10',
    'allot_tasks_waiting{process="b"} 0',
    'allot_tasks_running{process="a"} 0',
    'allot_in_use_cpus 0',
    'allot_in_use_memory_bytes 0',
    'allot_in_use_accelerators{type="a100"} 0',
  ]);
});

test('hosts share a registry, and its labels stay bounded', async () => {
  const registry = new Registry();
  for (const prefix of 'ab') {
    const host = await createHost({ plugins: [prometheus({ registry, maxProcesses: 2 })] });
    for (let i = 0; i < 50; i++) await host.run({ name: prefix + i }, () => {});
    await host.close();
  }
  const { values } = await registry.getSingleMetric('allot_attempts_total').get();
  expect(values.map(({ labels, value }) => [labels.process, value])).toEqual([
    ['a0', 1],
    ['a1', 1],
    ['(other)', 98],
  ]);
});

test.each([
  [2, ['a0', 'a1', '(other)']],
  [0, []],
])('with maxAccounts at %i, the accounts are %j', async (maxAccounts, accounts) => {
  const registry = new Registry();
  const host = await createHost({ plugins: [prometheus({ registry, maxAccounts })] });
  for (let i = 0; i < 9; i++)
    await host.acquire(await host.prepare({ name: 't', account: `a${i}` }));
  const { values } = await registry.getSingleMetric('allot_in_use_cpus').get();
  expect(values.flatMap(({ labels }) => labels.account ?? [])).toEqual(accounts);
  expect(values.reduce((sum, { value }) => sum + value, 0)).toBe(9);
});

test('it serves on loopback until the close, and leaves the last figures in a file', async () => {
  const { dir, read } = folderWith();
  const { url, port } = await deadEndpoint();
  const host = await createHost({ plugins: [prometheus({ port, file: join(dir, 'm/a.prom') })] });
  await host.run({ name: 'a' }, () => {});
  const served = await (await fetch(`${url}/metrics`)).text();
  expect(served).toContain('allot_attempts_total{process="a",status="completed",cause="none"} 1');
  expect(prometheus.options.parse({}).host).toBe('127.0.0.1');

  await host.close();
  await expect(fetch(`${url}/metrics`)).rejects.toThrow('fetch failed');
  expect([read('m/a.prom'), readdirSync(join(dir, 'm'))]).toEqual([served, ['a.prom']]);
});

test('a port that is taken is an error before any task', async () => {
  const { port } = await listen(() => {});
  await expect(createHost({ plugins: [prometheus({ port })] })).rejects.toThrow(
    /EADDRINUSE.*Choose another port/,
  );
});
