import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHost, GB } from 'allot';
import { createWorker } from 'allot/bullmq';
import tower from 'allot/plugins/tower';
import { DelayedError, FlowProducer, Queue, QueueEvents, UnrecoverableError } from 'bullmq';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { nodes, plugin } from '../support/hosts.ts';
import { serving } from '../serve/client.ts';
import { startRedis } from './redis.ts';

const redis = await startRedis();
afterAll(redis.stop);
const { connection } = redis;
const until = (check) => expect.poll(check, { timeout: 30_000, interval: 10 }).toBeTruthy();
async function untilStopped(_, { signal }) {
  if (!signal.aborted) await once(signal, 'abort');
  return { exitCode: 143 };
}

let tests = 0;

/** A queue called `main`, under a prefix of its own, and a way to start workers. */
function queues() {
  const shared = { connection, prefix: `test${tests++}` };
  const closing = (closable) => (onTestFinished(() => closable.close(true)), closable);
  const queue = closing(new Queue('main', shared));
  const [records, errors] = [[], []];
  const work = async (execute, { name = 'main', options, ...hostOptions } = {}) => {
    const host = await createHost(hostOptions);
    host.hooks.onTrace.tap('test', (record) => records.push(record));
    const worker = createWorker(name, execute, { ...shared, host, concurrency: 4, ...options });
    return closing(worker.on('error', ({ message }) => errors.push(message)));
  };
  const ended = async (added) => {
    const { id } = await added;
    await until(async () => (await queue.getJob(id)).finishedOn);
    return { ...(await queue.getJob(id)).toJSON(), state: await queue.getJobState(id) };
  };
  return { queue, shared, closing, work, ended, records, errors };
}

test('a job that ran out with less than it declares falls back, though it said nothing failed', async () => {
  const { queue, work, ended } = queues();
  const small = plugin('small', { beforeSubmit: () => ({ resources: { memory: GB } }) });
  const execute = ({ resources: { memory } }) => ({
    output: memory > GB ? '' : 'java.lang.OutOfMemoryError: Java heap space',
    result: memory / GB,
  });
  await work(execute, {
    plugins: [small],
    options: { task: () => ({ resources: { memory: '8 GB' } }) },
  });
  const job = await ended(queue.add('a', {}));
  expect(job).toMatchObject({ state: 'completed', returnvalue: 8 });
});

test('the same outcomes give the same attempts through run, prepare and report, serve and BullMQ', async () => {
  const cluster = nodes(1, 6, '20 GB');
  const scripts = [
    [{}],
    [{ exitCode: 137 }, { signal: 'SIGKILL' }, { exitCode: 137 }, { usage: { peakRss: GB } }],
    [
      { exitCode: 1, message: 'No space left on device' },
      { cause: 'node-failure' },
      { exitCode: 140 },
    ],
    [{ cause: 'preempted' }, { exitCode: 139 }, {}],
  ];
  const tasks = [
    {},
    { labels: ['process_low'] },
    { resources: { memory: '6 GB' } },
    { resources: { cpus: 7 } },
  ]
    .flatMap((task) => scripts.map((data) => ({ ...task, data })))
    .map((task, index) => ({ name: 'task', id: `task${index}`, queue: 'main', ...task }));
  const execute = ({ task, number }) => task.data[number - 1];
  const comparable = (records) =>
    records.map(({ id, submit, start, complete, duration, realtime, ...record }) => record);
  const byHand = async (call) => {
    for (const task of tasks) {
      for (let verdict = { action: 'retry' }; verdict.action === 'retry';) {
        const prepared = await call.prepare(task, verdict.failures).catch(() => {});
        if (!prepared) break;
        const { attempt } = await call.acquire(prepared);
        verdict = await call.report(attempt, execute(attempt));
      }
    }
  };
  const inHost = async (drive) => {
    const [host, records] = [await createHost({ plugins: [tower()], cluster }), []];
    host.hooks.onTrace.tap('test', (record) => records.push(record));
    await drive(host);
    return comparable(records);
  };

  const expected = await inHost(async (host) => {
    for (const task of tasks) await host.run(task, execute);
  });
  expect(expected).toHaveLength(3 * (1 + 4 + 3 + 3) + 4);
  expect(await inHost(byHand)).toEqual(expected);

  const server = serving({ plugins: ['tower'], cluster });
  await byHand({
    prepare: (task, failures) => server.call('prepare', { task, failures }),
    acquire: (attempt) => server.call('acquire', { attempt }),
    report: (attempt, outcome) => server.call('report', { attempt, outcome }),
  });
  expect(comparable((await server.end()).records)).toEqual(expected);

  const { queue, work, ended, records } = queues();
  await work(execute, { plugins: [tower()], cluster });
  for (const task of tasks) await ended(queue.add('job', task));
  expect(comparable(records)).toEqual(expected);
});

