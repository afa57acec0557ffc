import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseDuration, parseSize } from 'allot';
import traceFile from 'allot/plugins/trace-file';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { folderWith, rowsOf } from '../support/cli.ts';
import { attemptsOf, plugin } from '../support/hosts.ts';

async function written(options, task, ...outcomes) {
  const { dir, read } = folderWith();
  const retry = plugin('retry', { onFailure: () => ({ action: 'retry' }) });
  await attemptsOf(
    { plugins: [retry, traceFile({ file: join(dir, 'out/t.txt'), ...options })] },
    task,
    ...outcomes,
  );
  return read('out/t.txt');
}

const trace = async (...args) => rowsOf(await written(...args));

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
  ['<script>', '<script>'],
  ['"a" b', '\\"a" b'],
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

test.each([
  [parseSize('3.5 KB'), '3584', '3.5 KB'],
  [parseSize('5K'), '5120', '5 KB'],
  [parseSize('1'), '1', '1 B'],
  [1000, '1000', '1000 B'],
  [1024, '1024', '1 KB'],
  [1500, '1500', '1.5 KB'],
  [0, '0', '0'],
  [1280, '1280', '1.2 KB'],
  [1792, '1792', '1.8 KB'],
  [1_048_575, '1048575', '1024 KB'],
  [parseSize('2 GB') * 1.5, '3221225472', '3 GB'],
])('the size %i is written %s, or %s as Nextflow does', async (peakRss, ...cells) => {
  const cell = (raw) => written({ fields: 'peak_rss', raw }, {}, { usage: { peakRss } });
  expect([await cell(true), await cell(false)]).toEqual(cells.map((one) => `peak_rss\n${one}\n`));
});

test.each([
  [parseDuration('10.5 m'), '630000', '10m 30s'],
  [parseDuration('2d3h4m'), '183840000', '2d 3h 4m'],
  [parseDuration('01:02:03'), '3723000', '1h 2m 3s'],
  [100, '100', '100ms'],
  [1000, '1000', '1s'],
  [1100, '1100', '1.1s'],
  [32_300, '32300', '32.3s'],
  [61_200, '61200', '1m 1s'],
  [61_800, '61800', '1m 2s'],
  [90_001_000, '90001000', '1d 1h 1s'],
])('the duration %i is written %s, or %s as Nextflow does', async (realtime, ...cells) => {
  const cell = (raw) => written({ fields: 'realtime', raw }, {}, { usage: { realtime } });
  expect([await cell(true), await cell(false)]).toEqual(cells.map((one) => `realtime\n${one}\n`));
});

test("takes any of Nextflow's fields in any order, and suggests one for a slip", async () => {
  const task = { resources: { accelerator: 2 } };
  expect(await written({ fields: 'accelerator_request, container,%mem,name' }, task, {})).toBe(
    'accelerator_request\tcontainer\t%mem\tname\n2\t-\t-\ttask\n',
  );
  expect(() => traceFile({ fields: ['name', 'peak_rs'] })).toThrow(
    'options.fields[1]: there is no field "peak_rs". Did you mean "peak_rss"?',
  );
});

test.each([',', ';', '|'])(
  'with %j between cells, text that holds it stays in its cell',
  async (sep) => {
    const task = { name: 'a,=1;|"b"', resources: { memory: '1.5 GB' } };
    const text = await written({ sep, fields: ['name', 'memory'] }, task, {});
    expect(parse(text, { delimiter: sep })).toEqual([
      ['name', 'memory'],
      [task.name, '1.5 GB'],
    ]);
  },
);

test('JSON Lines has whole records, or the chosen fields', async () => {
  const { dir, read } = folderWith();
  const plugins = [
    traceFile({ file: join(dir, 'all.jsonl') }),
    traceFile({ file: join(dir, 'some'), format: 'jsonl', fields: 'task_id,name,peak_rss' }),
  ];
  const { attempts } = await attemptsOf({ plugins }, { name: '=a\nb' }, {});
  expect(JSON.parse(read('all.jsonl'))).toEqual(attempts[0]);
  expect(read('some')).toBe('{"task_id":1,"name":"=a\\nb","peak_rss":null}\n');
});
