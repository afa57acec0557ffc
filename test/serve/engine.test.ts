// The rules for a policy inside a workflow engine. test/services has them inside a real Nextflow.
import { once } from 'node:events';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { GB, MB } from 'allot';
import learn from 'allot/plugins/learn';
import limits from 'allot/plugins/limits';
import { expect, test } from 'vitest';
import { historyFolder } from '../../src/history/engine-runs.ts';
import { folderWith } from '../support/cli.ts';
import { serving } from './client.ts';
import { engineWith, giving, plugin, requestOf } from './engine-run.ts';

const HOUR = 3_600_000;

test.each([
  ['cpus', 2, 4],
  ['memory', 2 * GB, 4 * GB],
  ['disk', GB, 4 * GB],
  ['time', HOUR, 2 * HOUR],
  ['accelerator', { count: 1 }, { count: 2 }],
  ['time', HOUR, undefined],
])("less %s is followed by one attempt with the pipeline's request", async (field, less, own) => {
  const { failAlways } = await engineWith([giving({ [field]: less })]);
  const { sizes, action } = await failAlways({ resources: { cpus: 1, [field]: own } });
  expect(sizes.map(({ resources, reduced }) => [resources[field], reduced])).toEqual([
    [less, true],
    [own, false],
  ]);
  expect(action).toBe('terminate');
});

test('an onFailure that throws is giving up', async () => {
  const onFailure = () => Promise.reject(new Error('broken'));
  const { failAlways } = await engineWith([giving({ memory: GB }, { onFailure })]);
  const { sizes, action } = await failAlways(requestOf(4), { action: 'ignore' });
  expect([sizes.map(({ resources }) => resources.memory / GB), action]).toEqual([[1, 4], 'ignore']);
});

test("the request is taken after caps, so an attempt at a cap is the pipeline's own", async () => {
  const { failAlways, summary } = await engineWith([limits({ memory: '2 GB' })]);
  expect(await failAlways(requestOf(8), { action: 'ignore' })).toMatchObject({
    sizes: [{ resources: { memory: 2 * GB }, reduced: false }],
    action: 'ignore',
  });
  expect(summary().join()).toContain('limits held 1 attempt');
});

test("a local request above the machine is left for the engine to refuse, but a policy's is lowered", async () => {
  const capacity = { cpus: 1, memory: 3 * GB };
  const sizeUnder = async (plugins, gigabytes) =>
    (await (await engineWith(plugins)).size('1', { ...requestOf(gigabytes), capacity })).resources;
  expect(await sizeUnder([], 9)).toEqual({ cpus: 1, memory: 9 * GB });
  expect(await sizeUnder([giving({ cpus: 4, memory: 8 * GB })], 2)).toEqual(capacity);
});

test('a task that is discarded leaves no record, even if it was rejected', async () => {
  const { run, size, records } = await engineWith([
    plugin({ beforeSubmit: () => ({ reject: 'no.' }) }),
  ]);
  expect(await size('1', requestOf(2))).toEqual({ ...requestOf(2), reduced: false });
  run.discard({ id: '1' });
  await run.close();
  expect(records).toEqual([]);
});

test('a failure with no exit code gets its cause from what was printed', async () => {
  const { run, size, records } = await engineWith([]);
  await size('1', requestOf(2));
  await run.submit({ id: '1' });
  const output =
    'slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO NODE FAILURE ***';
  await run.end({ id: '1', outcome: { output }, failure: { action: 'finish' } });
  expect(records).toMatchObject([
    { status: 'FAILED', cause: 'node-failure', errorAction: 'FINISH' },
  ]);
});

