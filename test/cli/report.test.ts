import { expect, test } from 'vitest';
import { layOut, stack } from '../../src/report/browser/layout.ts';
import { folderWith } from '../support/cli.ts';
import { seqeraPage, seqeraTask } from '../support/histories.ts';
import { rowsIn, wordsIn } from './report-page.ts';

const TRACE = `name,status,exit,attempt,cpus,memory,realtime,%cpu,peak_rss
A:ALIGN (x),FAILED,137,1,4,8 GB,1h,-,-
A:ALIGN (x),COMPLETED,0,2,4,16 GB,1h,200%,12 GB
A:QC (x),COMPLETED,0,1,1,4 GB,1h,100%,1 GB
B:QC (y),FAILED,2,1,1,4 GB,15m,-,-
B:QC (z),COMPLETED,0,1,1,4 GiG,1h,-,-
`;

test('it opens with what failed and what was wasted, in words that need no script', async () => {
  const { allot } = folderWith({ 't.csv': TRACE });
  const { code, stdout } = await allot('report', 't.csv');
  const words = wordsIn(stdout);
  expect(code).toBe(0);
  const expected = [
    'Of 3 tasks, 1 failed. 55% of the memory that was reserved went to waste, 75% of that in ALIGN.',
    'Could not read 1 row, at line 6',
    'Memory wasted 16 GB-hours 55% of 29 reserved',
    'B:QC failed (exit 2) 1 task lost',
    'ALIGN ran out of memory (exit 137) 1 recovered',
    'completed with 4 cpus, 16 GB',
    '12 GB of 16 GB 2 of 4 1h',
    'This trace has no dates.',
  ];
  expect(expected.filter((part) => !words.includes(part))).toEqual([]);
  expect(rowsIn(stdout).map(({ name, fate }) => `${name} ${fate}`)).toEqual([
    'B:QC (y) failed',
    'ALIGN (x) retried',
    'A:QC (x) completed',
  ]);
});

test('with no requests it gives use, and says how to record them', async () => {
  const { allot } = folderWith({ 't.csv': 'name,realtime,peak_rss\na,2h,3 GB\n' });
  const words = wordsIn((await allot('report', 't.csv')).stdout);
  expect(words).toContain('Memory used 6 GB-hours No requests are recorded');
  expect(words).toContain("add cpus,memory,time to Nextflow's trace.fields");
});

test('it names the tasks that never started, until a resumed run has mended that', async () => {
  const tasks = (command) => [
    { name: 'first', command },
    { name: 'second', command: 'true', depends_on: 'first' },
  ];
  const { allot } = folderWith({
    'bad.json': { tasks: tasks('false') },
    'good.json': { tasks: tasks('true') },
  });
  await allot('run', 'bad.json', '--dir', 'run');
  expect(wordsIn((await allot('report', 'run')).stdout)).toMatch(
    /Of 2 tasks, 0 completed, 1 failed and 1 was skipped\..*Never started: skipped because first failed 1 task second/,
  );
  await allot('run', 'good.json', '--dir', 'run', '--resume');
  expect(wordsIn((await allot('report', 'run')).stdout)).toMatch(
    /Of 2 tasks, 2 completed\..*1 earlier attempt This no longer counts: its command changed\./,
  );
});

test('different errors get different cards, and the same error in two tasks gets one', async () => {
  const said = [
    'Error: /data/s0/a.bam is truncated at byte 1200',
    'Error: /data/s1/b.bam is truncated at byte 77',
    'Error: sample liver has no reads',
    'Error: sample kidney has no reads',
    'curl: (22) The requested URL returned error: 404',
    'curl: (22) The requested URL returned error: 503',
    'no such reference',
    'the licence has expired',
  ];
  const tags = ['a', 'b', 'liver', 'kidney', 'e', 'f', 'g', 'h'];
  const { allot } = folderWith({
    't.csv': `name,status,exit,realtime,message\n${said.map((text, i) => `p (${tags[i]}),FAILED,1,1m,${text}\n`).join('')}`,
  });
  const lost = wordsIn((await allot('report', 't.csv')).stdout).match(/\d(?= tasks? lost)/g);
  expect(lost.join('')).toBe('221111');
});

