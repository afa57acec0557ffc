import { expect, test, vi } from 'vitest';
import { nodes, plugin, testHost } from '../support/hosts.ts';

/** A host whose first plugin reserves something at each turn, and notes how that comes back. */
async function reserving(later = {}, { answer = (given) => given, ...options } = {}) {
  const log = [];
  const beforeAcquire = ({ task }) => {
    log.push(`reserve ${task.name}`);
    return answer({
      release: ({ started, record }) =>
        void log.push(`release ${task.name} ${started} ${record?.status}`),
    });
  };
  const plugins = [plugin('first', { beforeAcquire }), plugin('later', later)];
  return { log, ...(await testHost({ cluster: nodes(1, 1), plugins, ...options })) };
}

const once = (answer) => {
  const answers = [answer];
  return () => answers.pop();
};

test('a reservation comes back with the record, before the next task is asked about', async () => {
  const { host, log, lasting } = await reserving();
  await Promise.all(['a', 'b'].map((name) => host.run({ name }, lasting(5))));
  expect(log).toEqual([
    'reserve a',
    'release a true COMPLETED',
    'reserve b',
    'release b true COMPLETED',
  ]);
});

test.each([
  ['beforeAcquire', async () => ({ reject: 'no', action: 'ignore' }), 'ignored', 'rejected'],
  ['beforeAcquire', () => Promise.reject(new Error('broken')), 'failed', 'plugin-failed'],
  ['beforeAcquire', () => ({}), 'failed', 'plugin-failed'],
  ['beforeStart', () => ({ reject: 'no' }), 'failed', 'rejected'],
])('it comes back unused when a later %s refuses: %#', async (hook, tap, status, code) => {
  const { host, log, inUse } = await reserving({ [hook]: tap });
  const result = await host.run({ name: 'a' }, () => void log.push('ran'));
  expect(result).toMatchObject({ status, error: { code, plugin: 'later', hook } });
  expect([log, inUse()]).toEqual([['reserve a', 'release a false FAILED'], []]);
});

test('it comes back at a deferral, and has done so before the next turn', async () => {
  const answer = ({ release }) => ({
    release: (how) => new Promise((done) => setTimeout(done, 5)).then(() => release(how)),
  });
  const clock = { now: Date.now, after: (_, fn) => (queueMicrotask(fn), () => {}) };
  const { host, log } = await reserving({ beforeAcquire: once({ defer: 0 }) }, { answer, clock });
  await host.run({ name: 'a' }, () => {});
  await host.close();
  expect(log).toEqual([
    'reserve a',
    'release a false undefined',
    'reserve a',
    'release a true COMPLETED',
  ]);
});

test('an answer that comes after a cancel is given back before the close, and no later plugin is asked', async () => {
  const answer = (given) => new Promise((resolve) => setTimeout(resolve, 5, given));
  const { host, log } = await reserving(
    { beforeAcquire: () => void log.push('asked') },
    { answer },
  );
  const controller = new AbortController();
  const result = host.run({ name: 'a' }, () => {}, controller);
  controller.abort();
  expect((await result).status).toBe('cancelled');
  await host.close();
  expect(log).toEqual(['reserve a', 'release a false undefined']);
});

test('an answer that is too late, or not valid, is given back too', async () => {
  let answerNow;
  const answer = (given) => new Promise((resolve) => (answerNow = () => resolve(given)));
  const late = await reserving({}, { answer, hookTimeout: '1ms' });
  expect((await late.host.run({ name: 'a' }, () => {})).error.message).toContain('timed out');
  await answerNow();
  expect(late.log).toEqual(['reserve a', 'release a false undefined']);

  const wrong = await reserving({}, { answer: (given) => ({ ...given, seat: 1 }) });
  expect((await wrong.host.run({ name: 'a' }, () => {})).error.message).toContain('seat');
  expect(wrong.log).toEqual(['reserve a', 'release a false FAILED']);
});

test('a lease that is released, reported later, or left at the close gives it back once', async () => {
  const { host, log } = await reserving({ beforeAcquire: once({ defer: 1 }) });
  expect(host.tryAcquire(await host.prepare({ name: 'a' }))).toBeUndefined();
  const lease = host.tryAcquire(await host.prepare({ name: 'b' }));
  lease.release();
  await host.report(lease.attempt, {});
  await host.acquire(await host.prepare({ name: 'c' }));
  await host.close();
  expect(log.filter((line) => line.startsWith('release'))).toEqual([
    'release a false undefined',
    'release b true undefined',
    'release c true undefined',
  ]);
});

test('an attempt that preempts holds one reservation at a time', async () => {
  const { host, log, lasting } = await reserving();
  const low = host.run({ name: 'low', preemptible: true }, lasting(100, 5));
  await Promise.all([low, host.run({ name: 'high', priority: 1 }, lasting(1))]);
  expect(log.filter((line) => line.includes('high'))).toEqual([
    'reserve high',
    'release high false undefined',
    'reserve high',
    'release high true COMPLETED',
  ]);
});

test('a second round waits for a late answer to the first, and for that to come back', async () => {
  const answers = [];
  const answer = (given) => new Promise((resolve) => answers.push(() => resolve(given)));
  const { host, log } = await reserving({}, { answer });
  const lease = await host.acquire(await host.prepare({ name: 'low', preemptible: true }), {
    held: [{ path: 'node0/core0', type: 'core', amount: 1 }],
  });
  const high = host.run({ name: 'high', priority: 1 }, () => {});
  lease.release();
  expect(log).toEqual(['reserve high']);
  answers[0]();
  await vi.waitUntil(() => answers[1]);
  answers[1]();
  await high;
  expect(log).toEqual([
    'reserve high',
    'release high false undefined',
    'reserve high',
    'release high true COMPLETED',
  ]);
});

test('a release that fails is a warning, and the others still come back', async () => {
  const beforeAcquire = () => ({ release: () => Promise.reject(new Error('gone')) });
  const { host, log, warnings } = await reserving({ beforeAcquire });
  expect((await host.run({ name: 'a' }, () => {})).status).toBe('completed');
  await host.close();
  expect([log.at(-1), warnings]).toEqual([
    'release a true COMPLETED',
    ['plugin "later" in release: gone'],
  ]);
});

test('an adopted attempt is neither admitted nor counted again', async () => {
  const { host, log, records } = await reserving({ beforeStart: () => void log.push('start') });
  const adopt = await host.prepare({ name: 'a' });
  await host.run(adopt.task, () => {}, { adopt });
  const lease = await host.acquire(await host.prepare({ name: 'b' }), { held: [] });
  await host.report(lease.attempt, {});
  expect([log, records.map(({ status }) => status)]).toEqual([[], ['COMPLETED', 'COMPLETED']]);
});
