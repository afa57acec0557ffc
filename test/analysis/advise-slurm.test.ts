import { GB } from 'allot';
import { expect, test } from 'vitest';
import { slurmAdvice } from '../../src/analysis/advise/slurm.ts';
import { HOUR } from '../support/hosts.ts';
import { times, traceOf } from '../support/traces.ts';

const BIG = { cpus: 8, memory: 64 * GB, time: 24 * HOUR };
const SMALL = { cpus: 1, memory: 4 * GB, time: 2 * HOUR };
const many = (row = {}) => times(40, { ...BIG, ...row });
const timeout = { ...BIG, tag: 'late', status: 'FAILED', exit: 140, realtime: 24 * HOUR };
const oom = { ...BIG, tag: 'full', status: 'FAILED', exit: 137, peak_rss: 64 * GB };
const adviceOn = async (rows) => slurmAdvice(await traceOf(rows));

// Each expectation is the lines: cpus, GB and hours.
// prettier-ignore
test.each([
  ['a rare timeout holds only the time', [...many(), timeout], [1, 1.25, 24]],
  ['a rare memory kill holds only the memory', [...many(), oom], [1, 64, 4]],
  ['frequent timeouts hold everything', [...many(), ...times(9).map((_, i) => ({ ...timeout, tag: `late${i}` }))], [8, 64, 36]],
  ['a cancelled job still fits', [...many(), { ...BIG, status: 'ABORTED', '%cpu': 400, peak_rss: 40 * GB, realtime: 16 * HOUR }], [5, 50, 20]],
  ['small jobs do not get the amounts of large ones of their name', [...many(SMALL), { ...BIG, '%cpu': 800, peak_rss: 30 * GB, realtime: 900 * HOUR, time: 2000 * HOUR }], []],
  ['cpus stay where a job might pass a limit that stays', [...many({ time: 1.1 * HOUR, '%cpu': 120 }), { ...BIG, realtime: 10 * HOUR }], [undefined, 1.25]],
])('%s', async (_, rows, [cpus, memory, time]) => {
  const { processes, expected } = await adviceOn(rows);
  expect(processes[0].withoutRetries).toEqual({ cpus, memory: memory && memory * GB, time: time && time * HOUR });
  expect(expected.total.lostTasks).toBe(0);
});

test('the names that save the most come first', async () => {
  const { processes } = await adviceOn([{ process: 'little' }, { ...BIG, process: 'much' }]);
  expect(processes.map(({ process }) => process)).toEqual(['much', 'little']);
});

test("a pipeline's test run is warned of", async () => {
  expect((await adviceOn([{ realtime: 5000 }])).warnings.join()).toContain('a test run');
});
