import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { AllotError, createTraceFormatter, GB, MB } from 'allot';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { allotConfig, nextflowConfig } from '../../../src/analysis/advise/configs.ts';
import { replayedAdvice } from '../../../src/analysis/advise/replayed.ts';
import { replay } from '../../../src/analysis/replay/replay.ts';
import { loadTraces } from '../../../src/history/traces.ts';
import { readTrace } from '../../../src/history/readers/read.ts';
import { folderWith } from '../../support/cli.ts';
import { createRandom } from '../../support/random.js';
import { times, traceOf, traceText } from '../../support/traces.ts';

const read = (text) => readTrace([text], { file: 't.txt' });
const CLEAN = `hash\tname\tstatus\texit\tmemory\tsubmit\tduration\trealtime\t%cpu\tpeak_rss
ab/12\tWF:ALIGN (a b)\tCOMPLETED\t0\t4 GB\t2024-02-22 14:19:59.939\t1m 5s\t1m\t151.6%\t1.5 GB
cd/34\tsort\tFAILED\t137\t64 MB\t2024-02-22 14:21:00.000\t4.2s\t815ms\t-\t-
ef/56\tsort\tCACHED\t0\t128 MB\t2024-02-22 14:21:04.300\t2s\t1s\t99.0%\t100.5 MB
`;
const mapCells = (change, separator = '\t') =>
  CLEAN.replace(/.+/g, (line) => change(line.split('\t')).join(separator));

test('a row becomes a record in raw units, with its process taken from its name', async () => {
  const submit = new Date(2024, 1, 22, 14, 19, 59, 939).getTime();
  const { records, tasks, skipped } = await read(CLEAN);
  expect(records[0]).toMatchObject({
    id: 'ab12',
    process: 'WF:ALIGN',
    tag: 'a b',
    memory: 4 * GB,
    submit,
    complete: submit + 65_000,
    realtime: 60_000,
    pcpu: 151.6,
    peakRss: 1.5 * GB,
  });
  expect(tasks[1]).toMatchObject([
    { attempt: 1, status: 'FAILED', cause: 'out-of-memory', taskId: 'cd34' },
    { attempt: 2, status: 'COMPLETED', peakRss: 100.5 * MB, taskId: 'cd34' },
  ]);
  expect(skipped).toEqual([]);
});

const withCommas = (text) => text.replace(/(\d)\.(\d\D)/g, '$1,$2');
test.each(
  Object.entries({
    'a byte order mark': `\uFEFF${CLEAN}`,
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    'bare CR': CLEAN.replaceAll('\n', '\r'),
    'blank lines and empty rows': CLEAN.replaceAll('\n', '\n\n\t\t\n'),
    'no last line break': CLEAN.trimEnd(),
    'a title': `Run of March, all samples\t\t\n\n${CLEAN}`,
    'a repeated header': CLEAN.replace('ef/56', `${CLEAN.split('\n')[0]}\nef/56`),
    commas: CLEAN.replaceAll('\t', ','),
    'a space after each comma': CLEAN.replaceAll('\t', ', '),
    'semicolons and decimal commas': withCommas(CLEAN.replaceAll('\t', ';')),
    'commas and unquoted decimal commas': CLEAN.replace(/\t|\.(?=\d%)/g, ','),
    'every cell quoted': mapCells((cells) => cells.map((cell) => `"${cell}"`), ','),
    'columns reversed': mapCells((cells) => cells.toReversed()),
    'unknown and empty columns': mapCells((cells) => ['x', ...cells, '', '']),
    'other letter case': CLEAN.replace('peak_rss', 'Peak RSS').replace(/[GM]B|FAILED/g, (word) =>
      word.toLowerCase(),
    ),
    'the old header rss': CLEAN.replace('peak_rss', 'rss'),
    'NA for nothing': CLEAN.replace('\t-\t-', '\tNA\tNaN'),
  }),
)('%s: it reads as the clean file, in chunks of any size', async (_, text) => {
  const clean = await read(CLEAN);
  expect(await read(text)).toEqual(clean);
  expect(await readTrace(text.split(''), { file: 't.txt' })).toEqual(clean);
});

