import { GB } from 'allot';
import limits from 'allot/plugins/limits';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import tower from 'allot/plugins/tower';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { gigabytes, HOUR, nodes } from '../support/hosts.ts';

const TASK = { name: 'align', resources: { memory: '6 GB', time: '3h' } };
const sizes = ({ attempts }) =>
  attempts.map(({ memory, time }) => `${memory / GB}/${time / HOUR}`).join(' ');
const run = (plugins, outcomes, task = {}) => simulate({ ...TASK, outcomes, ...task }, { plugins });
const delays = ({ attempts }) =>
  attempts.slice(1).map(({ submit }, i) => (submit - attempts[i].complete) / 1000);

describe.each([
  ['retry before scale', [retry(), scale()]],
  ['scale before retry', [scale(), retry()]],
])('%s', (_, plugins) => {
  test.each([
    [
      'only what ran out grows',
      ['timeout', 'out-of-memory', 'preempted', 'out-of-memory', 0],
      '6/3 6/6 12/6 12/6 24/6',
    ],
    ['an ordinary error keeps what has grown', [137, 1, 0], '6/3 12/3 12/3'],
    ['a failed node, with no exit code, is retried unchanged', ['node-failure', 0], '6/3 6/3'],
    [
      'exit 0 is a failure if the executor states a cause',
      [{ exitCode: 0, cause: 'out-of-memory' }, 0],
      '6/3 12/3',
    ],
    [
      '"Killed" in the output is an ordinary error',
      [{ exitCode: 1, message: 'Killed' }, 0],
      '6/3 6/3',
    ],
  ])('%s', async (_title, outcomes, expected) => {
    const result = await run(plugins, outcomes);
    expect([sizes(result), result.status, delays(result).some(Boolean)]).toEqual([
      expected,
      'completed',
      false,
    ]);
  });

  test('at a cap it stops, and says that the cap is why', async () => {
    const result = await run([limits({ memory: '10 GB' }), ...plugins], [137]);
    expect([sizes(result), result.action]).toEqual(['6/3 10/3', 'finish']);
    expect(result.attempts[1].errorReason).toBe(
      'a retry would get no more memory than 10 GB: limits holds it there (the cap is 10 GB)',
    );
  });

  test("CUDA's out-of-memory error is retried on a larger GPU, with the same host memory", async () => {
    const cluster = {
      resources: ['16 GB', '80 GB'].flatMap(
        (memory) => nodes(1, 4, '64 GB', { type: 'gpu', attributes: { memory } }).resources,
      ),
    };
    const resources = { ...TASK.resources, accelerator: { count: 1, memory: '16 GB' } };
    const outcomes = [
      {
        exitCode: 1,
        message: 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB',
      },
      0,
    ];
    const result = await simulate({ name: 'train', resources, outcomes }, { plugins, cluster });
    expect([sizes(result), result.attempts.flatMap((record) => record.nodes)]).toEqual([
      '6/3 6/3',
      ['node0', 'node1'],
    ]);
  });

  test('a GPU is never tried twice at one size, whatever the task declared', async () => {
    const cluster = {
      resources: ['40 GB', '80 GB'].flatMap(
        (memory) => nodes(1, 1, '', { type: 'gpu', attributes: { memory } }).resources,
      ),
    };
    const task = {
      name: 'train',
      resources: { accelerator: { count: 1, memory: '16 GB' } },
      outcomes: ['out-of-gpu-memory'],
    };
    expect(
      (await simulate(task, { plugins, cluster })).attempts.flatMap((record) => record.nodes),
    ).toEqual(['node0', 'node1']);
  });

  test('a submit error is retried unchanged, after a delay that backs off', async () => {
    const result = await run(plugins, ['submit-error']);
    expect([sizes(result), delays(result)]).toEqual([
      '6/3 6/3 6/3 6/3 6/3 6/3',
      [10, 20, 40, 80, 160],
    ]);
  });

  test.each(
    Object.entries({
      'out-of-memory': 3,
      'out-of-gpu-memory': 3,
      timeout: 3,
      'out-of-disk': 3,
      preempted: 5,
      'node-failure': 5,
      error: 1,
      cancelled: 0,
    }),
  )('%s has %d retries, and then the run finishes', async (cause, retries) => {
    const resources = {
      ...TASK.resources,
      disk: '1 GB',
      accelerator: { count: 1, memory: '1 GB' },
    };
    const { attempts, action } = await run(plugins, [cause], { resources });
    expect([attempts.length - 1, action]).toEqual([retries, 'finish']);
  });

  test('a task that declared no memory grows from its measured peak', async () => {
    const result = await run(plugins, [{ exitCode: 137, usage: { peakRss: 5 * GB } }, 137, 0], {
      resources: {},
    });
    expect(gigabytes(result)).toEqual([NaN, 10, 20]);
  });
});

describe('retry', () => {
  test('"retry twice, then ignore" is one line, whatever the causes', async () => {
    const { attempts, status } = await run(
      [retry({ retries: 2, otherwise: 'ignore' })],
      [1, 'preempted', 2],
    );
    expect([attempts.length, status]).toEqual([3, 'ignored']);
  });

  test('budgets and delays can be set by cause and by selector', async () => {
    const plugins = [
      retry({
        retries: { error: 4 },
        withName: { align: { delay: { error: '1m' }, backoff: 3, maxDelay: '10m' } },
      }),
    ];
    expect(delays(await run(plugins, [1]))).toEqual([60, 180, 540, 600]);
    expect(delays(await run(plugins, [1], { name: 'other' }))).toEqual([0, 0, 0, 0]);
    expect(() => retry({ retries: { timeot: 1 } })).toThrow(
      'options.retries.timeot: unknown key. Did you mean "timeout"?',
    );
  });

  test.each([
    [[], 'a retry would get no more memory than 6 GB: no plugin gives it more'],
    [
      [scale({ memory: { max: '6 GB' } })],
      'a retry would get no more memory than 6 GB: no plugin gives it more',
    ],
    [
      [scale(), limits({ memory: '8 GB', reject: true })],
      expect.stringMatching(/^a retry would be refused: .*limits.*8 GB/),
    ],
  ])('does not repeat an attempt that would fail again: %#', async (plugins, errorReason) => {
    expect((await run([retry(), ...plugins], [137])).attempts).toMatchObject([{ errorReason }]);
  });

  test('repeats it if told to', async () => {
    expect(sizes(await run([retry({ onlyIfMore: false })], [137]))).toBe('6/3 6/3 6/3 6/3');
  });
});

describe('scale', () => {
  test.each([
    [{ factor: 1.5 }, [6, 9, 13.5, 20.25]],
    [{ step: '4 GB' }, [6, 10, 14, 18]],
    [{ list: ['4 GB', '16 GB', '64 GB'] }, [6, 16, 64]],
    [{ max: '16 GB' }, [6, 12, 16]],
    [false, [6]],
  ])('memory: %j grows through %j', async (memory, expected) => {
    expect(gigabytes(await run([retry(), scale({ memory })], [137]))).toEqual(expected);
  });

  test('adds to tower, and never lowers what it chose', async () => {
    expect(
      sizes(await run([tower(), scale({ memory: { step: '1 GB' } })], [137, 'timeout', 0])),
    ).toBe('6/3 12/3 24/6');
  });
});
