import { setTimeout } from 'node:timers/promises';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, nodes, plugin } from '../support/hosts.ts';

test('a true need fails each attempt that has too little', async () => {
  const task = {
    name: 't',
    resources: { memory: '6 GB', time: '2h' },
    needs: { memory: '20 GB', time: '3h' },
  };
  const { attempts } = await simulate(task, { plugins: [retry(), scale()] });
  expect(
    attempts.map(({ cause, realtime, peakRss }) => [cause, realtime / HOUR, peakRss / 2 ** 30]),
  ).toEqual([
    ['out-of-memory', 2, 6],
    ['out-of-memory', 2, 12],
    ['timeout', 2, 20],
    [undefined, 3, 20],
  ]);
});

test('many tasks queue on a cluster, each from its own time, and can be preempted', async () => {
  const task = (name, more) => ({ name, needs: { time: '2h' }, ...more });
  const results = await simulate(
    [task('a', { preemptible: true }), task('b'), task('urgent', { at: '1h', priority: 1 })],
    { cluster: nodes(1, 1) },
  );
  expect(results.map(({ attempts }) => attempts.map(({ start }) => start / HOUR))).toEqual([
    [0, 3],
    [5],
    [1],
  ]);
});

test("the clock stands still for a plugin that works in real time, and ignores a runner's fake timers", async () => {
  const slow = plugin('slow', {
    beforeSubmit: ({ task }) => (task.name === 'b' ? setTimeout(20) : undefined),
  });
  expect(
    (await simulate([{ name: 'a' }, { name: 'b' }], { plugins: [slow] }))[1].attempts[0].start,
  ).toBe(0);
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect((await simulate({ name: 'a' })).status).toBe('completed');
});

test('retries that never end are cut short, and said to be so', async () => {
  const forever = plugin('forever', { onFailure: () => ({ action: 'retry' }) });
  const { endless, attempts, status } = await simulate(
    { name: 't', outcomes: [1] },
    { plugins: [forever], maxAttempts: 7 },
  );
  expect([endless, attempts.length, status]).toEqual([true, 7, 'cancelled']);
  await expect(simulate({ name: 't', outcomes: ['oom'] })).rejects.toThrow(
    'task.outcomes[0]: must be an exit code, or one of success, out-of-memory',
  );
});
