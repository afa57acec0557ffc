import { GB } from 'allot';
import limits from 'allot/plugins/limits';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import tower from 'allot/plugins/tower';
import { expect, test } from 'vitest';
import { replay } from '../../src/analysis/replay/replay.ts';
import { HOUR } from '../support/hosts.ts';
import { times, traceOf } from '../support/traces.ts';

const fixed = (settings) => ({ ...requests({ withName: { '.*': settings } }), amounts: 'stated' });
const tap = (taps) => ({ name: 'tap', setup: () => taps });
const under = async (rows, plugins, { cluster, ...options } = {}) => {
  const policies = [{ name: 'policy', plugins, cluster }];
  const result = await replay(await traceOf(rows), { policies, cluster, ...options });
  return { ...result, ...result.policies[0] };
};

test('a success wastes what it did not use, and a failure all that it had', async () => {
  const { recorded, baseline, notes } = await under(
    [
      { status: 'FAILED', exit: 137, memory: 2 * GB, accelerator: 1 },
      { accelerator: 1 },
      { process: 'broken', status: 'FAILED', exit: 1 },
      { process: 'brief', peak_rss: 0 },
    ],
    [],
  );
  expect(baseline.total).toMatchObject({
    tasks: 1,
    failedAttempts: 1,
    memory: { reserved: 6, wasted: 5, used: 1 },
    cpu: { reserved: 4, wasted: 3, used: 1 },
    gpu: { reserved: 2, wasted: 1 },
  });
  expect(recorded.total).toMatchObject({
    tasks: 3,
    failedAttempts: 2,
    lostTasks: 1,
    memory: { reserved: 14, wasted: 9 },
  });
  expect(notes[0]).toMatch(/1 task never completed, and 1 task recorded no peak_rss/);
});

test.each([
  [
    'too little memory fails after the whole runtime',
    { memory: 0.5 * GB },
    {},
    ['out-of-memory 1', 'undefined 1'],
  ],
  ['too little time fails at the limit', { time: '45m' }, {}, ['timeout 0.75', 'undefined 1']],
  ['fewer cpus than were busy stretch it', { cpus: 2 }, { cpus: 8, '%cpu': 600 }, ['undefined 3']],
  ['fewer cpus than were asked for do not', { cpus: 2 }, { cpus: 8, '%cpu': 150 }, ['undefined 1']],
  ['use above the request does not count', { cpus: 1 }, { cpus: 2, '%cpu': 600 }, ['undefined 2']],
  [
    'a stretched task can time out',
    { cpus: 1, time: '90m' },
    { '%cpu': 200 },
    ['timeout 1.5', 'undefined 2'],
  ],
])('%s', async (_, settings, row, expected) => {
  const seen = [];
  const onTrace = ({ cause, realtime }) => seen.push(`${cause} ${realtime / HOUR}`);
  await under([row], [fixed(settings), retry(), scale(), tap({ onTrace })]);
  expect(seen).toEqual(expected);
});

test('a policy sees only what had completed at each submission, and no peak of a failure', async () => {
  const peaks = [];
  const known = {};
  const spy = tap({
    onTrace: async ({ peakRss }) => void peaks.push(peakRss / GB),
    beforeSubmit: async ({ task, number }) => void (known[task.tag + number] ??= peaks.join()),
  });
  await under(
    [
      { tag: 'late', submit: 30, realtime: 1 },
      { tag: 'long', submit: 0, realtime: 30, peak_rss: 5 * GB },
      { tag: 'short', submit: 1, realtime: 9, peak_rss: 2 * GB },
      { tag: 'early', submit: 9, realtime: 99 },
      { tag: 'prompt', submit: 10, realtime: 99 },
    ],
    [spy, scale(), retry()],
  );
  expect(known).toMatchObject({ long1: '', early1: '', prompt1: '2', late1: '2,4,5' });
});

test('a lone retry declares the median first request of its process', async () => {
  const firsts = [2, 3, 9].map((size) => ({ attempt: 1, memory: size * GB }));
  const { total } = await under([...firsts, { attempt: 2, memory: 100 * GB }], []);
  expect(total.memory.reserved).toBe(2 + 3 + 9 + 3);
});