test('submit waits for a meter and for a delay, and closing ends the wait', async () => {
  const onFailure = () => ({ action: 'retry', delay: '100 d' });
  const cluster = { meters: [{ type: 'quota', id: 'cpus', capacity: 1, resource: 'cpus' }] };
  const { run, size, records } = await engineWith([plugin({ onFailure })], { cluster });
  for (const id of ['1', '2', '3']) await size(id, requestOf(1));
  await run.submit({ id: '1' });
  const events = [];
  const second = run.submit({ id: '2' }).then(() => events.push('second starts'));
  await expect(run.submit({ id: '3', array: { cpus: 1 } })).rejects.toThrow(
    'cannot wait for a meter',
  );
  events.push('first ends');
  await run.end({ id: '1', outcome: { exitCode: 1 }, failure: { action: 'finish' } });
  await second;
  expect(events).toEqual(['first ends', 'second starts']);

  const delayed = run.submit({ id: '1' }).catch(({ code }) => code);
  await run.close();
  expect([await delayed, records.map(({ status }) => status)]).toEqual([
    'closed',
    ['FAILED', 'ABORTED'],
  ]);
});

test('a deferral holds submit back and is told of, and onRunning waits for the real start', async () => {
  const events = [];
  const { run, size, warnings } = await engineWith([
    plugin({
      beforeAcquire: () => (events.push('asked') < 3 ? { defer: 1, reason: 'night' } : undefined),
      onRunning: () => events.push('running'),
    }),
  ]);
  await size('1', requestOf(1));
  await run.submit({ id: '1' });
  expect(events).toEqual(['asked', 'asked', 'asked']);
  expect(warnings).toEqual([expect.stringMatching(/^"a" waits for .*night/)]);
  const order = run.watch({ id: '1' });
  expect(events.at(-1)).toBe('running');
  await run.end({ id: '1', outcome: { exitCode: 0 } });
  expect(await order).toEqual({ action: 'done' });
});

test('a stopped attempt counts as reduced, and one that the policy has given up on is not stopped', async () => {
  const onRunning = ({ stop }) => stop({ cause: 'timeout', message: 'too slow' });
  const { run, size, records, summary, warnings } = await engineWith([plugin({ onRunning })]);
  const id = '1';
  await size(id, requestOf(1));
  await run.submit({ id });
  expect(await run.watch({ id })).toEqual({ action: 'stop', reduced: true });
  expect(run.verify({ id, outcome: { exitCode: 0 } })).toMatchObject({ cause: 'timeout' });
  const end = { id, outcome: { exitCode: 143 }, failure: { action: 'finish' } };
  expect(await run.end(end)).toMatchObject({ action: 'retry' });
  await run.submit({ id });
  const order = run.watch({ id });
  await run.end({ id, outcome: { exitCode: 0 } });
  expect(await order).toEqual({ action: 'done' });
  expect(records).toMatchObject([
    { cause: 'timeout', message: 'too slow', stopped: true },
    { status: 'COMPLETED' },
  ]);
  expect([summary().join(), ...warnings]).toEqual([
    expect.stringContaining('stopped 1 attempt'),
    expect.stringContaining('cannot stop'),
  ]);
});

test('a task of a job array is not stopped, and closing answers its watch', async () => {
  const { run, size, warnings } = await engineWith([plugin({ onRunning: ({ stop }) => stop() })]);
  await size('1', requestOf(1));
  await run.submit({ id: '1', array: { cpus: 1 } });
  const order = run.watch({ id: '1' });
  await run.close();
  expect(await order).toEqual({ action: 'done' });
  expect(warnings).toEqual(['"a" is a job array, so a plugin cannot stop its tasks.']);
});

test.each([
  ['env.A', { env: { A: '1' } }],
  ['requires', { requires: [{ field: 'hostname', match: 'n1' }] }],
  ['prefers', { prefers: { field: 'hostname', not: ['n1'] } }],
])('an engine cannot apply %s, which is warned of', async (field, patch) => {
  const { failAlways, warnings } = await engineWith([plugin({ beforeSubmit: () => patch })]);
  expect(await failAlways(requestOf(1))).toMatchObject({ action: 'terminate' });
  expect(warnings).toEqual([
    `policy sets ${field}, but an engine takes only resources and a queue.`,
  ]);
});

