import { GB } from 'allot';
import retry from 'allot/plugins/retry';
import stragglers from 'allot/plugins/stragglers';
import { simulate } from 'allot/testing';
import { expect, test, vi } from 'vitest';
import { HOUR, nodes, testHost } from '../support/hosts.ts';

const peers = (length) =>
  Array.from({ length }, () => ({ name: 'align', inputSize: GB, needs: { time: '1h' } }));
const slowOn =
  (node) =>
  (_, { allocation }) => ({ usage: { realtime: (allocation.nodes[0] === node ? 20 : 1) * HOUR } });
const last = async (tasks, ...plugins) => {
  const { attempts } = (await simulate(tasks, { plugins, cluster: nodes(2, 8) })).at(-1);
  return attempts.map(
    ({ nodes: on, status, start, complete }) =>
      `${on} ${status} ${Math.round((complete - start) / HOUR)}h`,
  );
};

test('an attempt that runs three times as long as its peers is retried elsewhere, whatever budget is left', async () => {
  const tasks = [...peers(5), { name: 'align', outcomes: slowOn('node0') }];
  const story = ['node0 FAILED 3h', 'node1 COMPLETED 1h'];
  expect([
    await last(tasks, stragglers()),
    await last(tasks, stragglers(), retry({ retries: 0 })),
  ]).toEqual([story, story]);
});

test('a task that is slow everywhere is stopped only once', async () => {
  expect(
    await last([...peers(5), { name: 'align', needs: { time: '20h' } }], stragglers()),
  ).toEqual(['node0 FAILED 3h', 'node1 COMPLETED 20h']);
});

test.each([
  ['too few peers', peers(4), {}, {}],
  ['a larger input', peers(5), { inputSize: 10 * GB }, {}],
  ['another name', peers(5), { name: 'call' }, {}],
  [
    'a selector that spares it',
    peers(5),
    { labels: 'long' },
    { withLabel: { long: { stops: 0 } } },
  ],
])('an attempt is left alone with %s', async (_, others, task, options) => {
  expect(
    await last(
      [...others, { name: 'align', needs: { time: '20h' }, ...task }],
      stragglers(options),
    ),
  ).toEqual(['node0 COMPLETED 20h']);
});

test.each([
  [1, 'COMPLETED', undefined],
  [0.01, 'COMPLETED', undefined],
  [0.0001, 'FAILED', 'stopped as a straggler: it used no cpu for 30m.'],
])(
  'an attempt that keeps %f cpus busy after its first hour is %s',
  async (busy, status, message) => {
    const { host, clock } = await testHost({ plugins: [stragglers({ idle: '30m' })] });
    const { attempts } = await host.run({ name: 'a' }, async (_, lease) => {
      for (let time = 0; time < 3 * HOUR; time += 60_000) {
        lease.observe({ cpuTime: Math.min(time, HOUR) + busy * Math.max(0, time - HOUR) });
        if (!(await clock.sleep(60_000, lease.signal))) return { signal: 'SIGTERM' };
      }
    });
    expect([attempts[0].status, attempts[0].message]).toEqual([status, message]);
  },
);

test('a long attempt that reports no cpu time is looked at seldom, yet is stopped on time', async () => {
  const history = Array(5).fill({ process: 'a', status: 'COMPLETED', realtime: 100 * HOUR });
  const { host, clock, lasting } = await testHost({ plugins: [stragglers()], history });
  const timers = vi.spyOn(clock, 'after');
  const { attempts } = await host.run({ name: 'a' }, lasting(400 * HOUR));
  expect(attempts[0].complete / HOUR).toBeCloseTo(300, 1);
  expect(timers.mock.calls.length).toBeLessThan(200);
});

test('the user is told why an attempt was stopped', async () => {
  const tasks = [...peers(5), { name: 'align', tag: 'lung', needs: { time: '20h' } }];
  expect((await simulate(tasks, { plugins: [stragglers()] }))[0].warnings).toEqual([
    expect.stringMatching(
      /^stragglers: align \(lung\) was stopped as a straggler: it ran for 3h.*, and its peers for 1h\.$/,
    ),
  ]);
});
