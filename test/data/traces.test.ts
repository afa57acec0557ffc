import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { loadConfig } from 'allot/node';
import learn, { toolTableOf } from 'allot/plugins/learn';
import { expect, test } from 'vitest';
import { figuresOf, FIRST_RUNS, PAIRS, together } from '../../bench/sizing/new-data.js';
import { maxPlusTenth } from '../../bench/sizing/policies.js';
import { recordsBySet } from '../../bench/sizing/public-runs.js';
import {
  atRecordedTimes,
  fromLotaru,
  textOf,
  traceOf,
  withoutInputs,
} from '../../bench/sizing/workloads.js';
import { PUBLIC_TOOLS } from '../../plugins/learn/public-tools.ts';
import { advise } from '../../src/analysis/advise/advise.ts';
import { allotConfig, nextflowConfig } from '../../src/analysis/advise/configs.ts';
import { replayedAdvice } from '../../src/analysis/advise/replayed.ts';
import { replay } from '../../src/analysis/replay/replay.ts';
import { loadTraces } from '../../src/history/traces.ts';
import { firstLossUnder, FORMAT_NAMES } from '../support/advice.ts';
import { folderWith } from '../support/cli.ts';
import { DATA } from './shared.ts';

const under = (trace, ...plugins) => replay(trace, { policies: [{ name: 'policy', plugins }] });
const totalOn = async (text, plugin) =>
  (await under(atRecordedTimes(await traceOf(text)), plugin)).policies[0].total;
const files = ['wild', 'large'].flatMap((folder) =>
  readdirSync(join(DATA, 'traces', folder)).map((name) => `${folder}/${name}`),
);

test.each(files)('%s replays and gets advice, or a message that says why not', async (file) => {
  const use = async () => {
    const trace = await loadTraces([join(DATA, 'traces', file)], expect.unreachable);
    return { trace, result: await under(trace, learn()) };
  };
  if (file.includes('lotaru'))
    await expect(use()).rejects.toThrow('no header with a name or process');
  else if (file.includes('all_failed')) await expect(use()).rejects.toThrow('never completed');
  else {
    const { trace, result } = await use();
    expect(result.policies[0].total.lostTasks).toBe(0);
    expect(nextflowConfig(advise(trace.tasks))).toContain('memory = {');
  }
});

// Tasks; GB-hours wasted as recorded, under Max + 10% and under Ponder; failures under Max + 10%.
const SIZEY = [
  ['sizey_eager', 1576, 3028, 2425, 2620, 117],
  ['sizey_methylseq', 957, 32_481, 5331, 9605, 126],
  ['sizey_chipseq', 2615, 347, 328, 308, 285],
  ['sizey_iwd', 1661, 20.2, 3.2, 4.6, 65],
];

test.each(SIZEY)(
  '%s gives the figures of an independent replay',
  async (name, tasks, recorded, wasted, _, failures) => {
    const { baseline, policies } = await under(
      atRecordedTimes(await traceOf(textOf(name))),
      maxPlusTenth(),
    );
    expect(policies[0].total).toMatchObject({ tasks, failedAttempts: failures });
    expect(Math.abs(baseline.total.memory.wasted / recorded - 1)).toBeLessThan(0.02);
    expect(Math.abs(policies[0].total.memory.wasted / wasted - 1)).toBeLessThan(0.02);
  },
);

test('learn wastes less than Ponder, with at most 4 failures in 100 tasks', async () => {
  let [ratio, failures, all] = [1, 0, 0];
  for (const [name, tasks, , , ponder] of SIZEY) {
    const { memory, failedAttempts } = await totalOn(textOf(name), learn());
    ratio *= (memory.wasted / ponder) ** (1 / SIZEY.length);
    failures += failedAttempts;
    all += tasks;
  }
  expect(ratio).toBeLessThan(1);
  expect(failures / all).toBeLessThanOrEqual(0.04);
});

test.each(['atacseq', 'chipseq', 'eager'])(
  'input size costs at most 5%% on lotaru_%s',
  async (name) => {
    const text = fromLotaru(textOf(`lotaru_${name}`));
    const [using, ignoring] = [
      await totalOn(text, learn()),
      await totalOn(withoutInputs(text), learn()),
    ];
    expect(using.memory.wasted).not.toBe(ignoring.memory.wasted);
    expect(using.memory.wasted / ignoring.memory.wasted).toBeLessThanOrEqual(1.05);
  },
);

test('advice from one run cuts the waste of the next by a quarter, and hardly fails', async () => {
  const advice = advise((await traceOf(textOf('ichnos_rnaseq_run1'))).tasks);
  const { plugins } = await loadConfig(
    join(folderWith({ 'a.yaml': allotConfig(advice) }).dir, 'a.yaml'),
  );
  const { baseline, policies } = await under(
    await traceOf(textOf('ichnos_rnaseq_run2')),
    ...plugins,
  );
  const { memory, failedAttempts, tasks } = policies[0].total;
  expect(memory.wasted / baseline.total.memory.wasted).toBeLessThanOrEqual(0.75);
  expect(failedAttempts / tasks).toBeLessThanOrEqual(0.01);
});

test('the table of tools is what the public runs give', async () => {
  expect(PUBLIC_TOOLS).toEqual(toolTableOf(await recordsBySet()));
});

test.each([
  ['a first run', FIRST_RUNS.map((name) => [undefined, name]), 0.83],
  ['other samples than its history has', PAIRS, 0.75],
])(
  'learn saves on %s, and no run costs more or loses a task',
  async (_, pairs, most) => {
    const runs = [];
    for (const [past, name] of pairs) runs.push(...(await figuresOf(name, past, {})));
    const { cost, failures, time, lost } = together(runs);
    expect(cost).toBeLessThanOrEqual(most);
    expect(failures).toBeLessThanOrEqual(2.5);
    expect(time).toBeLessThanOrEqual(1.15);
    expect(Math.max(...runs.map((run) => run.cost))).toBeLessThanOrEqual(1.02);
    expect(lost).toBe(0);
  },
  120_000,
);

test.each([
  ...files.filter((file) => !file.includes('all_failed')).map((file) => `traces/${file}`),
  ...readdirSync(join(DATA, 'histories')).map((name) => `histories/${name}`),
])('the advice on %s loses none of its tasks, in any format', async (file) => {
  const trace = file.includes('lotaru')
    ? await traceOf(fromLotaru(textOf(basename(file, '.csv'))))
    : await loadTraces([join(DATA, file)], () => {});
  for (const format of FORMAT_NAMES)
    expect([format, await firstLossUnder(format, trace)]).toEqual([format, undefined]);
});

test('the 21 rows of qsark with 20 busy cpus in 1.3 MB are left out, and counted', async () => {
  const trace = await loadTraces([join(DATA, 'traces/wild/qsark_exit140.tsv')], expect.unreachable);
  expect((await replayedAdvice(trace)).notes.join()).toContain('measurements of 21 tasks');
});