test('the summary charges a reduced failure to the policy alone', async () => {
  const { run, size, summary } = await engineWith([giving({ memory: 100 * MB })]);
  const usage = { realtime: HOUR };
  for (const id of ['1', '2']) await size(id, requestOf(10));
  for (const [id, failure] of [['1'], ['2', { action: 'finish' }], ['2']]) {
    await run.submit({ id });
    await run.end({ id, outcome: { exitCode: failure ? 137 : 0, usage }, failure });
  }
  expect(summary().slice(0, 3)).toEqual([
    'allot: 3 attempts, 1 failed.',
    '  Memory: reserved 12 GB-hours, where the pipeline asks for 20 (40% less).',
    '  Cpus: reserved 3 cpu-hours, where the pipeline asks for 2 (50% more).',
  ]);
});

test('history is kept by pipeline and by set of profiles, inside its folder', () => {
  const folders = [
    ['nf-core/rnaseq', 'docker,test'],
    ['nf-core/rnaseq', 'test, docker'],
    ['nf-core/rnaseq', 'docker'],
    ['nf-core-rnaseq', 'docker'],
    [`../${'é'.repeat(300)}`, '../..'],
  ].map(([pipeline, profile]) => historyFolder('root', pipeline, profile));
  expect(folders.map((folder) => folders.indexOf(folder))).toEqual([0, 0, 2, 3, 4]);
  for (const folder of folders) expect(folder).toMatch(/^root\/[\w-]{1,100}$/);
});

test('allot serve --engine takes a task from start to summary, and names a call out of turn', async () => {
  const { call, ended } = serving({ plugins: ['tower'] }, {}, '--engine');
  await expect(call('submit', { id: '1' })).rejects.toThrow('call start first');
  await call('start', { pipeline: 'p' });
  await expect(call('submit', { id: '1' })).rejects.toThrow('Call size first');
  expect(
    await call('size', {
      id: '1',
      task: { name: 'a', labels: ['process_low'] },
      request: requestOf(8),
    }),
  ).toEqual({
    resources: { cpus: 1, memory: 2 * GB },
    reduced: true,
  });
  expect(await call('submit', { id: '1' })).toEqual({ action: 'run' });
  expect(await call('end', { id: '1', outcome: { exitCode: 0 } })).toEqual({ action: 'done' });
  expect((await call('close', { status: 'completed' })).summary[0]).toBe(
    'allot: 1 attempt, 0 failed.',
  );
  expect(await ended()).toMatchObject({ code: 0, records: [{ status: 'COMPLETED' }] });
});

test('allot serve --engine ends though its folder was deleted during the run', async () => {
  const { dir, start } = folderWith();
  const { child, ended } = start(['serve', '--engine']);
  child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"start","params":{"pipeline":"p"}}\n');
  await once(child.stdout, 'data');
  rmSync(dir, { recursive: true });
  mkdirSync(dir);
  child.stdin.end();
  expect((await ended).stderr).toContain('ENOENT');
});

test.each([
  [[], "give Nextflow's arguments after --"],
  [['--min-memory', '2', '--', 'run'], '--min-memory: 2 would be 2 bytes'],
  [['--plugin', 'lern', '--', 'run'], 'learn'],
  [['--', 'run', 'main.nf'], 'there is no nextflow on the PATH'],
])('allot nextflow %j is refused', async (args, message) => {
  const { start, dir } = folderWith();
  const env = { PATH: dir, NXF_HOME: undefined, NXF_PLUGINS_DIR: undefined };
  expect(await start(['nextflow', ...args], env).ended).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

test.each(['kuberun', 'launch'])(
  'nextflow %s is refused, since it runs elsewhere',
  async (command) => {
    const { start, dir } = folderWith();
    expect(
      await start(['nextflow', '--', '-q', command, 'run'], { PATH: dir }).ended,
    ).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("would not load allot's plugin"),
    });
  },
);

