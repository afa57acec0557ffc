// A small and a large worker in processes of their own, against a real Redis.
import { execFile, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { GB, MB } from 'allot';
import { Queue } from 'bullmq';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { folderWith, holding, ROOT } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';
import { startRedis } from './redis.ts';

const SIZES = { small: { cpus: 2, memory: 192 * MB }, large: { cpus: 8, memory: GB } };
const machines = Object.fromEntries(
  Object.entries(SIZES).map(([name, { cpus, memory }]) => {
    const [{ count, ...node }] = nodes(1, cpus, memory).resources;
    return [name, { ...node, names: name }];
  }),
);

const redis = await startRedis();
afterAll(redis.stop);
const until = (check) => expect.poll(check, { timeout: 120_000, interval: 50 }).toBeTruthy();

function fleet(name, meters?) {
  const { dir, read } = folderWith({ log: '' });
  const queue = new Queue(name, {
    connection: { ...redis.connection, maxRetriesPerRequest: null },
    streams: { events: { maxLen: 1e6 } },
  }).on('error', () => {});
  onTestFinished(() => queue.close());

  const start = async (worker) => {
    const setting = { name: worker, machines, port: redis.port, queue: name, dir, meters };
    const child = fork(join(import.meta.dirname, 'bullmq-worker.js'), [JSON.stringify(setting)], {
      execArgv: [],
    });
    const exited = once(child, 'exit');
    const kill = async () => {
      child.kill('SIGKILL');
      await exited;
    };
    onTestFinished(kill);
    await once(child, 'message');
    return { kill };
  };
  const log = () =>
    read('log')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const records = () =>
    log().flatMap(({ record, worker }) => (record ? { ...record, worker } : []));
  const ended = () => queue.getJobCountByTypes('completed', 'failed');
  /** Each time that Redis saw a job end, as `id event`. */
  const endings = async () => {
    const client = await queue.getBackend().client;
    return (await client.xrange(queue.toKey('events'), '-', '+'))
      .filter(([, [, event]]) => event === 'completed' || event === 'failed')
      .map(([, [, event, , id]]) => `${id} ${event}`)
      .sort();
  };
  return { queue, start, log, records, ended, endings };
}

/** Jobs of which some need a retry, or the large worker, or fail for good, or can never fit. */
function mixedJobs(count, longest) {
  const random = createRandom(7);
  const pick = (...choices) => random.pick(choices);
  return Array.from({ length: count }, (_, index) => {
    const kind = pick('fails', 'huge', ...Array(18).fill('works'));
    const resources = { cpus: kind === 'huge' ? 9 : pick(1, 1, 1, 2, 4) };
    const needs = pick(1, 1, 1, 200, 400) * MB;
    const data = { needs, times: [random.between(0, longest)], exitCode: kind === 'fails' ? 1 : 0 };
    return {
      name: kind,
      data: { resources, data },
      opts: { jobId: `job${index}`, attempts: pick(1, 9) },
    };
  });
}

const expectedEndings = (jobs) =>
  jobs.map(({ name, opts }) => `${opts.jobId} ${name === 'works' ? 'completed' : 'failed'}`).sort();

test('a command that runs out of memory on the small worker succeeds on the large one with more', async () => {
  const { queue, start, records, ended } = fleet('memory');
  await start('small');
  const { id } = await queue.add('hog', { command: holding(150, 1000) });
  await until(async () => (await queue.getJob(id)).attemptsStarted > 3);
  await start('large');
  await until(ended);

  expect(records()).toMatchObject([
    { worker: 'small', attempt: 1, memory: 128 * MB, cause: 'out-of-memory' },
    { worker: 'large', attempt: 2, memory: 256 * MB, status: 'COMPLETED' },
  ]);
  const { attemptsMade, returnvalue } = await queue.getJob(id);
  expect(attemptsMade).toBe(2);
  expect(returnvalue.usage.peakRss).toBeGreaterThan(150 * MB);
});

test('over 1,000 mixed jobs, neither worker is overbooked and every job ends once', async () => {
  const { queue, start, log, records, ended, endings } = fleet('mixed');
  await Promise.all([start('small'), start('large')]);
  const jobs = mixedJobs(1000, 4);
  await queue.addBulk(jobs);
  await until(async () => (await ended()) === jobs.length);

  expect(await endings()).toEqual(expectedEndings(jobs));
  const attempts = records().map(({ taskId, attempt }) => `${taskId} ${attempt}`);
  expect(new Set(attempts).size).toBe(attempts.length);
  expect(log().filter(({ error }) => error)).toEqual([]);
  for (const [name, size] of Object.entries(SIZES)) {
    const peakOf = (field) => {
      let used = 0;
      const own = log().filter(({ worker }) => worker === name);
      return Math.max(
        ...own.map(
          ({ started, ended }) => (used += (started?.[field] ?? 0) - (ended?.[field] ?? 0)),
        ),
      );
    };
    expect(peakOf('cpus')).toBe(size.cpus);
    expect(peakOf('memory')).toBeLessThanOrEqual(size.memory);
  }
});

test('a worker killed with SIGKILL is a node failure for the jobs that ran, and none for those that waited', async () => {
  const { queue, start, log, records, ended, endings } = fleet('killed');
  // The second death would be one stall too many for a plain worker.
  const data = { resources: { cpus: 8 }, data: { times: [60_000, 60_000, 1] } };
  await queue.add('long', data, { jobId: 'long' });
  for (const starts of [1, 2]) {
    const worker = await start('large');
    await until(
      () => log().filter(({ started, id }) => started && id === 'long').length === starts,
    );
    await queue.add('short', { data: { times: [1] } }, { jobId: `short${starts}` });
    await until(async () => (await queue.getJobState(`short${starts}`)) === 'active');
    await worker.kill();
  }
  await start('large');
  await until(async () => (await ended()) === 3);

  expect(await endings()).toEqual(['long completed', 'short1 completed', 'short2 completed']);
  const of = (name) => records().filter(({ process }) => process === name);
  expect(of('long')).toMatchObject([
    { attempt: 1, cause: 'node-failure', memory: 128 * MB, errorAction: 'RETRY' },
    { attempt: 2, cause: 'node-failure', memory: 256 * MB },
    { attempt: 3, status: 'COMPLETED' },
  ]);
  expect(of('short')).toMatchObject([{ attempt: 1 }, { attempt: 1 }]);
});

test('three workers and a licence for 2 never run more than 2, and the seats come back after a SIGKILL', async () => {
  const licence = { type: 'license', id: 'matlab' };
  const { queue, start, log, ended } = fleet('licence', [{ ...licence, capacity: 2 }]);
  const add = (count, ...times) => {
    const data = { consumes: [{ ...licence, amount: 1 }], data: { times } };
    return queue.addBulk(Array.from({ length: count }, () => ({ name: 'job', data })));
  };
  const mostAtOnce = (entries) => {
    let running = 0;
    return Math.max(
      ...entries.map(({ started, ended }) => (running += started ? 1 : ended ? -1 : 0)),
    );
  };

  const doomed = await start('large');
  await add(2, 600_000, 200);
  await until(() => log().filter(({ started }) => started).length === 2);
  await Promise.all([start('large'), start('large')]);
  const [waiter] = await add(30, 100);
  await queue.add('unlicensed', { data: { times: [1] } });
  await until(async () => (await queue.getJob(waiter.id)).attemptsStarted > 8 && (await ended()));
  expect(log().filter(({ started }) => started)).toHaveLength(3);

  await doomed.kill();
  const before = log().length;
  await start('large');
  await until(async () => (await ended()) === 33);
  const after = log().slice(before);
  expect([mostAtOnce(after), await queue.getFailedCount()]).toEqual([2, 0]);
  expect(new Set(after.flatMap(({ pid }) => pid ?? [])).size).toBeGreaterThan(1);
  // BullMQ may try to renew the lock of a job that has just been handed back.
  expect(log().filter(({ error }) => error && !/renew lock/.test(error))).toEqual([]);
});

test('no job is lost when Redis is killed, and stays away briefly or for longer than a lock lasts', async () => {
  const { queue, start, ended, endings } = fleet('restart');
  await Promise.all([start('small'), start('large')]);
  const jobs = mixedJobs(200, 20);
  for (const [absence, batch] of [
    [200, jobs.slice(0, 100)],
    [3500, jobs.slice(100)],
  ]) {
    const before = await ended();
    await queue.addBulk(batch);
    await until(async () => (await ended()) > before + 10);
    expect(await queue.getActiveCount()).toBeGreaterThan(0);
    await redis.kill();
    await sleep(absence);
    await redis.start();
  }
  await until(async () => (await ended()) === jobs.length);
  expect(await endings()).toEqual(expectedEndings(jobs));
});

test('the example runs its job on two workers, which then close', async () => {
  const env = { ...process.env, REDIS_URL: `redis://127.0.0.1:${redis.port}` };
  const options = { cwd: join(ROOT, 'examples/bullmq'), env: { ...env, TMPDIR: folderWith().dir } };
  const workers = ['small', 'large'].map((name) =>
    spawn(process.execPath, ['worker.mjs', name], options),
  );
  onTestFinished(() => workers.forEach((worker) => worker.kill('SIGKILL')));
  const outputs = Promise.all(workers.map(({ stdout }) => text(stdout)));
  const exits = Promise.all(workers.map((worker) => once(worker, 'exit')));

  const { stdout } = await promisify(execFile)(process.execPath, ['submit.mjs'], options);
  expect(stdout).toMatch(/^heavy used \d+(\.\d+)? MB\n$/);
  for (const worker of workers) worker.kill();
  expect(await exits).toEqual([
    [0, null],
    [0, null],
  ]);
  expect((await outputs).join('')).toBe(
    'heavy with 1 cpu, 128 MB: out-of-memory\nheavy with 1 cpu, 256 MB: done\n',
  );
});