test('the verdict decides on retries and their delay, whatever the job was added with', async () => {
  const { queue, work, ended, records } = queues();
  const onFailure = ({ attempt: { task, number } }) =>
    number <= task.data ? { action: 'retry', delay: 150 } : { action: 'ignore', reason: 'enough' };
  await work(() => Promise.reject(new Error('boom')), { plugins: [plugin('p', { onFailure })] });

  expect(await ended(queue.add('a', { data: 2 }, { attempts: 1, backoff: 1e6 }))).toMatchObject({
    state: 'failed',
    attemptsMade: 3,
    failedReason: 'attempt 3 failed (error, exit 1): enough\nboom',
    data: { allot: { failures: { length: 3 } } },
  });
  expect(records[1].submit - records[0].complete).toBeGreaterThanOrEqual(150);
  expect(await ended(queue.add('b', { data: 0 }, { attempts: 9 }))).toMatchObject({
    attemptsMade: 1,
  });
});

test('jobs keep their own data and return value, and no variable is written to Redis', async () => {
  const { queue, work, ended, records } = queues();
  const task = ({ data }) => ({ inputSize: data.bytes, queue: data.queue, env: { A: 'hidden' } });
  const beforeSubmit = () => ({ env: { B: 'hidden' } });
  await work((_, { job }) => ({ result: job.data.url }), {
    plugins: [plugin('p', { beforeSubmit })],
    options: { task },
  });
  const job = await ended(queue.add('resize', { url: 'a.png', bytes: 5 }));
  expect(job).toMatchObject({ state: 'completed', returnvalue: 'a.png', data: { url: 'a.png' } });
  expect(JSON.stringify(job)).not.toContain('hidden');
  expect(records).toMatchObject([
    { process: 'resize', taskId: 'main:1', inputSize: 5, queue: 'main' },
  ]);
});

test.each([
  ['fits no worker', { resources: { memory: '9 GB' } }, /can never fit.*most: 8 GB/],
  ['is no task', { resourses: {} }, /task.resourses: unknown key. Did you mean "resources"/],
  ['has no object for data', 'text', /data must be an object/],
  ['names no possible queue', { queue: 'a:b' }, /cannot contain :/],
  ['returns no outcome', { data: { url: 'x' } }, /outcome.url: unknown key.*as its result/],
  ['returns text', { data: 'x' }, /outcome: must be a map.*as its result/],
])('a job that %s fails at once, and says why', async (_, data, why) => {
  const { queue, work, ended } = queues();
  await work(({ task }) => task.data, { cluster: nodes(1, 1, '1 GB'), fleet: nodes(1, 1, '8 GB') });
  expect(await ended(queue.add('job', data, { attempts: 9 }))).toMatchObject({
    state: 'failed',
    attemptsStarted: 1,
    failedReason: expect.stringMatching(why),
  });
});

test.each([1, 4])(
  'a large worker gets its job, though a small one with %d slots is nearer to Redis',
  async (concurrency) => {
    const slow = createServer((client) => {
      const server = connect(redis.port, '127.0.0.1');
      for (const [from, to] of [
        [client, server],
        [server, client],
      ])
        from
          .on('data', (data) => setTimeout(() => to.write(data), 5))
          .on('error', () => {})
          .on('close', () => to.destroy());
    }).listen(0, '127.0.0.1');
    await once(slow, 'listening');
    onTestFinished(() => void slow.close());

    const { queue, work, ended, records } = queues();
    const fleet = nodes(1, 8);
    await work(() => {}, { cluster: nodes(1, 1), fleet, options: { concurrency } });
    const job = await queue.add('big', { resources: { cpus: 8 } });
    await until(async () => (await queue.getJob(job.id)).attemptsStarted > 2);
    await work(() => {}, {
      cluster: fleet,
      options: { connection: { ...connection, port: slow.address().port } },
    });
    expect(await ended(job)).toMatchObject({ state: 'completed', attemptsMade: 1 });
    expect(records).toMatchObject([{ attempt: 1, status: 'COMPLETED' }]);
  },
);

