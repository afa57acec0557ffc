// Snakemake's benchmark files. test/services has a real Snakemake write them, and run under the advice.
import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'allot';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadTraces } from '../../../src/history/traces.ts';
import { folderWith } from '../../support/cli.ts';
import { attemptOf } from '../../support/engine-records.ts';

const HEADER = 's\th:m:s\tmax_rss\tmax_vms\tmax_uss\tmax_pss\tio_in\tio_out\tmean_load\tcpu_time';
const ROW = '90.50\t0:01:30\t1500.25\t2000.00\t1400.00\t1450.00\t3.00\t0.50\t180.00\t162.90';
const PLAIN = `${HEADER}\n${ROW}\n`;
const MORE = 'jobid\trule_name\twildcards\tparams\tthreads\tcpu_usage\tresources\tinput_size_mb';
const extended = (params = '{}') =>
  `${HEADER}\t${MORE}\n${ROW}\t3\talign\t{'sample': "O'Neil", 'lane': '2'}\t${params}\t8\t16290.00\t` +
  "{'tmpdir': '/tmp', 'java_mem_mb': 5, 'mem_mb': 16000, 'mem': '16 GB', 'runtime': 120}\t{'a.fq': 1.5, 'b: 7, c': 5e-01}\n";
const JSONL = `${JSON.stringify({
  cpu_time: 162.9,
  'h:m:s': '0:01:30',
  input_size_mb: { 'a.fq': 2 },
  io_in: 3,
  io_out: 0.5,
  max_pss: 1450,
  max_rss: 1500.25,
  max_vms: 2000,
  mean_load: 180,
  resources: { mem_mb: 16_000, runtime: 120 },
  rule_name: 'align',
  s: 90.5,
  threads: 8,
  wildcards: { sample: "O'Neil", lane: '2' },
})}\n`;

const USE = {
  status: 'COMPLETED',
  realtime: 90_500,
  peakRss: 1450 * MB,
  peakVmem: 2000 * MB,
  readBytes: 3 * MB,
  writeBytes: MB / 2,
  pcpu: 180,
  cpuTime: 162_900,
};
const JOB = { process: 'align', cpus: 8, memory: 16_000 * MB, time: 7_200_000 };

async function read(files, ...paths) {
  const { dir } = folderWith(files);
  Object.keys(files).forEach((name, at) => utimesSync(join(dir, name), at + 1, at + 1));
  const warnings = [];
  const given = (paths.length > 0 ? paths : ['.']).map((path) => join(dir, path));
  return { ...(await loadTraces(given, (text) => warnings.push(text))), warnings };
}

test.each([
  ['a table', extended()],
  ['JSON Lines', JSONL],
  ['a table with a param of several lines', extended("{'table':    a\n0  1\n1  2}")],
])('%s that is extended gives the rule, its request and its use', async (_, text) => {
  const { records, warnings } = await read({ 'any name': text });
  expect(warnings).toEqual([]);
  expect(records).toMatchObject([
    { ...USE, ...JOB, tag: "sample=O'Neil, lane=2", inputSize: 2 * MB },
  ]);
});

test.each([
  ['CRLF and a byte order mark', `\uFEFF${PLAIN.replaceAll('\n', '\r\n')}`],
  ['semicolons and decimal commas', PLAIN.replaceAll('\t', ';').replaceAll('.', ',')],
  ['a title and empty rows', `My run\n\n${HEADER}\n\t\t\n${ROW}\n\n`],
])('a plain file with %s gives the same use', async (_, text) => {
  expect((await read({ 'a.txt': text })).records).toMatchObject([USE]);
});

test.each(['0.00', '-'])('where max_pss is %s, max_rss is the peak', async (cell) => {
  const { records } = await read({ 'a.txt': PLAIN.replace('1450.00', cell) });
  expect(records).toMatchObject([{ peakRss: 1500.25 * MB }]);
});

test.each([
  ['a loop of programs', '160.03', '55.52', '180.78', 113],
  ['a job whose cpu_time is lower', '160.03', '55.52', '20.00', 55.52],
  ["a short run: block, whose cpu_time is Snakemake's start", '0.05', '4.00', '0.88', 4],
])('the load of %s is the most that its row proves', async (_, s, load, cpuTime, pcpu) => {
  const text = PLAIN.replace('90.50', s).replace('180.00', load).replace('162.90', cpuTime);
  expect((await read({ 'a.txt': text })).records).toMatchObject([{ pcpu }]);
});

