// The rules by which a policy never changes what a pipeline computes, without an engine.
import { GB, MB } from 'allot';
import learn from 'allot/plugins/learn';
import limits from 'allot/plugins/limits';
import { expect, test } from 'vitest';
import { engineWith, giving, plugin, requestOf } from './engine-run.ts';

const MINUTE = 60_000;
const HEAP = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space';
const KILL = 'slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.';
const TIME_UP = '*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***';
const id = '1';
const failure = { action: 'finish' };
const always = { onFailure: () => ({ action: 'retry' }) };
const sizeUnder = async (plugins, request) => (await engineWith(plugins)).size(id, request);

test.each([
  [HEAP, 'out-of-memory'],
  [KILL, 'out-of-memory'],
  ['allot: the kernel killed a process for lack of memory', 'out-of-memory'],
  ['sort: write failed: No space left on device', 'out-of-disk'],
])(
  "exit 0 with %s fails a reduced attempt, and the pipeline's request follows at once",
  async (output, cause) => {
    const { run, size, records } = await engineWith([giving({ memory: GB }, always)]);
    const outcome = { exitCode: 0, output: `begun\n${output}\ndone` };
    await size(id, requestOf(8));
    await run.submit({ id });
    expect(run.verify({ id, outcome: { exitCode: 0, output: 'using 1 GB of memory' } })).toBeNull();
    const sign = run.verify({ id, outcome });
    expect(await run.end({ id, outcome: { exitCode: 0, ...sign }, failure })).toMatchObject({
      action: 'retry',
      size: { ...requestOf(8), reduced: false },
    });
    expect(records).toMatchObject([
      { status: 'FAILED', cause, message: expect.stringContaining(output) },
    ]);
    await run.submit({ id });
    expect(run.verify({ id, outcome })).toBeNull();
  },
);

test('exit 0 with a sign fails an attempt that a cap left short, which has no fall-back', async () => {
  const { run, size, records } = await engineWith([limits({ memory: GB })]);
  expect(await size(id, requestOf(8))).toMatchObject({ reduced: false, capped: true });
  await run.submit({ id });
  const sign = run.verify({ id, outcome: { exitCode: 0, output: HEAP } });
  expect(await run.end({ id, outcome: { exitCode: 0, ...sign }, failure })).toMatchObject(failure);
  expect(records).toMatchObject([{ status: 'FAILED', cause: 'out-of-memory', memory: GB }]);
});

test.each([
  [2.6 * GB, 8, undefined, 3 * GB],
  [2.2 * GB, 2.5, undefined, 2.5 * GB],
  [8.1 * GB, 8, undefined, 9 * GB],
  [2.6 * GB, 2, 2.75 * GB, 2.75 * GB],
  [600.5 * MB, 0.5, undefined, 601 * MB],
  [2.5 * GB, 2.5, undefined, 2.5 * GB],
])(
  'a choice of %d bytes, for a request of %d GB and a cap of %s, gives %d',
  async (chosen, own, cap, given) => {
    const plugins = [
      giving({ memory: Math.round(chosen) }),
      ...(cap ? [limits({ memory: cap })] : []),
    ];
    expect((await sizeUnder(plugins, requestOf(own))).resources.memory).toBe(given);
  },
);

test("a raise to the machine's size is in whole GB too", async () => {
  const request = { ...requestOf(2), capacity: { memory: 15.5 * GB } };
  expect((await sizeUnder([giving({ memory: 64 * GB })], request)).resources.memory).toBe(15 * GB);
});

test.each([
  ['memory', { resources: { memory: 900 * GB } }],
  ['a GPU', { resources: { accelerator: 1 } }],
  ['a queue', { queue: 'nowhere' }],
  ['a QOS', { executorOptions: { slurm: { qos: 'none' } } }],
])(
  "a refusal of %s that a policy chose is followed by the pipeline's request",
  async (_, patch) => {
    const { run, size } = await engineWith([plugin({ beforeSubmit: () => patch })]);
    const refused = { id, outcome: { exitCode: 1, cause: 'submit-error' }, failure };
    expect(await size(id, { ...requestOf(2), scheduler: { name: 'slurm' } })).toMatchObject({
      raised: true,
    });
    await run.submit({ id });
    expect((await run.end(refused)).size).toEqual({ ...requestOf(2), reduced: false });
    await run.submit({ id });
    expect(await run.end(refused)).toMatchObject({ action: 'finish' });
  },
);

test('more cpus in the same memory are a reduction, which the fall-back takes back', async () => {
  const { failAlways } = await engineWith([giving({ cpus: 4 })]);
  expect((await failAlways(requestOf(2))).sizes).toMatchObject([
    { resources: { cpus: 4 }, reduced: true },
    { resources: { cpus: 1 }, reduced: false },
  ]);
});

