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
      { accelerator: 1, peak_rss: 3 * GB },
      { process: 'broken', status: 'FAILED', exit: 1 },
      { process: 'brief', peak_rss: 0 },
    ],
    [],
  );
  expect(baseline.total).toMatchObject({
    tasks: 1,
    failedAttempts: 1,
    memory: { reserved: 6, wasted: 3, used: 3 },
    cpu: { reserved: 4, wasted: 3, used: 1 },
    gpu: { reserved: 2, wasted: 1 },
  });
  expect(recorded.total).toMatchObject({
    tasks: 3,
    failedAttempts: 2,
    lostTasks: 1,
    memory: { reserved: 14, wasted: 7 },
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
  ['fewer cpus stretch a parallel tool', { cpus: 4 }, { cpus: 8, '%cpu': 300 }, ['undefined 2']],
  ['they do not stretch a serial one', { cpus: 1 }, { cpus: 8, '%cpu': 99 }, ['undefined 1']],
  ['a request that held is enough', { memory: 4 * GB }, { peak_rss: 9 * GB }, ['undefined 1']],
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

/** The tags of the attempts that had ended when each task was sized. Times are in hours. */
async function knownTo(rows, options, plugins = []) {
  const [ended, known] = [[], {}];
  const spy = tap({
    onTrace: ({ tag, status }) => void ended.push(status === 'FAILED' ? `${tag}!` : tag),
    beforeSubmit: ({ task }) => void (known[`${task.name} ${task.tag}`] ??= ended.join()),
  });
  const timed = rows.map(([process, tag, submit, hours, more]) => ({
    process,
    tag,
    submit: submit * HOUR,
    realtime: hours * HOUR,
    ...more,
  }));
  return { known, ended, ...(await under(timed, [spy, ...plugins], options)) };
}

test('a task is sized when it gets a slot, whenever it was recorded', async () => {
  const rows = [0, 0, 1, 50].map((submit, i) => ['a', `s${i}`, submit, i + 1]);
  const two = await knownTo(rows);
  expect(two.known).toEqual({ 'a s0': '', 'a s1': '', 'a s2': 's0', 'a s3': 's0,s1' });
  expect(two.finish).toEqual({ time: 6 * HOUR + 20_000, lostTasks: 0, slots: 2 });
  expect(two.baseline.finish).toEqual(two.finish);
  expect(Object.values((await knownTo(rows, { slots: 100 })).known)).toEqual(times(4, ''));
});

test('a retry joins the back of the queue, and delays what depends on it', async () => {
  const rows = [
    ['a', 'big', 0, 1, { peak_rss: 3 * GB }],
    ['a', 'small', 1, 1],
    ['b', 'big', 2, 1],
  ];
  const plugins = [fixed({ memory: 2 * GB }), retry(), scale()];
  const { ended, finish, baseline } = await knownTo(rows, {}, plugins);
  expect(ended).toEqual(['big!', 'small', 'big', 'big']);
  expect(finish.time - baseline.finish.time).toBe(HOUR + 10_000);
});

test('a task waits for those of its sample, piece by piece, and one with no sample for all', async () => {
  const { known } = await knownTo(
    [
      ['trim', 's1_L1', 0, 1],
      ['trim', 's1_L2', 0, 2],
      ['trim', 's10', 0, 5],
      ['align', 's1', 2, 1],
      ['align', 's1', 2, 4],
      ['sort', 's1', 3, 1],
      ['sort', 's1', 6, 1],
      ['report', 'all', 7, 1],
    ],
    { slots: 100 },
  );
  expect(known).toMatchObject({
    'align s1': 's1_L1,s1_L2',
    'sort s1': 's1_L1,s1_L2,s1',
    'report all': 's1_L1,s1_L2,s1,s1,s10,s1,s1',
  });
});

test('a failure that had enough is in no saving', async () => {
  const { saving, baseline, notes } = await under([{ status: 'FAILED', exit: 1 }, {}], []);
  expect([saving.memory, baseline.total.failedAttempts]).toEqual([{ of: 4, saved: 0 }, 0]);
  expect(notes).toContain(
    'Savings leave out 1 attempt that a replay does not repeat, as after an interruption or a lost machine.',
  );
});

test("an engine's rules round and bound what a policy chose", async () => {
  const reserved = async (memory, options) => {
    const plugins = [tap({ beforeSubmit: () => ({ resources: { memory } }) })];
    return (await under([{ peak_rss: 0.125 * GB }], plugins, options)).total.memory.reserved;
  };
  expect(await reserved(0.25 * GB)).toBe(0.25);
  expect(await reserved(0.25 * GB, { minMemory: GB })).toBe(1);
  expect(await reserved(1.5 * GB, { minMemory: GB })).toBe(2);
});

test.each([
  ['none', undefined, []],
  ['same-samples', /is of the same samples, going by/, ['s1', 's2']],
  ['other-samples', /is of other samples/, ['genome.fa', 's11']],
  ['unknown', /nothing shows whether/, ['-']],
])('it says of a history that it is %s', async (expected, note, tags) => {
  const rowsOf = (all) => all.map((tag) => ({ tag }));
  const history = tags.length > 0 ? (await traceOf(rowsOf(tags))).records : [];
  const trace = await traceOf(rowsOf(['genome.fa', 's1', 's2', 's3', 's4']));
  const { policies, notes } = await replay(trace, { policies: [{ name: 'policy', history }] });
  expect(policies[0].history).toBe(expected);
  expect(notes.filter((one) => one.includes('samples'))).toEqual(
    note ? [expect.stringMatching(note)] : [],
  );
});

test("whether a script reads its cpus is recorded, or looked up in nf-core's modules", async () => {
  const seen = [];
  const names = ['NFCORE_X:QUALIMAP_RNASEQ', 'NFCORE_X:FASTQC', 'MINE:QUALIMAP_RNASEQ'];
  await under(
    [...names.map((process) => ({ process })), { process: names[0], reads_cpus: true }],
    [tap({ beforeSubmit: ({ task }) => void seen.push(task.readsCpus) })],
  );
  expect(seen).toEqual([false, undefined, undefined, true]);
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
  const { total, firstLoss } = await under([{ peak_rss: 3 * GB }], [fixed({ memory: GB }), plugin]);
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

test('on a cluster, undated tasks queue at once, and what cannot fit is lost', async () => {
  const node = [
    { type: 'core', count: 8 },
    { type: 'memory', size: '8 GB' },
  ];
  const { baseline, finish, notes } = await under(
    [...times(8), { process: 'wide', cpus: 9 }],
    [fixed({ memory: '2 GB' })],
    { cluster: { resources: [{ type: 'node', with: node }] } },
  );
  expect(baseline.finish).toEqual({ time: 4 * (HOUR + 10_000), lostTasks: 1 });
  expect(finish).toEqual({ time: 2 * (HOUR + 10_000), lostTasks: 1 });
  expect(notes.at(-1)).toMatch(/^With no dates, nothing shows which task waits/);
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