test('a cell that Nextflow left unquoted may hold the separator, or span lines', async () => {
  const { records, skipped } = await read(
    [
      'task_id,tag,name,status,script,realtime',
      '1,a,b,cut (a,b),COMPLETED,true,1s',
      '2,c,cut (c),COMPLETED,',
      '    cut -f1,2,3,4,5,6 in',
      '    ,2s',
      '3,d,cut (d),COMPLETED,true,3s',
      '4,e,cut (e),FAILED',
    ].join('\n'),
  );
  expect(records.map(({ tag, realtime }) => `${tag} ${realtime}`)).toEqual([
    'a,b 1000',
    'c 2000',
    'd 3000',
  ]);
  expect(skipped).toMatchObject([{ rows: 1, line: 7 }]);
});

test('rows with no dates follow one another', async () => {
  const { records, timed } = await traceOf([{ realtime: 5 }, { realtime: 7 }]);
  expect(records).toMatchObject([{ complete: 5 }, { submit: 5, complete: 12 }]);
  expect(timed).toBe(false);
});

describe('a row that cannot be read is counted, with its line and the cause', () => {
  test.each([
    [CLEAN.replace('4 GB', '4 GiG'), 2, /^memory is not a size/],
    [CLEAN.replace('4 GB', '1,234 MB'), 2, /^memory is not a size/],
    [CLEAN.replace('2024-02-22 14:21:00.000', '1.70861E+12'), 3, /^submit is not a date/],
    [CLEAN.replace('2024-02-22 14:21:00.000', '2/3/24 14:21'), 3, /^submit is not a date/],
    [CLEAN.replace('\tFAILED', ''), 3, /fewer cells/],
    [CLEAN.replace('\t1m\t', '\t1m\t1m\t'), 2, /more cells/],
    [CLEAN.replace('sort', '-'), 3, /no name/],
    [CLEAN.slice(0, -20), 4, /cut short/],
    [CLEAN.slice(0, -7), 4, /cut short/],
    ['name,peak_rss\na,4294967296\nb,994967296\nc,42949', 4, /cut short/],
  ])('case %#', async (text, line, reason) => {
    const { records, skipped } = await read(text);
    expect(records).toHaveLength(2);
    expect(skipped).toMatchObject([{ rows: 1, line, reason: expect.stringMatching(reason) }]);
  });
});

describe('retries', () => {
  const failed = { status: 'FAILED', exit: 1, realtime: 5000 };
  test.each([
    ['follow a failure of their name', [{ ...failed, submit: 0 }, { submit: 5000 }], [2]],
    ['do not overlap it', [{ ...failed, submit: 0 }, { submit: 100 }], [1, 1]],
    ['are found in a sorted file', [{ submit: 5000 }, { ...failed, submit: 0 }], [2]],
    ['do not follow an ignored failure', [{ ...failed, error_action: 'IGNORE' }, {}], [1, 1]],
    ['have the next number', [{ ...failed, attempt: 1 }, { attempt: 1 }, { attempt: 2 }], [2, 1]],
    [
      "go by allot's task, across a resume",
      [
        { ...failed, task: 'a', attempt: 1, error_action: 'FINISH' },
        { task: 'b', attempt: 1 },
        { task: 'a', attempt: 1 },
      ],
      [2, 1],
    ],
  ])('%s', async (_, rows, lengths) => {
    expect((await traceOf(rows)).tasks.map(({ length }) => length)).toEqual(lengths);
  });
});

test.each([
  {},
  { sep: ',' },
  { sep: ';' },
  { format: 'jsonl' },
  { format: 'jsonl', fields: undefined },
])('what allot wrote reads back to the same values: %j', async (format) => {
  const names = [
    'a\tb',
    'two\r\nlines',
    '=1+1',
    '-',
    '@"x", y; (z)',
    '"q"',
    String.raw`C:\temp\\`,
    '__proto__',
    'NA',
  ];
  const results = await simulate(
    names.map((name) => ({
      name,
      tag: name,
      labels: ['x', '-y'],
      inputSize: 5,
      resources: { memory: '1 GB', time: '1h', accelerator: { count: 1, type: name } },
      needs: { memory: '1.5 GB' },
      outcomes: [{ message: name, hostname: name, usage: { cpuTime: 1234.5, rchar: 0 } }],
    })),
    { plugins: [retry(), scale()], start: 1.7e12 },
  );
  const records = results.flatMap(({ attempts }) => attempts);
  const usual = createTraceFormatter().header.trim().split('\t');
  const fields = [
    ...usual,
    'message',
    'error_reason',
    'error_plugin',
    'reasons',
    'cpu_time',
    'declared',
  ];
  const formatter = createTraceFormatter({ raw: true, fields, ...format });
  const trace = await read(formatter.header + records.map((one) => formatter.row(one)).join(''));
  expect(trace.records).toEqual(records);
  expect(trace.tasks).toHaveLength(names.length);
});