test('it says why there is no advice for a run in which nothing completed', async () => {
  const { allot } = folderWith({
    't.csv': 'name,status,exit,memory,realtime\na,FAILED,1,1 GB,1h\n',
  });
  expect(wordsIn((await allot('report', 't.csv')).stdout)).toContain(
    'There is no advice, since no task shows what it needs: 1 task never completed.',
  );
});

test('a measurement that cannot be true is counted, and is in no figure', async () => {
  const { allot } = folderWith({
    't.csv':
      'name,cpus,memory,realtime,%cpu,peak_rss\na,1,8 GB,1h,100%,4 GB\na,1,8 GB,20m,0%,3.7 MB\n',
  });
  const words = wordsIn((await allot('report', 't.csv')).stdout);
  expect(words.match(/Left out: the measurements of 1 task/g)).toHaveLength(1);
  expect(words).toContain('2 tasks 4 GB of 8 GB 1 of 1');
});

test('a billed cost gives way to a price', async () => {
  const { allot } = folderWith({ 't.json': seqeraPage([seqeraTask(1)]) });
  const words = async (...flags) =>
    wordsIn((await allot('replay', 't.json', ...flags, '--html')).stdout);
  expect(await words()).toContain('Billed 0.5');
  const priced = await words('--price', 'cpu=1');
  expect(priced).toContain('Money wasted 2 of 4 spent');
  expect(priced).not.toContain('Billed');
});

test("it takes a config's own causes", async () => {
  const { allot } = folderWith({ 't.csv': TRACE, 'c.json': { causes: { 'out-of-disk': [2] } } });
  const { stdout } = await allot('report', 't.csv', '--config', 'c.json');
  expect(wordsIn(stdout)).toContain('B:QC ran out of disk (exit 2)');
});

test('it replaces an earlier report, and no other file', async () => {
  const { allot, read } = folderWith({ 't.csv': TRACE });
  for (let i = 0; i < 2; i++)
    expect(await allot('report', 't.csv', '-o', 'out/r.html')).toMatchObject({
      code: 0,
      stdout: '',
    });
  expect(await allot('report', 't.csv', '-o', 't.csv')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('it exists, and is not a report'),
  });
  expect(read('t.csv')).toBe(TRACE);
});

test('the timeline stacks what overlaps, links a retry to its failure, and cuts out a long idle spell', () => {
  const attempt = (status, start, complete) => ({ status, submit: start, start, complete });
  const { lanes, gaps, length, dateAt } = layOut([
    {
      process: 'a',
      fate: 'retried',
      attempts: [attempt('FAILED', 0, 10), attempt('COMPLETED', 1015, 1025)],
    },
    { process: 'a', fate: 'completed', attempts: [attempt('COMPLETED', 5, 15)] },
  ]);
  const bars = lanes.get('a');
  expect([gaps, length, dateAt(20)]).toEqual([[{ at: 15, length: 1000 }], 25, 1020]);
  expect(bars).toMatchObject([
    { kind: 'failed', start: 0 },
    { kind: 'completed', start: 5 },
    { kind: 'retried', start: 15, earlier: bars[0] },
  ]);
  expect([...stack(bars).rows.values()]).toEqual([0, 1, 0]);
});

test("with the pipeline's config, the page has the advice that advise gives", async () => {
  const { allot } = folderWith({
    't.csv': 'name,status,realtime,peak_rss\nQC (x),COMPLETED,1h,1 GB\n',
    'nextflow.config': 'process.memory = 30.GB',
  });
  const { stdout } = await allot('report', 't.csv', '--nextflow-config', 'nextflow.config');
  expect(wordsIn(stdout)).toContain('Ask for 1.5 GB instead of 30 GB');
  expect(stdout).toContain('[1536.MB, 30.GB]');
});
