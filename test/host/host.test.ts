import { createCluster, createHost, GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { attemptsOf, HOUR, nodes, plugin, testHost } from '../support/hosts.ts';

const always = (action, more = {}) => plugin(action, { onFailure: () => ({ action, ...more }) });
const sizing = (name, patch, enforce?) => plugin(name, { beforeSubmit: () => patch }, enforce);

describe('run', () => {
  test('gives a record in raw units, which is plain JSON', async () => {
    const { host, clock } = await testHost({
      cluster: nodes(1, 4, '8 GB', { type: 'gpu', attributes: { model: 'a100' } }),
    });
    const task = {
      name: 'align',
      tag: 's1',
      id: 't',
      labels: ['big'],
      inputSize: '1 GB',
      resources: { cpus: 2, memory: '4Gi', accelerator: { count: 1, type: 'a100' } },
    };
    const result = await host.run(
      task,
      async () => (await clock.sleep(2000), { usage: { peakRss: GB, cpuTime: 3000 } }),
    );
    expect(result).toStrictEqual({
      status: 'completed',
      action: 'done',
      failures: [],
      attempts: [
        {
          id: expect.any(String),
          taskId: 't',
          process: 'align',
          tag: 's1',
          name: 'align (s1)',
          labels: ['big'],
          attempt: 1,
          status: 'COMPLETED',
          exit: 0,
          submit: 0,
          start: 0,
          complete: 2000,
          duration: 2000,
          realtime: 2000,
          pcpu: 150,
          cpus: 2,
          memory: 4 * GB,
          accelerator: 1,
          acceleratorType: 'a100',
          inputSize: GB,
          declared: { cpus: 2, memory: 4 * GB, accelerator: { count: 1, type: 'a100' } },
          reasons: [],
          nodes: ['node0'],
          acceleratorIds: ['0'],
          peakRss: GB,
          cpuTime: 3000,
        },
      ],
    });
  });

  test.each([
    [[], 'failed', 'finish'],
    [[always('ignore')], 'ignored', 'ignore'],
    [[always('ignore'), always('terminate')], 'failed', 'terminate'],
  ])('a failure ends as the last plugin decides: %#', async (plugins, status, action) => {
    expect(await attemptsOf({ plugins }, {}, { exitCode: 1 })).toMatchObject({
      status,
      action,
      attempts: [{ status: 'FAILED', errorAction: action.toUpperCase() }],
    });
  });

  test('a retry waits for its delay, and is another attempt of the same task', async () => {
    const { attempts } = await attemptsOf(
      { plugins: [always('retry', { delay: '1h' })] },
      {},
      { exitCode: 1 },
      {},
    );
    expect(attempts.map(({ attempt, start }) => [attempt, start])).toEqual([
      [1, 0],
      [2, HOUR],
    ]);
    expect([
      new Set(attempts.map(({ id }) => id)).size,
      new Set(attempts.map(({ taskId }) => taskId)).size,
    ]).toEqual([2, 1]);
  });

  test('a callback that throws, or returns nonsense, has failed and holds nothing', async () => {
    const { host, inUse } = await testHost({ cluster: nodes(1, 1) });
    const thrown = await host.run({ name: 'a' }, () =>
      Promise.reject(new Error('CUDA out of memory.')),
    );
    expect(thrown.attempts[0]).toMatchObject({
      cause: 'out-of-gpu-memory',
      message: 'CUDA out of memory.',
    });
    const nonsense = await host.run({ name: 'b' }, () => ({ exitcode: 1 }));
    expect(nonsense.attempts[0].message).toBe(
      'outcome.exitcode: unknown key. Did you mean "exitCode"?',
    );
    expect(inUse()).toEqual([]);
  });

  test('a signal cancels a task that runs, waits or is delayed', async () => {
    const { host, clock, lasting, inUse } = await testHost({
      cluster: nodes(1, 1),
      plugins: [always('retry', { delay: HOUR })],
    });
    const controller = new AbortController();
    const run = (execute) => host.run({ name: 'a' }, execute, { signal: controller.signal });
    clock.after(10, () => controller.abort());
    const results = await Promise.all([
      run(() => ({ exitCode: 1 })),
      run(lasting(HOUR)),
      run(lasting(HOUR)),
    ]);
    expect(
      results.map(({ status, attempts }) => [
        status,
        ...attempts.map((record) => `${record.status} ${record.cause}`),
      ]),
    ).toEqual([
      ['cancelled', 'FAILED error'],
      ['cancelled', 'ABORTED cancelled'],
      ['cancelled', 'ABORTED cancelled'],
    ]);
    expect([clock.now(), inUse()]).toEqual([10, []]);
  });

  test('a task that had to wait is sized again, knowing of the results so far', async () => {
    let memory = '8 GB';
    const learner = plugin('learner', {
      beforeSubmit: () => ({ resources: { memory } }),
      onTrace: () => (memory = '2 GB'),
    });
    const { host, lasting, records } = await testHost({
      cluster: nodes(1, 8, '8 GB'),
      plugins: [learner],
    });
    await Promise.all([1, 2, 3].map((tag) => host.run({ name: 'a', tag }, lasting(10))));
    expect(records.map((record) => [record.tag, record.memory / GB, record.start])).toEqual([
      ['1', 8, 0],
      ['2', 2, 10],
      ['3', 2, 10],
    ]);
  });

  test('a task that is not valid is refused with its place', async () => {
    await expect(attemptsOf({}, { resources: { memory: 4 } })).rejects.toThrow(
      'task.resources.memory: 4 would be 4 bytes.',
    );
    await expect(
      attemptsOf({}, { shape: { type: 'node', with: [{ typ: 'core' }] } }),
    ).rejects.toThrow('task.shape[0].with[0].typ: unknown key.');
  });
});

test.each([
  [{ exitCode: 0, signal: null }, undefined],
  [{ exitCode: 0, cause: 'out-of-memory' }, 'out-of-memory'],
  [{ exitCode: 137, cause: 'preempted' }, 'preempted'],
  [{ exitCode: 137 }, 'out-of-memory'],
  [{ exitCode: null, signal: 'SIGKILL' }, 'out-of-memory'],
  [{ exitCode: 140 }, 'timeout'],
  [{ exitCode: 137, usage: { realtime: HOUR } }, 'timeout'],
  [{ exitCode: 0, usage: { realtime: HOUR } }, undefined],
  [{ exitCode: 1, message: 'java.lang.OutOfMemoryError: Java heap space' }, 'out-of-memory'],
  [{ exitCode: 1, message: 'write: No space left on device' }, 'out-of-disk'],
  [{ exitCode: 1, message: 'what():  std::bad_alloc' }, 'out-of-memory'],
  [{ exitCode: 1, message: 'Killed' }, 'error'],
  [{ signal: 'SIGTERM' }, 'error'],
])('the cause of %j is %s', async (outcome, cause) => {
  const { attempts } = await attemptsOf(
    { causes: { 'out-of-memory': 'bad_alloc' } },
    { resources: { time: '1h' } },
    outcome,
  );
  expect([attempts[0].cause, attempts[0].status]).toEqual([cause, cause ? 'FAILED' : 'COMPLETED']);
});

describe('patches', () => {
  test('merge in order, post plugins last, and each change has a reason', async () => {
    const link = (id, level) => ({ type: 'link', id, level });
    const { host } = await testHost({
      plugins: [
        sizing('cap', { resources: { memory: '3 GB' }, reason: 'site' }, 'post'),
        sizing('a', {
          resources: { cpus: 2, memory: '8 GB' },
          env: { A: 'secret' },
          consumes: [link('x', 20)],
        }),
        plugin('b', {
          beforeSubmit: async ({ resources }) => ({
            resources: { cpus: resources.cpus },
            queue: 'long',
            priority: 5,
          }),
        }),
      ],
    });
    const attempt = await host.prepare({
      name: 't',
      env: { B: 'b' },
      consumes: [link('x', 10), link('y', 10)],
    });
    expect(attempt).toMatchObject({
      resources: { cpus: 2, memory: 3 * GB },
      env: { A: 'secret', B: 'b' },
      consumes: [link('y', 10), link('x', 20)],
      queue: 'long',
      priority: 5,
    });
    expect(attempt.reasons.map(({ plugin: name, field }) => `${name} ${field}`)).toEqual([
      'a cpus',
      'a memory',
      'a consumes',
      'a env.A',
      'b priority',
      'b queue',
      'cap memory',
    ]);
    expect(attempt.reasons.at(-1)).toEqual({
      plugin: 'cap',
      field: 'memory',
      from: 8 * GB,
      to: 3 * GB,
      reason: 'site',
    });
    expect(JSON.stringify(attempt.reasons)).not.toContain('secret');
  });

  test('a rejection is final, and leaves one FAILED record', async () => {
    const { host, records } = await testHost({
      plugins: [sizing('quota', { reject: 'no budget' }), sizing('later', { priority: 1 })],
    });
    await expect(host.prepare({ name: 't' })).rejects.toMatchObject({
      code: 'rejected',
      message: 'plugin "quota" in beforeSubmit: rejected "t": no budget',
    });
    expect(records).toMatchObject([
      { status: 'FAILED', message: expect.stringContaining('no budget') },
    ]);
  });

  test('next() shows the retry after every plugin and fit, and writes nothing', async () => {
    const seen = [];
    const grow = plugin('grow', {
      beforeSubmit: ({ number }) => ({ resources: { memory: number * 6 * GB } }),
      onFailure: async ({ next }) => void seen.push(await next()),
    });
    const { attempts } = await attemptsOf(
      { cluster: nodes(1, 1, '8 GB'), plugins: [grow] },
      {},
      { exitCode: 137 },
    );
    expect(seen).toMatchObject([{ number: 2, resources: { memory: 8 * GB } }]);
    expect(attempts).toHaveLength(1);
  });
});

describe('driving the host from outside', () => {
  const roundTrip = (value) => JSON.parse(JSON.stringify(value));

  test('attempts and failures can travel as JSON, to another host', async () => {
    const options = { cluster: nodes(1, 2, '8 GB'), plugins: [always('retry')] };
    const { host, inUse, records } = await testHost(options);
    const attempt = await host.prepare({
      name: 't',
      resources: { memory: '1 GB' },
      data: { sample: [1] },
    });
    expect(roundTrip(attempt)).toStrictEqual(attempt);
    const lease = await host.acquire(roundTrip(attempt));
    expect(lease.env).toEqual({
      ALLOT_ATTEMPT: '1',
      ALLOT_CPUS: '1',
      ALLOT_GPUS: '0',
      ALLOT_MEMORY_MB: '1024',
      ALLOT_NODES: 'node0',
      CUDA_VISIBLE_DEVICES: '',
    });

    const { action, failures } = await host.report(roundTrip(attempt), { exitCode: 137 });
    expect([action, inUse(), records[0].nodes]).toEqual(['retry', [], ['node0']]);
    expect(roundTrip(failures)).toStrictEqual(failures);
    const second = await (await testHost(options)).host.prepare(attempt.task, roundTrip(failures));
    expect(second).toMatchObject({
      number: 2,
      taskId: attempt.taskId,
      failures: [{ cause: 'out-of-memory', resources: { memory: GB } }],
    });
    expect(second.id).not.toBe(attempt.id);
  });

  test('tryAcquire never waits, and release is idempotent and writes no record', async () => {
    const { host, records } = await testHost({ cluster: nodes(1, 1) });
    const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((name) => host.prepare({ name })));
    const lease = host.tryAcquire(a);
    expect(host.tryAcquire(b)).toBeUndefined();
    expect(() => host.tryAcquire(a)).toThrow('already has a lease');
    const waiting = host.acquire(b);
    lease.release();
    await waiting;
    lease.release();
    expect([host.tryAcquire(c), records]).toEqual([undefined, []]);
    await host.report(a, {});
    expect([host.tryAcquire(c), records[0].nodes]).toEqual([undefined, ['node0']]);
  });

  test('a worker that is smaller than the fleet says so, and does not wait for ever', async () => {
    const { host } = await testHost({ cluster: nodes(1, 2), fleet: nodes(1, 8) });
    const attempt = await host.prepare({ name: 't', resources: { cpus: 4 } });
    expect(host.tryAcquire(attempt)).toBeUndefined();
    await expect(host.acquire(attempt)).rejects.toMatchObject({ code: 'misfit' });
  });

  test('a wait ends when another host, or the user, frees the shared cluster', async () => {
    const cluster = createCluster(nodes(1, 1));
    const [one, two] = [await createHost({ cluster }), await createHost({ cluster })];
    cluster.drain('node0');
    const results = Promise.all(
      [one, two, one].map((host) => host.run({ name: 't' }, async () => {})),
    );
    cluster.undrain('node0');
    expect((await results).map(({ status }) => status)).toEqual([
      'completed',
      'completed',
      'completed',
    ]);
  });
});

test('listeners hear of the start, each state and the close, which cancels what waits', async () => {
  const heard = [];
  const listener = plugin('listener', {
    onStart: ({ name }) => heard.push(`start ${name}`),
    onProgress: ({ state, attempt, waitingFor = '' }) =>
      heard.push(`${attempt.task.name} ${state} ${waitingFor}`.trim()),
    onClose: async ({ status, attempts }) => heard.push([status, attempts]),
  });
  const { host, lasting } = await testHost({
    cluster: nodes(1, 1),
    plugins: [listener],
    name: 'demo',
  });
  host.hooks.onStart.tap('late', () => heard.push('late start'));
  const runs = ['a', 'b'].map((name) => host.run({ name }, lasting(5)));
  await host.close({ status: 'cancelled' });
  expect(heard).toEqual([
    'start demo',
    'late start',
    'a running',
    'b waiting 1 node with 1 core',
    'b ended',
    'a ended',
    ['cancelled', { COMPLETED: 1, FAILED: 0, ABORTED: 1 }],
  ]);
  expect((await Promise.all(runs)).map(({ status }) => status)).toEqual(['completed', 'cancelled']);
  await expect(host.run({ name: 'c' }, () => {})).rejects.toMatchObject({ code: 'closed' });
});
