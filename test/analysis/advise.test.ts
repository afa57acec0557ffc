import { join } from 'node:path';
import { GB, MB } from 'allot';
import { loadConfig } from 'allot/node';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { advise, hasAmounts } from '../../src/analysis/advise/advise.ts';
import { allotConfig, nextflowConfig } from '../../src/analysis/advise/configs.ts';
import { replayedAdvice } from '../../src/analysis/advise/replayed.ts';
import { nextflowWith } from '../support/advice.ts';
import { folderWith } from '../support/cli.ts';
import { HOUR } from '../support/hosts.ts';
import { times, traceOf } from '../support/traces.ts';

const adviceOn = async (rows) => advise((await traceOf(rows)).tasks);
const BIG = { cpus: 8, memory: 64 * GB, time: 24 * HOUR };
const many = (row = {}) => times(40, { ...BIG, ...row });
const oom = { ...BIG, status: 'FAILED', exit: 137, peak_rss: '-' };

// Each expectation is the first request: cpus, GB and hours.
// prettier-ignore
test.each([
  ['requests come down to what was used', many({ peak_rss: 10 * GB }), [1, 12, 4]],
  ['few samples get more headroom', [{ ...BIG, peak_rss: 10 * GB }], [1, 15, 5]],
  ['small amounts have a floor', many({ peak_rss: MB, realtime: 1000 }), [1, 1, 0.5]],
  ['a request under the floor stays', many({ memory: GB / 2, peak_rss: 100 * MB }), [1, 0.5, 4]],
  ['a peak near its request neither lowers nor raises it', many({ peak_rss: 52 * GB }), [1, 64, 4]],
  ['a peak at its request does not raise it', many({ peak_rss: 64 * GB }), [1, 64, 4]],
  ['a peak above its request raises it', many({ peak_rss: 70 * GB }), [1, 78, 4]],
  ['a peak of 0 is no measurement', many({ peak_rss: 0 }), [1, undefined, 4]],
  ['a row with no times gives no time', many({ realtime: '-' }), [1, 1.25, undefined]],
  ['cpus never go above the request', many({ '%cpu': 1500 }), [8, 1.25, 1.75]],
  ['time covers staging', many({ '%cpu': 800, start: 0, complete: 5 * HOUR }), [8, 1.25, 8]],
  ['time near its limit is raised', many({ '%cpu': 800, realtime: 23 * HOUR }), [8, 1.25, 36]],
  ['one task that ran out of memory stops all lowering', [oom, { ...BIG, memory: 128 * GB, attempt: '-' }, ...many()], [8, 64, 24]],
  ['so does one that timed out', [{ ...oom, exit: 140 }, ...many()], [8, 64, 24]],
  ['so does a lone retry that used more', [{ ...BIG, attempt: 2, memory: 128 * GB, peak_rss: 70 * GB }, ...many({ attempt: 1 })], [8, 64, 24]],
  ['a lone retry that needed no more does not', [{ ...BIG, attempt: 2, memory: 128 * GB }, ...many({ attempt: 1 })], [1, 1.25, 4]],
  ['nor does a lost machine', [{ ...oom, exit: 143 }, { ...BIG, memory: 128 * GB }, ...many()], [1, 1.25, 4]],
  ['a heap that was filled after a lost machine raises nothing', [{ ...oom, exit: '-' }, { ...BIG, memory: 128 * GB, peak_rss: 110 * GB }], [1, 64, 5]],
  ['an error that more memory cured raises it, but not past the cure', [{ ...oom, exit: 1 }, { ...BIG, memory: 128 * GB, peak_rss: 110 * GB }], [8, 128, 24]],
  ['a peak that cannot be true is no measurement', many({ peak_rss: 1.3 * MB, '%cpu': 790 }), [8, undefined, 1.75]],
  ['nor is the use of a shell that only waited', many({ peak_rss: 3.7 * MB, '%cpu': 0 }), [undefined, undefined, 1.75]],
  ['so does one with no first attempt to compare', [{ ...BIG, attempt: 2 }], [8, 64, 24]],
  ['a plain error does not', [{ ...oom, exit: 1 }, ...many()], [1, 1.25, 4]],
  ['a process that always ran out gets more', [oom], [undefined, 96, 24]],
  ['one that ran out of an unknown request is left alone', [oom, {}].map((row) => ({ ...row, cpus: '-', memory: '-', time: '-' })), [undefined, undefined, undefined]],
  ['requests that follow the input are left alone', [2, 2, 2, 40].map((size) => ({ memory: 1.5 * size * GB, peak_rss: size * GB })), [1, undefined, undefined]],
])('%s', async (_, rows, expected) => {
  const [{ cpus, memory, time }] = await adviceOn(rows);
  expect([cpus, memory && memory[0] / GB, time && time[0] / HOUR]).toEqual(expected);
});