test('lost tasks, and those with no known request, stay out of a saving', async () => {
  const { saving, total, firstLoss, notes } = await under(
    [{}, { process: 'big', peak_rss: 3 * GB }, { process: 'bare', memory: '-', cpus: '-' }],
    [fixed({ memory: '2 GB' })],
  );
  expect(saving).toEqual({ memory: { of: 4, saved: 2 }, cpu: { of: 2, saved: 0 } });
  expect(total).toMatchObject({ lostTasks: 1, memory: { reserved: 6 }, cpu: { unknown: 1 } });
  expect(firstLoss).toBe('big: out-of-memory on attempt 1, and no plugin retries it');
  expect(notes.at(-1)).toMatch(/memory for 1 process.*\n {2}trace.fields = '.*cpus,memory,time/);
});

test.each([
  ['retries for ever', tap({ onFailure: () => ({ action: 'retry' }) }), /after 100 attempts/],
  ['rejects', limits({ cpus: 1, reject: true }), /the cap is 1 cpu/],
  ['throws', tap({ beforeSubmit: () => JSON.parse('') }), /plugin "tap" in beforeSubmit/],
])('a policy that %s loses the task', async (_, plugin, why) => {
  const { total, firstLoss } = await under([{ peak_rss: 5 * GB }], [plugin]);
  expect(total.lostTasks).toBe(1);
  expect(firstLoss).toMatch(why);
});

test('prices turn hours into money, and rank the processes', async () => {
  const rows = [
    { process: 'memory', memory: 11 * GB },
    { process: 'cpus', cpus: 5 },
  ];
  const order = ({ recorded }) => recorded.processes.map(({ process }) => process);
  const priced = await under(rows, [fixed({ cpus: 1 })], { prices: { cpu: 10, memory: 1 } });
  expect(order(await under(rows, []))).toEqual(['memory', 'cpus']);
  expect(order(priced)).toEqual(['cpus', 'memory']);
  expect(priced.recorded.total.cost).toEqual({ reserved: 85, unused: 63, lost: 0, wasted: 63 });
  expect(priced.saving.cost).toEqual({ of: 85, saved: 50 });
});

test('labels reach the policy, and the notes say what was assumed', async () => {
  const labels = new Map([['align', ['process_medium']]]);
  const { processes, notes } = await under([{}, { process: 'sort' }], [tower()], { labels });
  expect(processes.map(({ memory }) => memory.reserved)).toEqual([8, 4]);
  expect(notes.join('\n')).toMatch(
    /process_medium for 1 process\.\nNo label is assumed for 1 process/,
  );
});

test('on a cluster, all tasks queue at once, and what cannot fit is lost', async () => {
  const node = [
    { type: 'core', count: 8 },
    { type: 'memory', size: '8 GB' },
  ];
  const { baseline, finish, notes } = await under(
    [...times(8), { process: 'wide', cpus: 9 }],
    [fixed({ memory: '2 GB' })],
    { cluster: { resources: [{ type: 'node', with: node }] } },
  );
  expect(baseline.finish).toEqual({ time: 4 * HOUR, lostTasks: 1 });
  expect(finish).toEqual({ time: 2 * HOUR, lostTasks: 1 });
  expect(notes.at(-1)).toMatch(/^A trace holds no dependencies/);
});

test('a trace with no measured task is refused, with the cause', async () => {
  await expect(under([{ status: 'FAILED' }], [])).rejects.toThrow('1 task never completed.');
  await expect(under([{ peak_rss: '-' }], [])).rejects.toThrow(/no peak_rss.*trace\.fields/);
});

test("a plugin's stop does not hide why a replayed attempt fails", async () => {
  const causes = [];
  const stopper = tap({
    onRunning: ({ stop }) => stop(),
    onTrace: ({ cause }) => causes.push(cause),
  });
  await under([{}], [fixed({ memory: 0.5 * GB }), stopper]);
  expect(causes).toEqual(['out-of-memory']);
});
