import { existsSync } from 'node:fs';
import { join } from 'node:path';
import traceFile from 'allot/plugins/trace-file';
import { expect, test } from 'vitest';
import { folderWith, rowsOf } from '../support/cli.ts';
import { attemptsOf, plugin } from '../support/hosts.ts';

async function trace(options, task, ...outcomes) {
  const { dir, read } = folderWith();
  const retry = plugin('retry', { onFailure: () => ({ action: 'retry' }) });
  await attemptsOf(
    { plugins: [retry, traceFile({ file: join(dir, 'out/t.txt'), ...options })] },
    task,
    ...outcomes,
  );
  return rowsOf(read('out/t.txt'));
}

test('has a row for each attempt, with the requested accelerator, in human or raw units', async () => {
  const task = {
    resources: { memory: '1.5 GB', time: '90m', accelerator: { count: 2, type: 'a100' } },
  };
  const outcomes = [{ exitCode: 137 }, { usage: { realtime: 2000, cpuTime: 1990 } }];
  expect(await trace({}, task, ...outcomes)).toMatchObject([
    {
      task_id: '1',
      status: 'FAILED',
      exit: '137',
      cause: 'out-of-memory',
      error_action: 'RETRY',
      accelerator: '2',
      accelerator_type: 'a100',
      peak_rss: '-',
    },
    {
      task_id: '2',
      status: 'COMPLETED',
      memory: '1.5 GB',
      time: '1h 30m',
      realtime: '2s',
      '%cpu': '99.5%',
      submit: expect.stringMatching(/^19\d\d-\d\d-\d\d \d\d:\d\d:00\.000$/),
    },
  ]);
  expect((await trace({ raw: true }, task, ...outcomes))[1]).toMatchObject({
    memory: '1610612736',
    time: '5400000',
    '%cpu': '99.5',
    submit: '0',
  });
});

test.each([
  ['a\tb\nc', 'a\\tb\\nc'],
  ['=1+1', '\\=1+1'],
  ['-', '\\-'],
  ['a\\t', 'a\\\\t'],
])('the name %j is written %j', async (name, cell) => {
  expect(await trace({}, { name }, {})).toMatchObject([{ process: cell }]);
});

test('overwrites a file only when told to, and writes nothing when simulated', async () => {
  const { dir, read } = folderWith({ 't.txt': 'precious' });
  const run = (options, host = {}) =>
    attemptsOf({ plugins: [traceFile({ file: join(dir, 't.txt'), ...options })], ...host }, {}, {});
  await expect(run({})).rejects.toThrow('already exists');
  await run({ overwrite: true }, { simulated: true });
  await run({ file: join(dir, 'new.txt') }, { simulated: true });
  expect([read('t.txt'), existsSync(join(dir, 'new.txt'))]).toEqual(['precious', false]);
  await run({ overwrite: true });
  expect(rowsOf(read('t.txt'))).toHaveLength(1);
});