test("the first retry gets the old request, and later ones grow as a pipeline's do", async () => {
  const [{ memory, time }] = await adviceOn(many());
  expect(memory.map((size) => size / GB)).toEqual([1.25, 64, 128, 192, 256]);
  expect(time.map((limit) => limit / HOUR)).toEqual([4, 24, 48, 72, 96]);
});

test('the first retry asks for no amount that the trace does not show being granted', async () => {
  const full = { peak_rss: 60 * GB, tag: 'full' };
  const [kept] = await adviceOn(many({ peak_rss: 60 * GB }));
  expect(kept.memory.map((size) => size / GB)).toEqual([64, 64, 128, 192, 256]);
  const spot = [
    { ...oom, ...full, exit: 143 },
    { ...BIG, ...full, memory: 128 * GB },
  ];
  const [grown] = await adviceOn([...spot, ...many({ peak_rss: 60 * GB })]);
  expect(grown.memory.map((size) => size / GB)).toEqual([64, 128, 192, 256]);
});

test('the Nextflow config escapes names, retries shortages, and keeps an ignore', async () => {
  const process = String.raw`!it's (a.b) \\$x\n`;
  const ignored = { process, status: 'FAILED', exit: 1, error_action: 'IGNORE' };
  const config = nextflowConfig(await adviceOn([ignored, { process }]));
  expect(config).toContain(String.raw`withName: '\\!it\'s \\(a\\.b\\) \\\\\\$x\\x0a' {`);
  expect(config).toContain(
    'memory = { [1536.MB, 4.GB, 8.GB, 12.GB, 16.GB][Math.min(task.attempt, 5) - 1] }',
  );
  expect(config).toMatch(
    /\(130\.\.145\).* \? 'retry' : 'ignore' }\n +maxRetries = 4\n +maxErrors = -1/,
  );
  expect(config).toContain('replaces your errorStrategy');
});

test.each(['a.b', '!x', ' padded ', 'WF:A|B', '__proto__', '# 1: [y]', '007'])(
  'the allot config gives %j, and no other name, each advised amount in turn',
  async (name) => {
    const advice = await adviceOn(many({ process: name }));
    const { dir } = folderWith({ 'a.yaml': allotConfig(advice) });
    const [own, other] = await simulate(
      [{ name, outcomes: [1, 137, 0] }, { name: 'a-b' }],
      await loadConfig(join(dir, 'a.yaml')),
    );
    expect(own.attempts.map(({ memory }) => memory)).toEqual(advice[0].memory.slice(0, 3));
    expect(other.attempts[0].memory).toBeUndefined();
  },
);

test("a name that is the end of another's gets no advice, which would reach both", async () => {
  const [bare] = await adviceOn([...many({ process: 'ALIGN' }), { ...oom, process: 'WF:ALIGN' }]);
  expect(hasAmounts(bare)).toBe(false);
  expect(bare.evidence).toEqual([expect.stringContaining('also match "WF:ALIGN"')]);
});

test.each([
  [1580, 16],
  [33_400, undefined],
])('with no request, %d%% of a cpu gives %s cpus', async (busy, cpus) => {
  expect((await adviceOn(many({ cpus: '-', '%cpu': busy })))[0].cpus).toBe(cpus);
});