test('an attempt moves to its queue, and the job that was added ends as it does there', async () => {
  const { queue, shared, closing, work, ended, records } = queues();
  const beforeSubmit = ({ number }) => (number === 2 ? { queue: 'other' } : undefined);
  const plugins = [tower(), plugin('route', { beforeSubmit })];
  const ran = [];
  const execute = ({ number, task }, { job }) => {
    ran.push(`${job.name} ${number} ${job.queueName}`);
    return number >= task.data ? { result: number } : { exitCode: 1 };
  };
  await work(execute, { plugins });
  await work(execute, { plugins, name: 'other' });
  const events = closing(new QueueEvents('main', shared));

  const job = await queue.add('a', { data: 2 }, { removeOnComplete: true });
  expect(await job.waitUntilFinished(events)).toBe(2);
  expect(await ended(queue.add('b', { data: 9 }))).toMatchObject({
    state: 'failed',
    failedReason: 'attempt 3 failed (error, exit 1): no retry is left of 2',
  });
  const flow = await closing(new FlowProducer(shared)).add({
    name: 'parent',
    queueName: 'main',
    data: { data: 1 },
    children: [{ name: 'c', queueName: 'main', data: { data: 2 } }],
  });
  await ended(flow.job);

  expect(ran.join()).toBe(
    'a 1 main,a 2 other,b 1 main,b 2 other,b 3 main,c 1 main,c 2 other,parent 1 main',
  );
  expect(records.slice(2, 5).map(({ taskId }) => taskId)).toEqual(Array(3).fill('main:2'));
});

test('workers that disagree about the queue do not pass a job round', async () => {
  const { queue, work, ended } = queues();
  const to = (name) => [plugin('route', { beforeSubmit: () => ({ queue: name }) })];
  await work(() => ({ result: 'main' }), { plugins: to('other') });
  await work(() => ({ result: 'other' }), { plugins: to('main'), name: 'other' });
  expect(await ended(queue.add('a', {}))).toMatchObject({ returnvalue: 'other' });
});

test('a preempted job goes back to the queue and spends no attempt', async () => {
  const { queue, work, ended, records } = queues();
  let starts = 0;
  await work((...given) => (starts++ === 0 ? untilStopped(...given) : {}), {
    cluster: nodes(1, 1),
  });
  const low = await queue.add('low', { preemptible: true });
  await until(() => starts);
  await queue.add('high', { priority: 1 });
  expect(await ended(low)).toMatchObject({ state: 'completed', attemptsMade: 1 });
  expect(records).toMatchObject([
    { process: 'low', status: 'ABORTED', cause: 'preempted' },
    { process: 'high' },
    { process: 'low', attempt: 1, status: 'COMPLETED' },
  ]);
});

test("a job that a plugin stops has failed, with that plugin's cause", async () => {
  const { queue, work, ended, records } = queues();
  const onRunning = ({ stop }) => stop({ cause: 'timeout', message: 'it hangs' });
  await work(untilStopped, { plugins: [{ name: 'watchdog', onRunning }] });
  expect(await ended(queue.add('a', {}))).toMatchObject({
    state: 'failed',
    failedReason: 'attempt 1 failed (timeout)\nit hangs',
  });
  expect(records).toMatchObject([{ status: 'FAILED', cause: 'timeout' }]);
});

test('a closing worker hands back the jobs that wait, and cancelJob stops the one that runs', async () => {
  const { queue, work, ended, records } = queues();
  const worker = await work(untilStopped, { plugins: [tower()], cluster: nodes(1, 1) });
  const [running, waiting] = [await queue.add('a', {}), await queue.add('b', {})];
  await until(async () => (await queue.getJob(running.id)).data.allot && waiting.isActive());
  const closed = worker.close();
  await until(async () => !(await waiting.isActive()));
  worker.cancelJob(running.id);
  await closed;
  expect(await ended(running)).toMatchObject({
    state: 'failed',
    failedReason: 'the job was cancelled.',
  });
  expect(await queue.getJob(waiting.id)).toMatchObject({ attemptsMade: 0 });
  expect(records).toMatchObject([{ status: 'ABORTED', cause: 'cancelled' }]);
});