test('a nextflow that passes over the plugin is an error, and any other exit status is passed on', async () => {
  const { start, dir } = folderWith({
    'bin/nextflow': `#!/bin/sh
      [ -z "$ALLOT_CLASSES" ] || { mkdir -p "$ALLOT_CLASSES/allot/loader"; touch "$ALLOT_CLASSES/allot/loader/AllotPlugin.class"; exit; }
      exit "$2"`,
  });
  const env = { PATH: `${dir}/bin:${process.env.PATH}`, NXF_PLUGINS_DIR: join(dir, 'plugins') };
  const exiting = (status) => start(['nextflow', '--', 'run', status], env).ended;
  expect(await exiting('0')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('did not load'),
  });
  expect(await exiting('42')).toMatchObject({ code: 42, stderr: '' });
  expect(readdirSync(join(dir, 'plugins'))).toHaveLength(1);
});

test('tasks that turn out to be cached do not raise what learn gives', async () => {
  const past = await engineWith([learn()]);
  for (const [at, peak] of [3, 4.2, 3.5, 5, 4].entries()) {
    await past.size(`${at}`, requestOf(64));
    await past.run.submit({ id: `${at}` });
    const usage = { peakRss: peak * GB, realtime: HOUR };
    await past.run.end({ id: `${at}`, outcome: { exitCode: 0, usage } });
  }
  const sizes = new Set();
  for (const cached of [0, 20, 200]) {
    const { run, size } = await engineWith([learn()], { history: past.records });
    for (let at = 0; at < cached; at++) {
      await size(`c${at}`, requestOf(64));
      run.discard({ id: `c${at}` });
    }
    sizes.add((await size('new', requestOf(64))).resources.memory);
  }
  expect([...sizes].map((memory) => memory < 16 * GB)).toEqual([true]);
});

test("a call that the task's state does not allow is refused, and changes nothing", async () => {
  const { run, size, records } = await engineWith([]);
  const id = '1';
  await size(id, requestOf(1));
  expect(() => run.watch({ id })).toThrow('has not been submitted');
  const submitted = run.submit({ id });
  await expect(run.submit({ id })).rejects.toThrow('Wait for the answer to submit');
  await submitted;
  const order = run.watch({ id });
  expect(() => run.watch({ id })).toThrow('watched already');
  const ended = run.end({ id, outcome: {} });
  await expect(run.end({ id, outcome: {} })).rejects.toThrow('has ended');
  expect([await order, await ended, records.length]).toEqual([
    { action: 'done' },
    { action: 'done' },
    1,
  ]);
});

test("a task's data reaches plugins, is not recorded, and its secrets are masked in a warning", async () => {
  const { dir } = folderWith({
    'logs.js': `export default { name: 'logs', setup: ({ warn }) => ({ beforeSubmit({ task }) {
      warn(JSON.stringify(task.data));
      return { resources: { cpus: 2 }, reason: task.data.params.api_token };
    } }) }`,
  });
  const { call, ended } = serving({ plugins: [join(dir, 'logs.js')] }, {}, '--engine');
  const data = { values: { meta: { id: 'liver' } }, params: { api_token: 'hunter2hunter2' } };
  await call('start', { pipeline: 'p' });
  await call('size', { id: '1', task: { name: 'a', data }, request: requestOf(2) });
  await call('submit', { id: '1' });
  await call('end', { id: '1', outcome: { exitCode: 0 } });
  await call('close', {});
  const { stderr, records } = await ended();
  expect(stderr).toContain('{"id":"liver"}},"params":{"api_token":"[secure]"}');
  expect(records[0].reasons[0].reason).toBe('[secure]');
  expect(JSON.stringify(records)).not.toContain('liver');
});
