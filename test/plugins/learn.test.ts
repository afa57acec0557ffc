import { createHost, GB, MB } from 'allot';
import learn from 'allot/plugins/learn';
import limits from 'allot/plugins/limits';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { generated, traceOf as fromText, withoutInputs } from '../../bench/sizing/workloads.js';
import { replay } from '../../src/analysis/replay/replay.ts';
import { HOUR } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';
import { times, traceOf } from '../support/traces.ts';

const TASK = { name: 'align', resources: { memory: '16 GB' } };
const historyOf = async (rows) =>
  (await traceOf(rows.map((row) => ({ memory: 16 * GB, ...row })))).records;
const sizes = ({ attempts }) => attempts.map(({ memory }) => memory / GB);
const run = (task, history = [], plugins = [learn()]) =>
  simulate({ ...TASK, ...task }, { plugins, history });
const SPREAD = Array.from({ length: 41 }, (_, i) => ({
  peak_rss: Math.round((2.1 + i / 40) * GB),
}));

test('it starts from the declared request, and learns from what completes', async () => {
  const tasks = [0, 1, 2, 3].map((i) => ({ ...TASK, needs: { memory: '2 GB' }, at: i * HOUR }));
  const [first, , , last] = (await simulate(tasks, { plugins: [learn()] })).map(sizes);
  expect(first).toEqual([16]);
  expect(last).toEqual([expect.closeTo(2.6, 0.3)]);
});

test('history sizes the first task, with a reason', async () => {
  const [{ memory, reasons }] = (await run({}, await historyOf(SPREAD))).attempts;
  expect(memory / GB).toBeCloseTo(3.9, 0.3);
  expect(reasons).toMatchObject([
    { plugin: 'learn', field: 'memory', reason: 'from 41 peaks, largest 3.1 GB' },
    { plugin: 'learn', field: 'expectedTime', to: HOUR },
  ]);
});

test('a name, a status, a peak and a runtime are all that a record needs', async () => {
  const history = times(9, { process: 'align', status: 'COMPLETED', peakRss: GB, realtime: HOUR });
  const [{ reasons }] = (await run({}, history)).attempts;
  expect(reasons[0].reason).toBe('from 9 peaks, largest 1 GB');
});

test.each([
  ['another name', { process: 'sort' }],
  ['a peak of 0', { peak_rss: 0 }],
  ['a failure', { status: 'FAILED', exit: 1 }],
])('%s teaches it nothing', async (_, row) => {
  expect(sizes(await run({}, await historyOf(times(9, row))))).toEqual([16]);
});

test('a task that ran out and has not completed since warns the next', async () => {
  const oom = { status: 'FAILED', exit: 137, memory: 2 * GB, error_action: 'FINISH' };
  const [size] = sizes(await run({}, await historyOf([{}, oom, oom])));
  expect(size).toBeGreaterThan(2);
});

describe('out of memory', () => {
  test.each([
    ['doubles with no history', [learn()], [16, 32, 64, 128], 'completed'],
    ['stops at its own cap', [learn({ max: '40 GB' })], [16, 32, 40], 'failed'],
    ["stops at another's", [limits({ memory: '20 GB' }), learn()], [16, 20], 'failed'],
    [
      "keeps another's last action",
      [retry({ otherwise: 'ignore' }), learn({ max: GB })],
      [16],
      'ignored',
    ],
  ])('%s', async (_, plugins, expected, status) => {
    const result = await run({ needs: { memory: '100 GB' } }, [], plugins);
    expect([sizes(result), result.status]).toEqual([expected, status]);
  });

  test('any need is met in a few growing steps, after any history', async () => {
    const { between } = createRandom(3);
    for (let i = 0; i < 40; i++) {
      const rows = times(between(1, 30)).map(() => ({
        peak_rss: between(1, 4000) * MB,
        realtime: between(0, 1e6),
      }));
      const result = await run({ needs: { memory: between(1, 200) * GB } }, await historyOf(rows));
      expect(result.status).toBe('completed');
      expect(sizes(result)).toEqual([...new Set(sizes(result))].toSorted((a, b) => a - b));
      expect(result.attempts.length).toBeLessThan(12);
    }
  });

  test('a task that always runs out ends at the default cap', async () => {
    expect(sizes(await run({ outcomes: [137] })).at(-1)).toBe(1024);
  });
});