test.each([
  ['the same worker', 2],
  ['another', 1],
])('an attempt whose lock is lost stops, and leaves the job to %s', async (_, concurrency) => {
  const { queue, work, ended, records } = queues();
  const client = await queue.getBackend().client;
  const options = { lockDuration: 2000, stalledInterval: 100, concurrency };
  const execute = async (attempt, lease) => {
    if (attempt.number > 1) return {};
    if (concurrency === 1) await work(execute, { plugins: [tower()], options });
    await client.del(`${queue.toKey(lease.job.id)}:lock`);
    return untilStopped(attempt, lease);
  };
  await work(execute, { plugins: [tower()], options });
  const job = await ended(queue.add('a', {}));
  expect(job).toMatchObject({
    state: 'completed',
    data: { allot: { failures: [{ cause: 'node-failure' }] } },
  });
  await until(() => records.some(({ status }) => status === 'ABORTED'));
  await sleep(50);
  expect((await queue.getJob(job.id)).data).toEqual(job.data);
});

test("BullMQ's own errors keep their meaning", async () => {
  const { queue, work, ended, records } = queues();
  const execute = async (_, { job }) => {
    if (job.attemptsStarted > 1) throw new UnrecoverableError('hopeless');
    await job.moveToDelayed(Date.now(), job.token);
    throw new DelayedError();
  };
  await work(execute, { plugins: [tower()] });
  expect(await ended(queue.add('a', {}))).toMatchObject({ state: 'failed', attemptsMade: 1 });
  expect(records).toMatchObject([{ status: 'ABORTED' }, { attempt: 1, message: 'hopeless' }]);
});

test.each([
  ["a worker's limiter", { limiter: { max: 8, duration: 600_000 } }],
  ["the queue's rate limit", {}],
])('a job that is handed back again and again uses up none of %s', async (_, options) => {
  const { queue, work, ended } = queues();
  if (!options.limiter) await queue.setGlobalRateLimit(8, 600_000);
  const worker = await work(() => {}, { cluster: nodes(1, 1), fleet: nodes(1, 8), options });
  expect(worker.getRateLimitDelay(600_000)).toBe(1000);
  const big = await queue.add('big', { resources: { cpus: 8 } });
  await until(async () => (await queue.getJob(big.id)).attemptsStarted > 8);
  for (let small = 0; small < 7; small++) await ended(queue.add('small', {}));
  // The limit itself still holds.
  await queue.addBulk(Array(3).fill({ name: 'small', data: {} }));
  await until(async () => (await queue.getRateLimitTtl(8)) > 0);
  await sleep(300);
  expect(await queue.getCompletedCount()).toBeLessThanOrEqual(8);
});

describe('shared meters', () => {
  /** Workers on two queues. `most` is the highest sum of the running tasks' `data`. */
  async function sharing(meters, hostOptions = {}) {
    const made = queues();
    const load = { now: 0, most: 0 };
    const execute = async ({ task }) => {
      load.most = Math.max(load.most, (load.now += task.data));
      await sleep(60);
      load.now -= task.data;
    };
    for (const name of ['main', 'main', 'other'])
      await made.work(execute, {
        name,
        cluster: { meters },
        options: { sharedMeters: meters },
        ...hostOptions,
      });
    return { ...made, load, other: made.closing(new Queue('other', made.shared)) };
  }
  const pool = { type: 'pool', id: 'a:b' };

  test.each([
    ['an amount', { capacity: 3 }, { consumes: [{ ...pool, amount: 1 }] }],
    ['a level', { capacity: 100 }, { consumes: [{ ...pool, level: 30 }] }],
    ['a resource', { capacity: '6 GB', resource: 'memory' }, { resources: { memory: '2 GB' } }],
  ])('hold %s across queues', async (_, meter, task) => {
    const { queue, other, load, records, errors } = await sharing([{ ...pool, ...meter }]);
    for (const one of [queue, other])
      await one.addBulk(Array(6).fill({ name: 'job', data: { ...task, data: 1 } }));
    await until(() => records.length === 12);
    expect([load.most, errors]).toEqual([3, []]);
    expect(records.filter(({ status, attempt }) => status !== 'COMPLETED' || attempt > 1)).toEqual(
      [],
    );
  });

  test('keep room for a large share, though small ones never stop coming', async () => {
    const { queue, load, records } = await sharing([{ ...pool, capacity: 3 }]);
    const add = (name, amount) =>
      queue.add(name, { consumes: [{ ...pool, amount }], data: amount });
    const isDone = () => records.some(({ process }) => process === 'large');
    await add('small', 1);
    await until(() => load.now > 0);
    await add('large', 3);
    for (let added = 0; added < 500 && !isDone(); added++)
      await Promise.all([add('small', 1), sleep(25)]);
    expect([isDone(), load.most]).toEqual([true, 3]);
  });

  test('that are not valid, or too small for a job, say so', async () => {
    const { queue, work, ended } = queues();
    const workWith = (capacity) =>
      work(() => {}, { options: { sharedMeters: [{ ...pool, capacity, resource: 'cpus' }] } });
    await expect(workWith(0)).rejects.toThrow(
      /options.sharedMeters\[0\].capacity: must be above 0/,
    );
    await workWith(2);
    const { failedReason } = await ended(queue.add('job', { resources: { cpus: 3 } }));
    expect(failedReason).toMatch(/more of one of the sharedMeters/);
  });
});