test('cpus that the pipeline varies are left alone where one amount would take more', async () => {
  const [advice] = await adviceOn([...many({ cpus: 1 }), { ...BIG, '%cpu': 700 }]);
  expect(advice.cpus).toBeUndefined();
  expect(advice.evidence.join()).toMatch(/cpus: .*varied requests/);
});

test('a process whose failure the run outlived is left alone, since it may be ignored', async () => {
  const failed = { ...BIG, tag: 'bad', status: 'FAILED', exit: 2 };
  expect(hasAmounts((await adviceOn([failed, ...many()]))[0])).toBe(false);
  expect(hasAmounts((await adviceOn([...many(), failed]))[0])).toBe(true);
});

test.each([
  ['short, small tasks', { realtime: 60_000 }, 1],
  ["the caps of nf-core's test profile", { cpus: 4, memory: 15 * GB, time: HOUR }, 1],
  ['a real run', {}, 0],
])('%s give %j %d warning of a test run', async (_, row, count) => {
  const { warnings } = await replayedAdvice(await traceOf(many(row)));
  expect(warnings.filter((warning) => warning.includes('test run'))).toHaveLength(count);
});

describe("with the pipeline's config", () => {
  const BARE = { cpus: '-', memory: '-', time: '-' };
  /** The memory of each attempt under the config and its advice, in GB, and how the task ends. */
  const under = async (config, rows, task) => {
    const result = await replayedAdvice(await traceOf(rows), { pipeline: nextflowWith(config) });
    const plugins = [nextflowWith(config, nextflowConfig(result.processes))];
    const { attempts, status } = await simulate({ name: 'align', ...task }, { plugins });
    return { ...result, status, sizes: attempts.map(({ memory }) => memory / GB) };
  };

  test('requests that the trace lacks are filled in, and its retries are kept', async () => {
    const config = `process {
      memory = { 40.GB * task.attempt }
      errorStrategy = { task.exitStatus == 77 ? 'retry' : 'finish' }
      maxRetries = 5
    }`;
    const outcomes = [1, 77, 77, 77, 77, 77, 0];
    const { sizes, status, expected, warnings } = await under(config, many(BARE), { outcomes });
    expect([sizes.slice(0, 3), status]).toEqual([[1.25, 40, 80], 'completed']);
    expect(expected.saving.memory).toEqual({ of: 1600, saved: 1550 });
    expect(warnings).toEqual([]);
  });

  test('where labels are unknown, a retry gets the most that any label gives', async () => {
    const config = 'process { memory = 6.GB; withLabel: big { memory = 72.GB } }';
    const task = { labels: ['big'], outcomes: [1, 0] };
    const { sizes, warnings } = await under(config, many(BARE), task);
    expect([sizes, warnings]).toEqual([[1.25, 72], [expect.stringContaining('--labels')]]);
  });

  test('neither maxErrors nor a later selector defeats the advice', async () => {
    const config = `process {
      withName: 'align' { ext.args = '-x' }
      withName: 'al.*' { memory = 64.GB; maxErrors = 1; errorStrategy = 'terminate' }
    }`;
    expect((await under(config, many(), { outcomes: [137, 0] })).sizes).toEqual([1.25, 64]);
  });

  test.each([
    [2, 'ignored'],
    [3, 'failed'],
  ])('exit %d is %s, as the pipeline has it', async (exit, status) => {
    const config = "process.errorStrategy = { task.exitStatus == 2 ? 'ignore' : 'finish' }";
    expect((await under(config, many(), { outcomes: [exit] })).status).toBe(status);
  });
});

test('evidence sets a peak against the request of its own attempt', async () => {
  const [{ evidence }] = await adviceOn([oom, { ...BIG, memory: 128 * GB, peak_rss: 90 * GB }]);
  expect(evidence).toContain('memory: 1 peak, 90 GB of 128 GB on a retry that had more');
});