describe('files', () => {
  test.each([
    ['', 'this is empty.'],
    ['\u001F\u008B\0\0', 'this is not UTF-8 text'],
    ['sample,fastq\na,b\n', 'it has no header with a name or process column'],
    ['name\tstatus\n', 'a header but no rows'],
    [
      'name\tmemory\na\tlots\nb\tmore\n',
      'no row can be read. 2 rows, first at line 2: memory is not a size',
    ],
    ['x'.repeat(2 * MB), 'a row is over 1 MB'],
    [`name,exit\n${'a,0\n'.repeat(2_000_001)}`, 'over 2,000,000 lines'],
  ])('case %# is refused', async (text, message) => {
    const file = join(folderWith({ 't.txt': text }).dir, 't.txt');
    await expect(loadTraces([file], () => {})).rejects.toThrow(message);
  });

  test('a huge file, a missing one and a folder with no trace are refused', async () => {
    const { dir } = folderWith({ huge: CLEAN });
    truncateSync(join(dir, 'huge'), 3 * GB);
    await expect(loadTraces([join(dir, 'huge')], () => {})).rejects.toThrow('this is over 2 GB');
    await expect(loadTraces([join(dir, 'none')], () => {})).rejects.toThrow('no such file');
    await expect(loadTraces([dir], () => {})).rejects.toThrow('this is a folder');
  });

  test("a folder gives its trace, and a resumed run's cached tasks count once", async () => {
    const { dir } = folderWith({
      'run/trace.tsv': CLEAN,
      'b.txt': CLEAN.replace('ab/12', 'ab/99'),
    });
    const { tasks } = await loadTraces([join(dir, 'run'), join(dir, 'b.txt')], () => {});
    expect(tasks.map(([{ id }]) => id)).toEqual(['ab12', 'ab99', 'cd34']);
  });
});

test('a damaged trace is read, advised on and replayed, or else refused with an AllotError', async () => {
  const { between, pick } = createRandom(8);
  const raw = traceText(
    times(3, { name: 'align (1)', attempt: 1, time: 9e6, start: 5, accelerator: 1, input_size: 9 }),
  );
  const sources = [
    CLEAN,
    CLEAN.replaceAll('\t', ','),
    raw,
    '{"process":"a","labels":["b"],"peakRss":5,"realtime":1}\n',
  ];
  const junk = [
    ...'\t\n\r,;"\\-(){}.0'.split(''),
    '',
    '9'.repeat(14),
    'e9',
    'FAILED',
    'script',
    'null',
  ];
  const endings = { answered: 0, refused: 0 };
  for (let run = 0; run < 1000; run++) {
    let text = pick(sources);
    for (let edits = between(1, 6); edits > 0; edits--) {
      const at = between(0, text.length);
      text = text.slice(0, at) + pick(junk) + text.slice(at + pick([0, 0, 1, 4]));
    }
    try {
      const trace = await read(text);
      const { processes: advice, expected } = await replayedAdvice(trace);
      const { recorded } = await replay(trace, { policies: [] });
      const sums = [recorded, expected].map(({ total }) => Object.values(total.memory));
      expect(nextflowConfig(advice) + allotConfig(advice) + sums.join()).not.toMatch(
        /NaN|Infinity|undefined/,
      );
      endings.answered++;
    } catch (error) {
      if (!(error instanceof AllotError)) throw new Error(JSON.stringify(text), { cause: error });
      endings.refused++;
    }
  }
  expect(Math.min(endings.answered, endings.refused)).toBeGreaterThan(100);
});