test('what a worker stores on a job holds no secret of its attempt', async () => {
  const { queue, work, ended } = queues();
  const beforeSubmit = () => ({
    env: { MY_TOKEN: 'hush-env' },
    annotations: { apiKey: 'hush-annotation' },
    executorOptions: { cloud: { password: 'hush-option' } },
    reason: 'hush-env hush-option',
  });
  let running;
  await work(
    async (_, { job }) => {
      running = JSON.stringify(await queue.getJob(job.id));
      throw new Error('hush-env hush-annotation hush-option');
    },
    { plugins: [plugin('giver', { beforeSubmit })] },
  );
  for (const stored of [JSON.stringify(await ended(queue.add('a', {}))), running]) {
    expect(stored).toContain('[secure]');
    expect(stored).not.toContain('hush');
  }
});

describe('a worker whose host changes', () => {
  async function workerWith(plugins, execute) {
    const { shared, closing, ...rest } = queues();
    const host = await createHost({ plugins, cluster: nodes(1, 4, '64 GB') });
    const worker = closing(createWorker('main', execute, { ...shared, host, concurrency: 4 }));
    return { ...rest, host, worker };
  }

  test('sizes its waiting jobs by a new policy, and moves one that now belongs elsewhere', async () => {
    const gate = new AbortController();
    const execute = async ({ task, resources }) => {
      if (task.name === 'first') await once(gate.signal, 'abort');
      return { result: resources.cpus };
    };
    const sizing = (cpus, elsewhere) =>
      plugin('size', {
        beforeSubmit: ({ task }) => ({
          resources: { cpus },
          queue: task.name === elsewhere ? 'other' : 'main',
        }),
      });
    const { host, queue, work, ended } = await workerWith([sizing(3)], execute);
    await work(() => ({ result: 'elsewhere' }), { name: 'other', plugins: [sizing(1, 'moved')] });
    const first = await queue.add('first', {});
    await until(() => host.snapshot().running.length === 1);
    const [second, moved] = [await queue.add('second', {}), await queue.add('moved', {})];
    await until(() => host.snapshot().waiting.length === 2);

    await host.setPlugins([sizing(1, 'moved')]);
    expect((await ended(second)).returnvalue).toBe(1);
    expect((await ended(moved)).returnvalue).toBe('elsewhere');
    gate.abort();
    expect((await ended(first)).returnvalue).toBe(3);
  });

  test('hands a job back when the wait of close is over, and another goes on with its size', async () => {
    const execute = (attempt, lease) =>
      attempt.number === 1 ? { exitCode: 137 } : untilStopped(attempt, lease);
    const { host, worker, queue, work, ended } = await workerWith([tower()], execute);
    const job = await queue.add('grows', {});
    await until(() => host.snapshot().running[0]?.attempt === 2);
    await Promise.all([worker.close(), host.close({ wait: 10 })]);
    await work(({ resources }) => ({ result: resources.memory }), { plugins: [tower()] });
    expect((await ended(job)).returnvalue).toBe(8 * GB);
  });
});
