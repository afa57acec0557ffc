import { expect, test } from 'vitest';
import { readTrace } from '../../../src/history/readers/read.ts';
import { MB } from '../../../src/model/units.ts';

const HEADER = '; Version: 2.2\n; UnixStartTime: 1000\n; MaxNodes: 4 (of 9)\n; MaxProcs: 8\n;\n';
const JOBS = `  1  10  5  100  4  50.00  1024  4  600  2048  1  7  3  9  2 -1 -1 -1
  2  20 -1   30 -1     -1    -1  2   -1    -1  0  8 -1 -1 -1 -1 -1 -1
  3  30  9    0  1     -1    -1  1   60    -1  5  8 -1 -1 -1 -1 -1 -1
  4  40  0   70  1     -1    -1  1   60    -1  5  8 -1 -1  2  1 -1 -1
  4  40  0   20  1     -1    -1  1   60    -1  2  8 -1 -1  2  1 -1 -1
  5  50  0   -1  1     -1    -1  1   60    -1  1  8 -1 -1 -1 -1 -1 -1
`;

test.each([
  ['as it is', HEADER + JOBS],
  [
    'with tabs, from Windows',
    `\uFEFF${HEADER}${JOBS.replace(/ +/g, '\t')}`.replaceAll('\n', '\r\n'),
  ],
])(
  'a log in the Standard Workload Format, %s, gives its jobs for each processor',
  async (_, text) => {
    const { records, jobLog, notes, skipped } = await readTrace([text]);
    expect(jobLog).toEqual({ scheduler: 'easy', unit: 'processor', processors: 8 });
    // prettier-ignore
    expect(records).toMatchObject([
    {
      submit: 1_010_000, start: 1_015_000, complete: 1_115_000, time: 600_000, status: 'COMPLETED',
      nodeCount: 4, cpus: 1, pcpu: 50, peakRss: MB, memory: 2 * MB,
      process: 'application 9', user: 'user 7', account: 'group 3', queue: '2',
    },
    { start: undefined, time: undefined, nodeCount: 2, status: 'FAILED', process: 'jobs of user 8' },
    { realtime: 70_000, status: 'ABORTED', queue: '1' },
  ]);
    expect(skipped).toEqual([]);
    expect(notes).toEqual([
      'Read 3 jobs in the Standard Workload Format. Left out: 1 line for a job that never started, 1 line for a part of a job, 1 line with no submit time, runtime or processors.',
    ]);
  },
);

test('a log needs no header, and a line that is cut or mistyped is counted', async () => {
  const { records, jobLog, skipped } = await readTrace([`${JOBS.replace('50.00', '50,00')}6 60 0`]);
  expect([records.length, records[0].submit, jobLog.processors]).toEqual([2, 20_000, undefined]);
  expect(skipped).toMatchObject([
    { line: 1, reason: 'field 6 is not a number', example: '50,00' },
    { line: 7, reason: 'it is not 18 numbers between spaces' },
  ]);
});