test("the newest of Snakemake's logs gives a plain file its rule and its request", async () => {
  const log = (memory) =>
    'Error in rule other:\n    jobid: 1\n\n    rule align:\n        benchmark: b/A.bwa.txt\n        wildcards: sample=A\n' +
    `        threads: 8\n        resources: tmpdir=<TBD>, mem_mb=${memory}, mem_mib=9, runtime=120\n`;
  const { records, notes } = await read(
    {
      'b/A.bwa.txt': PLAIN,
      '.snakemake/log/2026-01.log': log(5),
      '.snakemake/log/2026-02.log': log(16_000),
    },
    'b',
  );
  expect(records).toMatchObject([{ ...USE, ...JOB, name: 'align (sample=A)' }]);
  expect(notes.join()).not.toContain('from the path');
});

test('without a log the path names the rule, and jobs follow one another as they were written', async () => {
  const { records, notes } = await read(
    {
      'benchmarks/sort/x/B.tsv': `${PLAIN}${ROW}\n`,
      'benchmarks/index.benchmark.txt': PLAIN,
      'call/A.tsv': PLAIN,
      'reads.fq': '@r\nACGT\n',
    },
    '.',
    'call/A.tsv',
  );
  expect(records.map(({ name, submit }) => [name, submit])).toEqual([
    ['sort (x/B)', 0],
    ['sort (x/B)', 90_500],
    ['index', 181_000],
    ['call (A)', 271_500],
  ]);
  expect(notes.join()).toContain('the rule of 3 files, so it is taken from the path');
});

test('what was not measured is unknown, and a bad file is named and passed over', async () => {
  const { records, warnings } = await read({
    'quick.tsv': `${HEADER}\n0.01\t0:00:00\tNA\tNA\tNA\tNA\t-\t-\tNA\tNA\n`,
    'cut.tsv': `${PLAIN}12.5\t0:00:12\t15`,
    'bad.tsv': PLAIN.replace('1500.25', 'lots'),
  });
  expect(records.map(({ peakRss }) => peakRss)).toEqual([undefined, USE.peakRss]);
  expect(warnings).toEqual([
    expect.stringMatching(/passed over .*bad\.tsv: .*line 2: max_rss is not a number \("lots"\)/),
    expect.stringMatching(/cut\.tsv: .*line 3: it has fewer cells/),
  ]);
});

test('replay, report and advise read a folder, and the advice is a profile that grows', async () => {
  const { allot, read: saved } = folderWith({ 'b/1.tsv': extended(), 'b/2.jsonl': JSONL });
  const [replayed, reported, advised] = await Promise.all([
    allot('replay', 'b', '--plugin', 'learn'),
    allot('report', 'b', '-o', 'r.html'),
    allot('advise', 'b'),
  ]);
  expect([replayed.code, reported.code, advised.code]).toEqual([0, 0, 0]);
  expect(saved('r.html')).toContain('allot advise --format snakemake');
  expect(parse(advised.stdout)).toEqual({
    retries: 4,
    'set-threads': { align: '[2, 8][min(attempt, 2) - 1]' },
    'set-resources': {
      align: {
        mem_mb: '[2048, 16000, 32000, 48000, 64000][min(attempt, 5) - 1]',
        runtime: '[30, 120, 240, 360, 480][min(attempt, 5) - 1]',
      },
    },
  });
});

test("a job that allot's records have too counts once, however its benchmark file is named", async () => {
  const records = [
    { process: 'align', tag: "lane=2, sample=O'Neil" },
    { process: 'sort', tag: 'sample=S1' },
    { process: 'sort', tag: 'sample=S2', status: 'FAILED' },
    { process: 'call', tag: 'sample=S1' },
  ].map(attemptOf);
  const { dir } = folderWith({
    'run.jsonl': records.map((one) => `${JSON.stringify(one)}\n`).join(''),
    'benchmarks/any.tsv': extended(),
    'benchmarks/S1.variants.txt': PLAIN,
    ...Object.fromEntries(['S1', 'S10', 'S2'].map((one) => [`benchmarks/sort/${one}.txt`, PLAIN])),
  });
  utimesSync(join(dir, 'benchmarks/S1.variants.txt'), 0, new Date(records[3].complete - 1000));
  const load = (...paths) =>
    loadTraces(
      paths.map((path) => join(dir, path)),
      expect.unreachable,
    );
  const all = await load('benchmarks', 'run.jsonl');
  expect(
    all.records
      .slice(4)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['sort (S10)', 'sort (S2)']);
  expect(all.notes.join()).toContain('Left out 3 benchmark files');
  expect(await load('run.jsonl', 'benchmarks/any.tsv')).toMatchObject({ records, timed: true });
});