test('resize takes bounds, whose reasons are recorded', async () => {
  const { run, size, records } = await engineWith([
    giving({ cpus: 2, memory: GB, time: MINUTE, disk: GB, accelerator: 1 }),
  ]);
  const resources = { cpus: 1, memory: 8 * GB };
  await size(id, { resources });
  const notLowered = { cpus: 'no', memory: 'it branches', time: 'no' };
  const { resources: given } = await run.resize({
    id,
    request: { resources, notLowered, notChanged: { accelerator: 'no' } },
  });
  expect(given).toEqual({ cpus: 2, memory: 8 * GB, disk: GB });
  await run.submit({ id, resources: { ...given, cpus: 3 } });
  await run.end({ id, outcome: { exitCode: 0 } });
  expect(records).toMatchObject([{ cpus: 3 }]);
  expect(records[0].reasons).toContainEqual(expect.objectContaining({ reason: 'it branches' }));
});

test.each([
  ['--mem=3G', { memory: 3 * GB }],
  ['-A lab --mem 3000', { memory: 3000 * MB }],
  ['--mem-per-cpu=2G', { cpus: 2, memory: 4 * GB }],
  ['-c4 --time=1-2', { cpus: 4, time: 26 * 60 * MINUTE }],
  ["-t '90' --gres=gpu:a100:2", { time: 90 * MINUTE, accelerator: { count: 2, type: 'a100' } }],
  ['--time-min=5 --mem-bind=local --constraint=x', {}],
])('what %s states is left alone, and counted as it is', async (flags, stated) => {
  const chosen = { cpus: 1, memory: GB, time: MINUTE };
  const request = { resources: { cpus: 2, memory: 8 * GB }, scheduler: { name: 'slurm', flags } };
  const size = await sizeUnder([giving(chosen), limits({ memory: '2 GB' })], request);
  expect(size.resources).toEqual({ ...chosen, ...stated });
  expect(size.flags).toBeUndefined();
});

test.each([
  [{ name: 'sge', flags: '-l h_vmem=8G' }, 8],
  [{ name: 'slurm', flags: '--mem=8G', follows: ['memory'] }, 1],
])('under %j a task gets %d GB', async (scheduler, gigabytes) => {
  const size = await sizeUnder([giving({ memory: GB })], { ...requestOf(8), scheduler });
  expect(size.resources.memory).toBe(gigabytes * GB);
});

test('learn does not retry for ever where memory cannot be raised', async () => {
  const { run, size } = await engineWith([learn()]);
  await size(id, { resources: { cpus: 1 }, scheduler: { name: 'sge', flags: '-l h_vmem=8G' } });
  await run.submit({ id });
  const outcome = { exitCode: 137, usage: { peakRss: 8 * GB } };
  expect(await run.end({ id, outcome, failure })).toMatchObject({ action: 'finish' });
});

test("a patch's GPUs and options become flags of sbatch, which cannot undo its size", async () => {
  const beforeSubmit = () => ({
    resources: { accelerator: { count: 2, type: 'a100' } },
    executorOptions: { slurm: { qos: 'high', args: ['--mem=1G', '--nice=5'] } },
  });
  const request = { ...requestOf(2), scheduler: { name: 'slurm', flags: '--gres=ssd:1' } };
  expect((await sizeUnder([plugin({ beforeSubmit })], request)).flags).toEqual([
    '--nice=5',
    '--qos=high',
    '--gres=ssd:1,gpu:a100:2',
  ]);
});

test("a policy's ignore that is overruled is warned of", async () => {
  const { failAlways, warnings } = await engineWith([
    plugin({ onFailure: () => ({ action: 'ignore' }) }),
  ]);
  expect(await failAlways(requestOf(1))).toMatchObject({ action: 'terminate' });
  expect(warnings).toEqual([expect.stringContaining('would ignore a failure of "a"')]);
});

test.each([
  [137, 0.3, 'Host EC2 (instance i-0123456789abcdef0) terminated.', '', 'preempted'],
  [137, 0.995, 'Job attempt duration exceeded timeout', '', 'timeout'],
  [137, 0.995, TIME_UP, '', 'timeout'],
  [143, 1, TIME_UP, `${KILL}\n${TIME_UP}`, 'out-of-memory'],
  [140, 0.9, '', KILL, 'out-of-memory'],
])(
  "a scheduler's notice outranks exit %d, at %d of the time, with %s %s",
  async (exitCode, share, message, output, cause) => {
    const { run, size } = await engineWith([]);
    await size(id, { resources: { time: 60 * MINUTE } });
    await run.submit({ id });
    const outcome = { exitCode, message, output, usage: { realtime: share * 60 * MINUTE } };
    expect(await run.end({ id, outcome, failure })).toMatchObject({ cause });
  },
);
