import { join } from 'node:path';
import { GB, MB } from 'allot';
import { loadConfig } from 'allot/node';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { advise } from '../../src/analysis/advise/advise.ts';
import { allotConfig, nextflowConfig } from '../../src/analysis/advise/configs.ts';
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
  ['small amounts have a floor', many({ peak_rss: MB, realtime: 1000 }), [1, 0.5, 0.5]],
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
  ['so does a lone retry that got more', [{ ...BIG, attempt: 2, memory: 128 * GB }, ...many({ attempt: 1 })], [8, 64, 24]],
  ['so does one with no first attempt to compare', [{ ...BIG, attempt: 2 }], [8, 64, 24]],
  ['a plain error does not', [{ ...oom, exit: 1 }, ...many()], [1, 1.25, 4]],
  ['a process that always ran out gets more', [oom], [undefined, 96, 24]],
  ['one that ran out of an unknown request is left alone', [oom, {}].map((row) => ({ ...row, cpus: '-', memory: '-', time: '-' })), [undefined, undefined, undefined]],
  ['requests that follow the input are left alone', [2, 2, 2, 40].map((size) => ({ memory: 1.5 * size * GB, peak_rss: size * GB })), [1, undefined, 4]],
])('%s', async (_, rows, expected) => {
  const [{ cpus, memory, time }] = await adviceOn(rows);
  expect([cpus, memory && memory[0] / GB, time && time[0] / HOUR]).toEqual(expected);
});

test('the last retry gets all that the recorded run gave, and no more', async () => {
  const [{ memory, time }] = await adviceOn(many());
  expect(memory.map((size) => size / GB)).toEqual([1.25, 4.75, 18, 64]);
  expect(time.map((limit) => limit / HOUR)).toEqual([4, 8, 16, 24]);
});

test('the Nextflow config escapes names, retries shortages, and keeps an ignore', async () => {
  const process = String.raw`!it's (a.b) \\$x\n`;
  const ignored = { process, status: 'FAILED', exit: 1, error_action: 'IGNORE' };
  const config = nextflowConfig(await adviceOn([ignored, { process }]));
  expect(config).toContain(String.raw`withName: '\\!it\'s \\(a\\.b\\) \\\\\\$x\\x0a' {`);
  expect(config).toContain('memory = { [1536.MB, 3.GB, 6.GB][Math.min(task.attempt, 3) - 1] }');
  expect(config).toMatch(
    /task.attempt <= 2 && .*137, 139, 140.* \? 'retry' : 'ignore' }\n +maxRetries = 2/,
  );
  expect(config).toContain('replaces your errorStrategy');
});

test.each(['a.b', '!x', ' padded ', 'WF:A|B', '__proto__', '# 1: [y]', '007'])(
  'the allot config gives %j, and no other name, each advised amount in turn',
  async (name) => {
    const advice = await adviceOn(many({ process: name }));
    const { dir } = folderWith({ 'a.yaml': allotConfig(advice) });
    const [own, other] = await simulate(
      [{ name, outcomes: [137] }, { name: 'a-b' }],
      await loadConfig(join(dir, 'a.yaml')),
    );
    expect(own.attempts.map(({ memory }) => memory)).toEqual(advice[0].memory);
    expect(other.attempts[0].memory).toBeUndefined();
  },
);

test("a name that is the end of another's gets no advice, which would reach both", async () => {
  const [bare] = await adviceOn([...many({ process: 'ALIGN' }), { ...oom, process: 'WF:ALIGN' }]);
  expect(bare).toEqual({
    process: 'ALIGN',
    otherwise: 'finish',
    evidence: [expect.stringContaining('also match "WF:ALIGN"')],
  });
});

test.each([
  [1580, 16],
  [33_400, undefined],
])('with no request, %d%% of a cpu gives %s cpus', async (busy, cpus) => {
  expect((await adviceOn(many({ cpus: '-', '%cpu': busy })))[0].cpus).toBe(cpus);
});
