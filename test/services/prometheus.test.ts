import { spawnSync } from 'node:child_process';
import { createHost } from 'allot';
import prometheus from 'allot/plugins/prometheus';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';

test('promtool accepts every metric, whatever tasks are named', async () => {
  const registry = new Registry();
  const host = await createHost({ plugins: [prometheus({ registry })] });
  for (const name of ['<script>alert(1)</script>', '=1+1', 'a\tb', 'say "hi"\\', 'x"} 1\nevil 2']) {
    const resources = { memory: '1 GB', time: '1h', accelerator: { count: 1, type: name } };
    await host.run({ name, resources }, ({ submit }) => ({
      start: submit + 5,
      usage: { realtime: 100, cpuTime: 50, peakRss: 1e6 },
    }));
  }
  const input = await registry.metrics();
  expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
    status: 0,
    stdout: '',
    stderr: '',
  });
  expect(input).toContain(String.raw`allot_tasks_running{process="x\"} 1\nevil 2"} 0`);
  expect(input.split('\n').filter((line) => !/^(allot_|# |$)/.test(line))).toEqual([]);
  expect((await registry.getMetricsAsJSON()).filter(({ values }) => !values.length)).toMatchObject([
    { name: 'allot_tasks_waiting' },
  ]);
});
