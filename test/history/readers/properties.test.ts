import { AllotError, GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { accountsOf } from '../../../src/analysis/replay/account.ts';
import { table } from '../../../src/history/readers/table.ts';
import { readTrace } from '../../../src/history/readers/read.ts';
import {
  historyOf,
  reportPage,
  reportTask,
  SACCT,
  seqeraPage,
  seqeraTask,
} from '../../support/histories.ts';
import { createRandom } from '../../support/random.js';

const SAMPLES = [
  ['sacct', SACCT],
  ['Seqera', seqeraPage([seqeraTask(1), seqeraTask(2, { status: 'FAILED', exit: 143 })])],
  ['report', reportPage([reportTask(1), reportTask(2, { status: 'FAILED', exit: '137' })])],
];
const RUNS = 600 * Number(process.env.PROPERTY_RUNS ?? 1);

describe.each(SAMPLES)('%s', (_, sample) => {
  test('gives the same records in chunks of one character', async () => {
    expect((await readTrace(sample.split(''))).records).toEqual((await historyOf(sample)).records);
  });

  test('is read to finite figures when damaged, or else refused with an AllotError', async () => {
    const { between, pick } = createRandom(20);
    const junk = [
      ...'|\n\r,:"\\-[]{}.0_='.split(''),
      '',
      '9'.repeat(20),
      'e999',
      'null',
      'G',
      'FAILED',
    ];
    const endings = { answered: 0, refused: 0 };
    for (let run = 0; run < RUNS; run++) {
      let text = run % 10 === 0 ? sample.slice(0, between(0, sample.length)) : sample;
      for (let edits = between(1, 4); edits > 0; edits--) {
        const at = between(0, text.length);
        text = text.slice(0, at) + pick(junk) + text.slice(at + pick([0, 0, 1, 4, 40]));
      }
      try {
        const { records, tasks } = await historyOf(text);
        const { memory, cpu, gpu } = accountsOf(tasks).total;
        const numbers = [...records, memory, cpu, gpu].flatMap(Object.values);
        expect(numbers.filter((one) => typeof one === 'number' && !Number.isFinite(one))).toEqual(
          [],
        );
        endings.answered++;
      } catch (error) {
        if (!(error instanceof AllotError)) throw new Error(JSON.stringify(text), { cause: error });
        endings.refused++;
      }
    }
    expect(Math.min(endings.answered, endings.refused)).toBeGreaterThan(10);
  });
});

test('a trace is still a trace if one of its scripts prints what sacct would', async () => {
  const text = 'name\tstatus\tscript\na\tCOMPLETED\t\n  cat <<END\n  JobID|State|MaxRSS\n  END\n';
  expect(await historyOf(text)).toMatchObject({ source: table, records: [{ name: 'a' }] });
});

describe('a table of another kind', () => {
  test.each([
    'name,duration,memory\njob,7200,6000\n',
    'task_id,name,realtime,peak_rss\n1,job,7200,6000\n',
    '{"name":"job","realtime":7200,"rss":6000}\n',
  ])('is refused if its sizes cannot be bytes: %j', async (text) => {
    await expect(historyOf(text)).rejects.toThrow(/is 7200.*only 5.9 KB, so write the units/);
  });

  test.each([
    ['JobID,Elapsed,MaxRSS\n1,7200,6G\n', 'Elapsed is not a time'],
    ['JobID,Elapsed,MaxRSS\n1,02:00:00,6000\n', 'MaxRSS is not a size'],
    ['JobID,Elapsed,ReqMem\n1,02:00:00,6000\n', 'ReqMem is not a size'],
  ])("is refused if it has sacct's headings without its units: %j", async (text, message) => {
    await expect(historyOf(text)).rejects.toThrow(message);
  });

  test.each([
    ['name,realtime,rss\njob,7200,6000000\n', 'realtime is 7200'],
    ['name,realtime,peak_rss\njob,7200,6 GB\n', 'realtime is 7200'],
    ['name,start,complete\njob,1700000000,1700007200\n', 'start is 1700000000'],
  ])('gets a warning if its bare numbers could be in any unit: %j', async (text, example) => {
    expect((await historyOf(text)).warnings).toEqual([expect.stringContaining(example)]);
  });

  test.each([
    'name,realtime,peak_rss\njob,2h,6 GB\n',
    `hash,name,realtime,peak_rss\nab/1,job,7200000,${6 * GB}\n`,
  ])("is read in silence if it has units, or a column of Nextflow's: %j", async (text) => {
    const { records, warnings } = await historyOf(text);
    expect(warnings).toEqual([]);
    expect(records).toMatchObject([{ realtime: 7_200_000, peakRss: 6 * GB }]);
  });
});