test('after any other failure, the retry gets what was declared', async () => {
  const history = await historyOf(SPREAD);
  expect(sizes(await run({ outcomes: [1] }, history)).slice(1)).toEqual([16]);
  expect(sizes(await run({ outcomes: [1, 0] }, history, [retry(), learn()]))[1]).toBe(16);
});

test('min holds a request up, for the tasks that it selects', async () => {
  const plugins = [learn({ withName: { align: { min: '6 GB' } } })];
  expect(sizes(await run({}, await historyOf(SPREAD), plugins))).toEqual([6]);
});

test('a cheap process gets more room when others are costly', async () => {
  const costly = times(40, { process: 'big', peak_rss: 100 * GB, realtime: 100 * HOUR });
  const [alone] = sizes(await run({}, await historyOf(SPREAD)));
  const [beside] = sizes(await run({}, await historyOf([...SPREAD, ...costly])));
  expect(beside).toBeGreaterThan(1.2 * alone);
});

describe('over a workload', () => {
  const text = [...generated(300, 1)].join('');
  const totalOf = async (trace, plugin = learn()) => {
    const policies = [{ name: 'learn', plugins: [plugin] }];
    return (await replay(await fromText(trace), { policies })).policies[0].total;
  };

  test('caution trades waste for fewer failures', async () => {
    const [bold, careful] = await Promise.all(
      [0, 300].map((caution) => totalOf(withoutInputs(text), learn({ caution }))),
    );
    expect(careful.failedAttempts).toBeLessThan(bold.failedAttempts / 2);
    expect(careful.memory.wasted).toBeGreaterThan(bold.memory.wasted);
  });

  test('input size halves the waste where peaks follow it', async () => {
    const [using, ignoring] = [await totalOf(text), await totalOf(withoutInputs(text))];
    expect(using.memory.wasted).toBeLessThan(ignoring.memory.wasted / 2);
  });

  test('input size that predicts nothing costs at most 5%', async () => {
    const { between } = createRandom(2);
    const random = text.replace(/\d+$/gm, () => `${between(1, 1000) * MB}`);
    const [using, ignoring] = [await totalOf(random), await totalOf(withoutInputs(random))];
    expect(using.memory.wasted).toBeLessThan(1.05 * ignoring.memory.wasted);
  });
});

test('a task that ran out of memory before a resume starts above that', async () => {
  const task = { id: 'big', needs: { memory: '50 GB' } };
  const { attempts: history } = await run(task, [], [learn({ max: '32 GB' })]);
  expect(sizes(await run(task, history))).toEqual([64]);
});

test('it learns for a name that holds a secret', async () => {
  const task = {
    name: 'load_postgres',
    env: { DB_PASSWORD: 'postgres' },
    needs: { memory: '1 GB', time: '1h' },
  };
  const { attempts: history } = await run(task);
  expect([history[0].process, sizes(await run(task, history))[0] < 16]).toEqual([
    'load_[secure]',
    true,
  ]);
});

test('a peak that cannot be true teaches it nothing', async () => {
  const history = await historyOf(times(9, { '%cpu': 2300, peak_rss: '1.3 MB' }));
  expect(sizes(await run({}, history))).toEqual([16]);
});

test('a failure is priced in the cpus and GPUs that it wastes', async () => {
  const history = await historyOf(SPREAD);
  const firstOf = async (more, options) =>
    sizes(await run({ resources: { memory: '16 GB', ...more } }, history, [learn(options)]))[0];
  const plain = await firstOf({});
  expect(await firstOf({ cpus: 64 })).toBeGreaterThan(plain);
  expect(await firstOf({ accelerator: 1 })).toBeGreaterThan(plain);
  expect(await firstOf({ accelerator: 1 }, { prices: { gpu: 0 } })).toBe(plain);
  expect(await firstOf({}, { prices: { cpu: 5 } })).toBeGreaterThan(plain);
});

