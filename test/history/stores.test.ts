// What allot writes, it reads back: whole, once, and wherever a history is taken.
import { appendFileSync, cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTraceFormatter, GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { recordRunIn, runPath } from '../../src/history/engine-runs.ts';
import { rememberIn } from '../../src/history/remember.ts';
import { loadTraces } from '../../src/history/traces.ts';
import type { TraceRecord } from '../../src/model/record.ts';
import { folderWith } from '../support/cli.ts';

// prettier-ignore
const WHOLE: Required<TraceRecord> = {
  id: '0a224d97144a0', taskId: '1', process: 'align', tag: '=a, "b"\tc', name: 'align (=a, "b"\tc)',
  labels: ['large', 'long'], attempt: 1, submit: 1_700_000_000_250,
  cpus: 2.5, memory: 4 * GB, disk: 9 * GB, time: 7_200_000,
  accelerator: 1, acceleratorType: 'a100', acceleratorMemory: 40 * GB,
  queue: 'gpu', inputSize: 12_345, priority: -2, account: 'lab-7', annotations: { cost: { centre: 'x\\y' } },
  declared: { cpus: 8, memory: 32 * GB, accelerator: { count: 1, type: 'a100' } },
  reasons: [{ plugin: 'learn', field: 'memory', from: 32 * GB, to: 4 * GB, reason: 'from 3 peaks' }],
  status: 'FAILED', exit: 137, signal: 'SIGKILL', cause: 'out-of-memory', message: 'first line\nKilled',
  errorAction: 'RETRY', errorReason: 'a retry gets 8 GB', errorPlugin: 'learn', stopped: true,
  start: 1_700_000_001_000, complete: 1_700_003_601_000, duration: 3_600_750, realtime: 3_600_000,
  pcpu: 150.5, cpuTime: 5_418_000, peakRss: 4 * GB - 1, peakVmem: 5 * GB,
  rchar: 1, wchar: 2, readBytes: 3, writeBytes: 4,
  nodes: ['n1', 'n2'], acceleratorIds: ['0'], nativeId: '77', hostname: 'n1', workdir: '/work/ab', readsCpus: false,
};
const { cause, signal, message, errorAction, errorReason, errorPlugin, stopped, ...ended } = WHOLE;
const RETRY = {
  ...ended,
  id: '0a224d97144a1',
  attempt: 2,
  status: 'COMPLETED',
  exit: 0,
  memory: 16 * GB,
  submit: 1_700_003_602_000,
  start: 1_700_003_602_750,
  complete: 1_700_007_202_750,
};
const RECORDS = [WHOLE, RETRY];

async function tell(plugin, records) {
  const taps = await plugin.setup({ warn: expect.unreachable });
  for (const record of records) taps.onTrace(record);
  taps.onClose?.();
}

function writeRun(dir, records) {
  const run = { type: 'run', version: 1, id: 'r', start: 1, executor: 'local', hostname: 'h' };
  const entries = [
    { ...run, tasks: [] },
    ...records.map((record) => ({ type: 'record', record })),
    { type: 'end', status: 'succeeded', time: 2 },
  ];
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'journal.jsonl'), entries.map((e) => `${JSON.stringify(e)}\n`).join(''));
  const table = createTraceFormatter({ raw: true });
  writeFileSync(
    join(dir, 'trace.tsv'),
    table.header + records.map((one) => table.row(one)).join(''),
  );
}

/** A project in which every store holds the same records. */
async function project(files = {}) {
  const folder = folderWith(files);
  const engine = runPath(join(folder.dir, '.allot/runs'), 'name');
  writeRun(join(folder.dir, 'runs/first'), RECORDS);
  await tell(recordRunIn(`${engine}.jsonl`), RECORDS);
  mkdirSync(engine);
  await tell(rememberIn(join(folder.dir, '.allot/history/pipeline')), RECORDS);
  const load = (...paths) =>
    loadTraces(
      paths.map((path) => (path.startsWith('/') ? path : join(folder.dir, path))),
      expect.unreachable,
    );
  return { ...folder, engine, load };
}

test('every path that leads to a store gives its records whole, and once', async () => {
  const { engine, load } = await project();
  const paths = [
    'runs/first',
    'runs/first/journal.jsonl',
    'runs',
    '.',
    '.allot',
    '.allot/runs',
    engine,
    `${engine}.jsonl`,
    '.allot/history',
    '.allot/history/pipeline',
  ];
  for (const path of paths) expect((await load(path)).tasks, path).toEqual([RECORDS]);
  expect((await load('runs/first/trace.tsv', ...paths)).records).toEqual(RECORDS);
});

