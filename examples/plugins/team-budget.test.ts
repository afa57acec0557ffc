import { createCluster, createHost } from 'allot';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import teamBudget from './team-budget.ts';

const budget = teamBudget({ cpuHours: { red: 100, blue: 5000 } });
const tasks = (count, team, time = '1h') =>
  Array.from({ length: count }, () => ({
    name: team,
    labels: [team],
    resources: { cpus: 2, time: '1h' },
    needs: { time },
  }));
const completed = (results, team) =>
  results.filter(({ status, attempts }) => status === 'completed' && attempts[0].name === team)
    .length;

const slow = { name: 'slow', setup: () => ({ beforeSubmit: async () => {} }) };
const cluster = { resources: { type: 'node', with: { type: 'core', count: 16 } } };

test.each([
  ['with no cluster', { plugins: [budget] }],
  ['on a small cluster', { plugins: [budget], cluster }],
  ['beside an async plugin', { plugins: [slow, budget] }],
])('the budget holds for 1,000 tasks at once, and stops no other team, %s', async (_, options) => {
  const results = await simulate([...tasks(1000, 'red'), ...tasks(1000, 'blue')], options);
  expect([completed(results, 'red'), completed(results, 'blue')]).toEqual([50, 1000]);
  expect(results[999]).toMatchObject({ status: 'ignored', error: { code: 'rejected' } });
});

test('what was used counts after a restart, and an adopted attempt is charged once', async () => {
  const options = { plugins: [budget], cluster: createCluster({}) };
  const task = { name: 'red', labels: ['red'], resources: { cpus: 2, time: '1h' } };
  const halfAnHour = () => ({ usage: { realtime: 1_800_000 } });
  const first = await createHost(options);
  const { attempt } = await first.acquire(await first.prepare(task));
  await first.close();

  const second = await createHost(options);
  await second.run(task, halfAnHour, { adopt: attempt });
  let runs = 1;
  while ((await second.run(task, halfAnHour)).status === 'completed') runs++;
  // The last cpu-hour is too little for a time limit of two.
  expect(runs).toBe(99);
});