describe('cpus and time', () => {
  const WIDE = { resources: { cpus: 12, memory: '16 GB', time: '48h' } };
  const ALL = [learn({ cpus: true, time: true })];
  const past = (row) => historyOf(times(40, { cpus: 12, '%cpu': 350, ...row }));
  const asked = ({ attempts }) => attempts.map(({ cpus, time }) => [cpus, time / HOUR]);

  test('are sized only when asked', async () => {
    expect(asked(await run(WIDE, await past()))).toEqual([[12, 48]]);
    expect(asked(await run(WIDE, await past(), ALL))).toEqual([[4, 11]]);
  });

  test.each([
    ['all that it declares', { '%cpu': 1000 }],
    ['the fewer that another run gave it', { cpus: 2, '%cpu': 198 }],
  ])('a task that was held back by %s is not cut', async (_, row) => {
    expect(asked(await run(WIDE, await past(row), ALL))[0][0]).toBe(12);
  });

  test('a timeout is retried with what was declared, and then with more, but not for ever', async () => {
    const result = await run({ ...WIDE, outcomes: ['timeout'] }, await past(), ALL);
    expect(asked(result)).toEqual([
      [4, 11],
      [12, 48],
      [12, 96],
      [12, 192],
    ]);
  });

  test('a timeout after a cut in cpus alone is retried with them back', async () => {
    const plugins = [learn({ cpus: true })];
    const result = await run({ ...WIDE, outcomes: ['timeout'] }, await past(), plugins);
    expect(asked(result)).toEqual([
      [4, 48],
      [12, 48],
    ]);
  });

  test("a task's own expectedTime stands", async () => {
    const host = await createHost({ plugins: [learn()], history: await past() });
    expect((await host.prepare({ ...TASK, expectedTime: '5m' })).expectedTime).toBe(300_000);
  });
});

describe.each([
  ['in one long run', 1, 400, () => []],
  ['over runs that remember everything', 40, 10, (all) => all],
  ['over runs that know only the last', 40, 10, (all) => all.slice(-10)],
])('use that follows the request, %s,', (_, runs, tasks, historyFrom) => {
  /** The requests of the last task, when each uses these shares of its own, give or take 2%. */
  const lastOf = async (fill, busy = 1) => {
    const { between } = createRandom(5);
    const records = [];
    for (let i = 0; i < runs; i++) {
      const plugins = [learn({ cpus: true })];
      const host = await createHost({ plugins, history: historyFrom(records) });
      for (let j = 0; j < tasks; j++) {
        const task = { name: 'jvm', resources: { cpus: 16, memory: '32 GB' } };
        const { attempts } = await host.run(task, ({ resources: { cpus, memory } }) => {
          const peakRss = (fill * memory * between(980, 1000)) / 1000;
          return { usage: { peakRss, realtime: HOUR, cpuTime: busy * cpus * HOUR } };
        });
        records.push(...attempts);
      }
    }
    return { cpus: records.at(-1).cpus, gb: records.at(-1).memory / GB };
  };

  test.each([0.5, 0.8, 0.95, 1, 1.1])('settles when a peak is %d of its request', async (fill) => {
    const { gb } = await lastOf(fill);
    expect(gb).toBeGreaterThan(0.8 * Math.min(fill, 1) * 32);
    expect(gb).toBeLessThan(1.6 * 32);
  });

  test('has its cpus cut only once', async () => {
    expect((await lastOf(0.8, 0.5)).cpus).toBeGreaterThanOrEqual(8);
  });
});

test('asking for sizes changes none that follow', async () => {
  async function sizesWith(questions) {
    const host = await createHost({ plugins: [learn()] });
    const given = [];
    for (let at = 0; at < 150; at++) {
      for (let i = 0; i < questions; i++) await host.size({ ...TASK, id: `${at} ${i}` });
      const attempt = await host.prepare(TASK);
      given.push([attempt.resources.memory, attempt.expectedTime]);
      for (let i = 0; i < 3; i++) {
        const share = ((at * 3 + i) * 0.618) % 1;
        const usage = {
          peakRss: Math.round((2 + share) * GB),
          realtime: Math.round((1 + share) * HOUR),
        };
        await host.report({ ...attempt, id: `${attempt.id} ${i}` }, { usage });
        if (questions > 0) await host.size(TASK);
      }
    }
    return given;
  }
  const unasked = await sizesWith(0);
  expect(unasked.at(-1)[0]).toBeLessThan(8 * GB);
  expect(await sizesWith(2)).toEqual(unasked);
});
