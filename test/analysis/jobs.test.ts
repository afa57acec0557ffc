// A cluster's jobs: what they wasted, and what each person is told.
import { GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { changesFor } from '../../src/analysis/advise/changes.ts';
import { FORMATS } from '../../src/analysis/advise/formats.ts';
import { slurmAdvice, slurmLines } from '../../src/analysis/advise/slurm.ts';
import { jobsByUser, ownedBy } from '../../src/analysis/people.ts';
import { limitUseOf } from '../../src/analysis/replay/account.ts';
import { replay } from '../../src/analysis/replay/replay.ts';
import { wasteNotes } from '../../src/analysis/replay/waste-notes.ts';
import { replayLines } from '../../src/cli/text/replay.ts';
import { mergeTraces } from '../../src/history/readers/merge.ts';
import { HOUR } from '../../src/model/units.ts';
import { userPageOf } from '../../src/report/user-page.ts';
import { historyOf } from '../support/histories.ts';
import { sacctOf } from '../support/sacct.ts';

const traceOf = (...jobs) => historyOf(sacctOf(jobs.flat()));
const times = (count, job = {}) => Array.from({ length: count }, () => job);
const linesFor = async (...jobs) =>
  slurmLines((await slurmAdvice(await traceOf(...jobs))).processes);
const changesOf = async (...jobs) => changesFor(jobsByUser(await traceOf(...jobs)).get('ann'));

const FULL = { cpus: 4, busy: 4, gb: 16, peak: 14, hours: 10, limit: 12 };
const IDLE = { ...FULL, user: 'idle', name: 'train', gpus: 4, load: 0 };
const BUSY = { ...FULL, user: 'busy', name: 'md', gpus: 1, load: 98, state: 'TIMEOUT', limit: 10 };
const OOM = { state: 'OUT_OF_MEMORY', exit: '0:125' };

describe('waste', () => {
  test.each([undefined, { cpu: 0.04, memory: 0.005, gpu: 1 }])(
    'idle GPUs rank above a busy job that reached its limit, at prices of %j',
    async (prices) => {
      const { recorded } = await replay(await traceOf(BUSY, IDLE), { by: 'user', prices });
      const near = (amount) => expect.closeTo(amount);
      expect(recorded.processes).toMatchObject([
        { process: 'idle', gpu: { unused: 40, lost: 0 }, memory: { unused: 20, lost: 0 } },
        {
          process: 'busy',
          gpu: { unused: near(0.2), lost: near(9.8) },
          memory: { unused: 20, lost: 140 },
        },
      ]);
      expect(recorded.processes.map(limitUseOf)).toEqual([10 / 12, 1]);
    },
  );

  test('of GPUs that were not measured is unknown, and a sum with them is a least amount', async () => {
    const trace = await traceOf({ ...IDLE, load: undefined }, BUSY);
    const result = await replay(trace, { by: 'user' });
    const { gpu } = result.recorded.processes.find(({ process }) => process === 'idle');
    expect(gpu).toMatchObject({
      reserved: 40,
      unmeasured: 40,
      unused: undefined,
      wasted: undefined,
    });
    expect(replayLines(result, trace.source).join('\n')).toMatch(
      /recorded .* 50 +0\.2\+ +9\.8 +91% [^]*\nidle .* 40 +\? +0 +83% [^]*\n\+ At least/,
    );
    expect(wasteNotes(trace, result.recorded.total)).toEqual([
      expect.stringContaining('went on 1 job that reached the time limit'),
      'The use of 40 GPU-hours was not recorded, so their waste is unknown.',
    ]);
  });

  test('of a job that ran out of memory has no unused memory, whatever peak was sampled', async () => {
    const { recorded } = await replay(await traceOf(OOM));
    expect(recorded.total).toMatchObject({
      memory: { unused: 0, lost: 256 },
      cpu: { unused: 30, lost: 2 },
    });
  });

  test('of GPUs is the same under a policy that leaves them alone', async () => {
    const { policies } = await replay(await traceOf(IDLE), { policies: [{ name: 'none' }] });
    expect(policies[0].total.gpu.unused).toBe(40);
  });
});

describe('advice', () => {
  test('for killed jobs is the same whether or not sacct took 128 off their exit code', async () => {
    const job = { cpus: 4, gb: 64, peak: 9, limit: 8 };
    const after = (exit, hours) =>
      linesFor(times(6, job), times(3, { ...job, state: 'FAILED', exit, hours }));
    expect(await after('9:0', 2)).toContain('--mem=96G');
    expect(await after('9:0', 2)).toBe(await after('137:0', 2));
    expect(await after('12:0', 7.99)).toContain('--time=12:00:00');
    expect(await after('12:0', 7.99)).toBe(await after('140:0', 7.99));
  });

  test.each(['slurm', 'nextflow', 'allot'])(
    'as %s lowers no limit under a job that still runs',
    async (format) => {
      const timeBeside = async (running) => {
        const trace = await traceOf(times(6, { hours: 1, limit: 168 }), {
          state: 'RUNNING',
          limit: 168,
          ...running,
        });
        return (await FORMATS[format].advise(trace)).processes[0].withoutRetries.time;
      };
      expect(await timeBeside({ hours: 72 })).toBeUndefined();
      expect(await timeBeside({ hours: 0.5 })).toBe(4 * HOUR);
      expect(await timeBeside({ hours: 72, name: 'other' })).toBe(4 * HOUR);
    },
  );

  test('raises a limit past a job that still runs', async () => {
    const jobs = [times(3, { state: 'TIMEOUT', limit: 2 }), { state: 'RUNNING', hours: 20 }];
    expect(await linesFor(...jobs)).toContain('--time=1-06:00:00');
    expect((await changesOf(...jobs))[0].line).toBe('#SBATCH --time=1-06:00:00');
  });

  test('takes no job for running that a later output shows to have ended', async () => {
    const early = await traceOf({}, { state: 'RUNNING' }, { state: 'RUNNING' });
    expect(mergeTraces([early, await traceOf({}, {})]).running).toMatchObject([{ id: '102' }]);
  });

  test('shows the measurements of a job that reached its limit', async () => {
    expect(await linesFor(BUSY)).toMatch(
      /cpus: at most 4\.0 busy of 4\n.*14 GB of 16 GB\n.*stopped at the limit, after 10h[^]*GPUs: at most 0\.98 busy of 1, and 6 GB/,
    );
  });

  test('is apart for two users of one name, as are their sums', async () => {
    const trace = await traceOf(
      times(9, { user: 'small' }),
      times(2, { user: 'large', busy: 15.5, peak: 110 }),
    );
    expect((await slurmAdvice(trace)).processes).toMatchObject([
      { process: 'run.sh (small)', user: 'small', withoutRetries: { cpus: 1, memory: 2.5 * GB } },
      { process: 'run.sh (large)', user: 'large', withoutRetries: { cpus: 16, memory: 128 * GB } },
    ]);
    expect((await replay(trace)).recorded.processes).toMatchObject([
      { process: 'run.sh (small)', tasks: 9 },
      { process: 'run.sh (large)', tasks: 2 },
    ]);
  });
});

describe('an array', () => {
  const element = (array, index, more) => ({
    id: `${array}_${index}`,
    ...FULL,
    gb: 8,
    peak: 7,
    ...more,
  });
  const array = times(50).map((_, i) => element(7, i, [4, 7, 8, 9].includes(i) ? OOM : {}));

  test('has the elements that ran out named, with the flags that run them again', async () => {
    expect(await linesFor(array)).toContain(
      'elements 4,7-9 of array 7 ran out of memory at 8 GB; the need is unknown, so try sbatch --array=4,7-9 --mem=12G',
    );
    expect(await changesOf(array)).toMatchObject([
      { kind: 'more', line: 'sbatch --array=4,7-9 --mem=12G' },
    ]);
  });

  test("is told of once on its user's page, as is an earlier one that ran out", async () => {
    const later = times(50).map((_, i) => element(9, i, i === 2 ? OOM : {}));
    const page = userPageOf('ann', jobsByUser(await traceOf(array, later)).get('ann'), false);
    expect(page.match(/of array \d+ ran out/g)).toEqual([
      'of array 9 ran out',
      'of array 7 ran out',
    ]);
  });

  test('learns their need from a run of just those elements, and not from another whole array', async () => {
    const again = (indexes) => indexes.map((i) => element(8, i, { gb: 64, peak: 40 }));
    expect(await linesFor(array, again([4, 7, 8, 9]))).toContain(
      'a use of 40 GB, so ask for 50 GB',
    );
    expect(await linesFor(array, again([3, 4, 7, 8, 9]))).toContain('the need is unknown');
  });
});

describe("a person's changes", () => {
  test('are the three that are worth most, across their names', async () => {
    const changes = await changesOf(
      times(9),
      { ...IDLE, user: 'ann' },
      { name: 'tiny', hours: 0.1 },
    );
    expect(changes).toMatchObject([
      { process: 'train', field: 'gpus', why: expect.stringContaining('At least 40 GPU-hours') },
      {
        action: 'Ask for 2.5 GB of memory instead of 128 GB',
        why: expect.stringContaining('2,259 GB-hours'),
      },
      {
        process: 'run.sh',
        line: '#SBATCH --cpus-per-task=1',
        why: expect.stringContaining('Put --mem=2560M in place of any --mem-per-cpu'),
      },
    ]);
  });

  test('are none for jobs that fit, and for a script that has been mended', async () => {
    expect(await changesOf(times(3, FULL))).toEqual([]);
    expect(await changesOf(times(3, { ...FULL, gb: 128 }), { ...FULL, gb: 18 })).toEqual([]);
    expect(await changesOf({ ...FULL, ...OOM, gb: 8, peak: 8 }, FULL)).toEqual([]);
  });

  test('give no more time to a session that idled to its limit', async () => {
    const changes = await changesOf({ state: 'TIMEOUT', limit: 2, cpuTime: '00:00.350' });
    expect(changes).toMatchObject([{ action: expect.stringContaining('End a session') }]);
  });

  test.each(['COMPLETED', 'TIMEOUT'])(
    'point to a shell that only waited, in state %s',
    async (state) => {
      const changes = await changesOf({ state, limit: 2, cpuTime: '00:00.350', peak: 0.008 });
      expect(changes).toMatchObject([{ why: expect.stringContaining('only a waiting shell') }]);
    },
  );

  test('say where fewer cpus need a longer limit', async () => {
    const [change] = await changesOf(times(3, { ...FULL, cpus: 32, busy: 2 }));
    expect(change.line).toBe('#SBATCH --cpus-per-task=2');
    expect(change.why).toContain('so also ask for a time limit of 1d 13h.');
  });

  test('have no #SBATCH line for jobs that Nextflow submits', async () => {
    const [change] = await changesOf(times(3, { ...FULL, name: 'nf-SORT_(a)', gb: 128 }));
    expect(change).toMatchObject({ field: 'memory', line: undefined });
    expect(change.why).toMatch(/GB-hours. Nextflow submits these jobs/);
  });

  test('ask for more where jobs ran out, and for a trial where they failed', async () => {
    const failed = { ...FULL, name: 'fit', state: 'FAILED', exit: '2:0' };
    expect(await changesOf(times(3, { ...FULL, ...OOM }), failed)).toMatchObject([
      { kind: 'more', line: '#SBATCH --mem=24G' },
      { kind: 'error', why: expect.stringContaining('The latest was 103, with exit 2') },
    ]);
  });
});

test.each([
  ['every job fitted', FULL],
  ['one cpu less would need it', { ...FULL, cpus: 8, busy: 6 }],
  ['the jobs idled to it', { state: 'TIMEOUT', limit: 2, cpuTime: '00:00.350' }],
])('a time limit is not raised where %s', async (_, job) => {
  expect(await linesFor(times(3, job))).not.toMatch(/--time|--cpus-per-task=7/);
});

test('owners are matched whole, by user and account together', async () => {
  const trace = await traceOf(
    {},
    { user: 'anna' },
    { account: 'x' },
    { user: 'bob', account: 'x' },
  );
  const idsOf = (owners) => ownedBy(trace, owners).records.map(({ id }) => id);
  expect(idsOf({ user: ['ann'] })).toEqual(['100', '102']);
  expect(idsOf({ user: ['ann', 'bob'], account: ['x'] })).toEqual(['102', '103']);
  expect(() => idsOf({ user: ['an'] })).toThrow('--user: no job of "an" has ended');
  expect(() => idsOf({ user: ['anna'], account: ['x'] })).toThrow(
    'no job has both user anna and account x',
  );
});
