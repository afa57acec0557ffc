import sched, { reportResources } from 'allot/plugins/sched';
import { expect, test } from 'vitest';
import { mostAtOnce, testHost } from '../support/hosts.ts';

const CONFIG = {
  move: {
    priority: 10,
    max_executing_jobs: 20,
    resource_limits: { source: { host_out: 2, fs: 1 }, target: { host_in: 3, cpu: 4 } },
  },
  defrag: { preemptible: true, resource_limits: { fs: 1 } },
};

async function runAll(config, tasks) {
  const { host, lasting, records } = await testHost({ plugins: [sched(config)] });
  await Promise.all(tasks.map((task) => host.run(task, lasting(10))));
  return records;
}

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const move = (from, to) => ({
  name: 'move',
  uses: { source: { link: from }, target: { link: to } },
});
const LINKS = { move: { resource_limits: { source: { link: 2 }, target: { link: 5 } } } };

test('a limit of N is a level of 100 / N, by role', () => {
  const uses = { source: { host_out: 'a', fs: 'a:/d1' }, target: { host_in: 'b', cpu: 'b' } };
  expect(reportResources({ name: 'move', uses }, CONFIG)).toEqual([
    { type: 'host_out', id: 'a', level: 50 },
    { type: 'fs', id: 'a:/d1', level: 100 },
    { type: 'host_in', id: 'b', level: 100 / 3 },
    { type: 'cpu', id: 'b', level: 25 },
  ]);
});

test('an id may be a list, and two roles on one resource add up', () => {
  expect(reportResources(move('a', ['a', 'b']), LINKS).map(({ id, level }) => [id, level])).toEqual(
    [
      ['a', 70],
      ['b', 20],
    ],
  );
});

test('moves out of one host run two at a time, and moves into one host five', async () => {
  expect(
    mostAtOnce(
      await runAll(
        LINKS,
        times(12, (i) => move('a', `t${i}`)),
      ),
    ),
  ).toBe(2);
  expect(
    mostAtOnce(
      await runAll(
        LINKS,
        times(12, (i) => move(`s${i}`, 'b')),
      ),
    ),
  ).toBe(5);
});

test('a thousand moves that wait for one host do not hold up a move between others', async () => {
  const records = await runAll(LINKS, [
    ...times(1000, (i) => move('a', `t${i}`)),
    { ...move('b', 'c'), tag: 'free' },
  ]);
  expect(records.find(({ tag }) => tag).start).toBe(0);
});

test('job types with different limits share one resource', async () => {
  const config = { heavy: { resource_limits: { fs: 2 } }, light: { resource_limits: { fs: 4 } } };
  const records = await runAll(
    config,
    ['heavy', 'light', 'light', 'light'].map((name) => ({ name, uses: { fs: 'a' } })),
  );
  expect(records.map(({ start }) => start)).toEqual([0, 0, 0, 10]);
});

test('max_executing_jobs holds for a job type, and other tasks are left alone', async () => {
  expect(
    mostAtOnce(
      await runAll(
        CONFIG,
        times(30, () => ({ name: 'move' })),
      ),
    ),
  ).toBe(20);
  expect(
    mostAtOnce(
      await runAll(
        CONFIG,
        times(30, () => ({ name: 'other' })),
      ),
    ),
  ).toBe(30);
});

test('a move preempts a defrag of the same file system', async () => {
  const records = await runAll(CONFIG, [
    { name: 'defrag', uses: { fs: 'x' } },
    { name: 'move', uses: { source: { fs: 'x' } } },
  ]);
  expect(records.map(({ name, status }) => `${name} ${status}`)).toEqual([
    'defrag ABORTED',
    'move COMPLETED',
    'defrag COMPLETED',
  ]);
});

test.each([
  [
    { name: 'move', uses: { sorce: { fs: 'a' } } },
    'job type "move" has no role "sorce". Did you mean "source"?',
  ],
  [
    { name: 'move', uses: { target: { fs: 'a' } } },
    'role "target" of job type "move" has no resource "fs". Known: host_in, cpu.',
  ],
  [
    { name: 'move', uses: { source: 'a' } },
    'in job type "move", "source" is a role: give a map of its resources.',
  ],
  [{ name: 'mvoe', uses: { fs: 'a' } }, 'sched has no job type "mvoe". Did you mean "move"?'],
])('%j is an error that names what is unknown', async (task, message) => {
  expect((await runAll(CONFIG, [task]))[0].message).toBe(
    `plugin "sched" in beforeSubmit: ${message}`,
  );
});