describe.each(['runs/first', '.allot/runs', '.allot/history/pipeline'])('%s', (store) => {
  const FILES = {
    'seen.mjs': `import { writeFileSync } from 'node:fs';
      export default { name: 'seen', setup: ({ history }) => (writeFileSync('seen.json', JSON.stringify(history)), {}) };`,
    'job.yaml': 'tasks: [{ name: a, command: "true" }]',
    'other.txt': 'name\trealtime\tpeak_rss\nb\t1h\t1 GB\n',
  };

  test.each([
    ['preview'],
    ['check'],
    ['match', 'job.yaml'],
    ['run', 'job.yaml', '--dir', 'new'],
    ['replay', 'other.txt'],
    ['serve'],
  ])('reaches the plugins of %s whole, as --history', async (...args) => {
    const { start, read } = await project(FILES);
    const { child, ended } = start([...args, '--plugin', './seen.mjs', '--history', store]);
    child.stdin.end();
    const { code, stderr } = await ended;
    expect(code, stderr).toBe(0);
    expect(JSON.parse(read('seen.json'))).toEqual(RECORDS);
  });

  test('gives replay, advise and report what only a whole record has', async () => {
    const { allot } = await project();
    expect((await allot('replay', store, '--by', 'account', '--json')).json.recorded).toMatchObject(
      {
        processes: [{ process: 'lab-7', tasks: 1, failedAttempts: 1, memory: { reserved: 20 } }],
      },
    );
    expect((await allot('advise', store, '--json')).json.processes).toMatchObject([
      { process: 'align', before: { cpus: 8, memory: 32 * GB } },
    ]);
    const { stdout } = await allot('report', store);
    for (const text of ['Killed', 'a retry gets 8 GB']) expect(stdout).toContain(text);
  });
});

test("advice on a run folder is a config of allot's", async () => {
  const { allot } = await project();
  const { stdout } = await allot('advise', 'runs/first');
  expect(stdout).toContain('requests');
  expect(stdout).toBe((await allot('advise', 'runs/first', '--format', 'allot')).stdout);
});

test("an engine's file gives the whole of a message that the remembered folder cuts", async () => {
  const { dir } = folderWith();
  const long = { ...WHOLE, message: 'x'.repeat(3000) };
  await tell(rememberIn(join(dir, 'history')), [long]);
  await tell(recordRunIn(join(dir, 'runs/a.jsonl')), [long]);
  expect((await loadTraces([dir], expect.unreachable)).records).toEqual([long]);
});

test('the tasks of two remembered runs that have the same number are not one task', async () => {
  const { dir } = folderWith();
  const other = { ...RETRY, process: 'sort', name: 'sort', attempt: 1 };
  await tell(rememberIn(dir), [{ ...WHOLE, errorAction: 'FINISH' }, other]);
  expect((await loadTraces([dir], expect.unreachable)).tasks).toHaveLength(2);
});

test('a folder of runs gives each once, through copies and links, and names one that is damaged', async () => {
  const { dir } = await project();
  const at = (path) => join(dir, path);
  writeRun(at('elsewhere'), [{ ...RETRY, id: 'ff', taskId: '2', attempt: 1 }]);
  writeRun(at('runs/empty'), []);
  writeRun(at('runs/damaged'), []);
  appendFileSync(at('runs/damaged/journal.jsonl'), 'nonsense\n');
  cpSync(at('runs/first'), at('runs/2024/copy'), { recursive: true });
  symlinkSync(at('elsewhere'), at('runs/linked'));
  const warnings = [];
  const { tasks, run } = await loadTraces([at('runs')], (text) => warnings.push(text));
  expect([tasks.length, run]).toEqual([2, undefined]);
  expect(warnings).toEqual([expect.stringMatching(/^passed over .*damaged.journal.jsonl:3/)]);
});

test('a run folder is read from its journal, which may be in the middle of a line', async () => {
  const { dir, load } = await project();
  rmSync(join(dir, 'runs/first/trace.tsv'));
  appendFileSync(join(dir, 'runs/first/journal.jsonl'), '{"type":"rec');
  expect((await load('runs/first')).records).toEqual(RECORDS);
});

test('a folder that yields nothing says so, and a run with no record still has a report', async () => {
  const { dir, allot } = folderWith({ '.allot/runs/all-cached.jsonl': '' });
  writeRun(join(dir, 'runs/empty'), []);
  for (const [path, words] of [
    ['.allot', 'no history in it'],
    ['runs', 'no attempt has ended'],
    ['runs/empty', 'no attempt has ended'],
  ])
    await expect(loadTraces([join(dir, path)], expect.unreachable)).rejects.toThrow(words);
  expect((await allot('report', 'runs/empty')).code).toBe(0);
});

test('a real run keeps its accounts and what its tasks declared, and its report reads --labels', async () => {
  const { dir, allot } = folderWith({
    'job.yaml': 'tasks: [{ name: a, account: lab, command: "true", resources: { memory: 1 GB } }]',
    'less.mjs': `export default { name: 'less', setup: () => ({ beforeSubmit: () => ({ resources: { memory: '100 MB' } }) }) };`,
  });
  await allot('run', 'job.yaml', '--dir', 'r', '--remember', 'm', '--plugin', './less.mjs');
  for (const store of ['r', 'm', '.'])
    expect((await loadTraces([join(dir, store)], expect.unreachable)).records).toMatchObject([
      { account: 'lab', memory: 100 * 2 ** 20, declared: { memory: GB } },
    ]);
  expect((await allot('report', 'r', '--labels', 'none.yaml')).stderr).toContain('no such file');
});
