import { GB } from 'allot';
import { expect, test } from 'vitest';
import { mergeTraces } from '../../../src/history/readers/merge.ts';
import { seqera } from '../../../src/history/readers/seqera.ts';
import { historyOf, seqeraPage, seqeraTask } from '../../support/histories.ts';

const TASKS = [seqeraTask(1), seqeraTask(2)];
const failed = (fields) => seqeraTask(1, { status: 'FAILED', errorAction: 'RETRY', ...fields });

test('a task becomes a record with its request, its use and its billed cost', async () => {
  const { source, records, warnings } = await historyOf(seqeraPage(TASKS, { total: 2 }));
  expect([source, warnings]).toEqual([seqera, []]);
  expect(records[0]).toMatchObject({
    id: 'ab000001',
    process: 'WF:ALIGN',
    submit: Date.UTC(2025, 8, 18, 13),
    memory: 8 * GB,
    peakRss: 2 * GB,
    pcpu: 200,
    exit: 0,
    billed: 0.5,
  });
});

test.each([
  ['as tw runs dump writes it', JSON.stringify(TASKS, null, 2)],
  ['with Windows line ends', JSON.stringify(TASKS, null, 2).replaceAll('\n', '\r\n')],
  ['after a byte order mark', `\uFEFF${seqeraPage(TASKS)}`],
  ['in pages that overlap', seqeraPage([TASKS[0]]) + seqeraPage(TASKS)],
  ['in a list of pages', `[${TASKS.map((task) => seqeraPage([task])).join()}]`],
  ['with a task on each line', TASKS.map((task) => JSON.stringify(task)).join('\n')],
  ['with exit codes as text', seqeraPage(TASKS.map((task) => ({ ...task, exit: '0' })))],
  ['with only exitStatus', seqeraPage(TASKS.map((task) => ({ ...task, exit: undefined })))],
  [
    'after a long description of the run',
    JSON.stringify({ workflow: { configText: 'x'.repeat(2e6) }, tasks: TASKS }),
  ],
])('a list %s gives the same records', async (_, text) => {
  expect((await historyOf(text)).records).toEqual((await historyOf(seqeraPage(TASKS))).records);
});

test.each([
  [{ exit: 2 ** 31 - 1 }, 'preempted'],
  [{ exit: 143 }, 'preempted'],
  [{ exit: 50_001, priceModel: null }, 'preempted'],
  [{ exit: 1, errorMessage: 'Host EC2 (instance i-0a) terminated.' }, 'preempted'],
  [{ exit: 143, priceModel: 'standard' }, 'error'],
  [{ exit: 2 ** 31 - 1, errorMessage: 'CannotPullContainerError' }, 'error'],
  [{ exit: 1 }, 'error'],
  [{ exit: 143, time: 3_600_000 }, 'timeout'],
  [{ exit: 137 }, 'out-of-memory'],
  [{ exit: 1, errorMessage: 'OutOfMemoryError: Container killed' }, 'out-of-memory'],
])('a failure with %o has the cause %s', async (fields, cause) => {
  expect((await historyOf(seqeraPage([failed(fields)]))).records[0].cause).toBe(cause);
});

test('a page says that it is one, and its failure is joined to the retry on the next', async () => {
  const retry = seqeraTask(2, {
    name: 'WF:ALIGN (s1)',
    attempt: 2,
    submit: '2025-09-18T14:06:00Z',
  });
  const pages = await Promise.all(
    [retry, failed({ exit: 143 })].map((task) => historyOf(seqeraPage([task], { total: 2 }))),
  );
  expect(pages[0].warnings).toEqual([expect.stringContaining("1 of the run's 2 tasks")]);
  expect(mergeTraces(pages).tasks).toMatchObject([[{ status: 'FAILED' }, { attempt: 2 }]]);
});

test('a task that cannot be read is counted, by its place in the list', async () => {
  const { records, skipped } = await historyOf(
    seqeraPage([...TASKS, seqeraTask(3, { cpus: 'x' })]),
  );
  expect(records).toHaveLength(2);
  expect(skipped).toMatchObject([{ line: 3, unit: 'task', reason: 'cpus is not a number' }]);
});

test.each([
  [seqeraPage(TASKS).slice(0, -20), 'is cut short'],
  [seqeraPage(TASKS).replace('"cpus":4', '"cpus":'), 'is not valid JSON'],
  [seqeraPage([], { total: 0 }), 'this has no tasks'],
  ['{"tasks":[{"name":"a","memory":6000,"duration":7200}]}', "not one of Seqera's tasks"],
])('case %# is refused', async (text, message) => {
  await expect(historyOf(text)).rejects.toThrow(message);
});
