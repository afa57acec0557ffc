import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import locality from './locality.ts';
import nightly from './nightly.ts';
import rateLimit from './rate-limit.ts';
import spotFirst from './spot-first.ts';

const HOUR = 3_600_000;
const node = (names, attributes?) => ({ type: 'node', names, attributes, with: { type: 'core' } });
const nodesOf = (results) =>
  results.map(({ attempts }) => attempts.flatMap(({ nodes }) => nodes).join());

test("a task goes to its sample's node, and does not wait for that if it is busy", async () => {
  const results = await simulate(
    [
      { name: 'align', tag: 'lung' },
      { name: 'align', tag: 'liver' },
      { name: 'sort', tag: 'liver', at: '1h' },
      { name: 'index', tag: 'liver', at: '1h' },
    ],
    { plugins: [locality()], cluster: { resources: node('a,b') } },
  );
  expect(nodesOf(results)).toEqual(['a', 'b', 'b', 'a']);
});

test('spot is used first, and on-demand when spot is full or after two preemptions', async () => {
  const cluster = { resources: [node('steady'), node('cheap', { spot: true })] };
  const results = await simulate(
    [
      { name: 'first' },
      { name: 'second' },
      { name: 'unlucky', at: '1h', outcomes: ['preempted', 'preempted', 'success'] },
    ],
    { plugins: [retry(), spotFirst()], cluster },
  );
  expect(nodesOf(results)).toEqual(['cheap', 'steady', 'cheap,cheap,steady']);
});

test('a nightly task starts only in its window, even if it came in time but had to wait', async () => {
  const night = { name: 'backup', labels: 'nightly', needs: { time: '2h' } };
  const results = await simulate(
    [
      { ...night, at: '5h' },
      { ...night, at: '5h' },
      { name: 'query', at: '5h' },
    ],
    { plugins: [nightly()], cluster: { resources: node('a') } },
  );
  expect(results.map(({ attempts }) => attempts.map(({ start }) => start / HOUR))).toEqual([
    [5],
    [22],
    [7],
  ]);
});

test('attempts start no faster than the limit, in the order that they came', async () => {
  const tasks = Array.from({ length: 4 }, () => ({ name: 'fetch' }));
  const results = await simulate(tasks, { plugins: [rateLimit({ perMinute: 6 })] });
  expect(results.flatMap(({ attempts }) => attempts.map(({ start }) => start))).toEqual([
    0, 10_000, 20_000, 30_000,
  ]);
});

test('a long queue costs each attempt two turns, also beside a plugin that is async', async () => {
  const turns: string[] = [];
  const plugins = [
    { name: 'count', beforeAcquire: ({ id }) => void turns.push(id) },
    rateLimit({ perMinute: 60 }),
    { name: 'ask', beforeAcquire: () => Promise.resolve() },
  ];
  const results = await simulate(Array(50).fill({ name: 'fetch' }), { plugins });
  expect([results.at(-1)!.attempts[0]!.start, turns.length]).toEqual([49_000, 99]);
});

test('attempts whose slots went by on a full cluster still start one by one', async () => {
  const cluster = { resources: { type: 'node', with: { type: 'core', count: 3 } } };
  const results = await simulate(
    [
      { name: 'first', needs: { time: '1s' } },
      { name: 'wide', resources: { cpus: 3 } },
      ...Array(3).fill({ name: 'fetch', at: '2s' }),
    ],
    { plugins: [rateLimit({ perMinute: 6 })], cluster },
  );
  expect(results.map(({ attempts }) => attempts[0]!.start! / 1000)).toEqual([0, 10, 70, 80, 90]);
});
