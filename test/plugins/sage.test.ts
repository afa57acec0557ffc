import { GB } from 'allot';
import sage from 'allot/plugins/sage';
import { describe, expect, test } from 'vitest';
import { attemptsOf, HOUR } from '../support/hosts.ts';

async function run(options, task, ...outcomes) {
  const { attempts, action } = await attemptsOf({ plugins: [sage(options)] }, task, ...outcomes);
  return `${attempts.map(({ cpus, memory, time }) => `${cpus}/${memory / GB}/${time / HOUR}`).join(' ')} ${action}`;
}

const SCALING = [
  ...[104, 134, 137, 139, 143, 247].map((exitCode) => ({ exitCode })),
  { cause: 'out-of-memory' },
  { cause: 'timeout' },
];
const OTHER = [{ exitCode: 1 }, { exitCode: 125 }, { cause: 'preempted' }];

// Cpus, GB and hours at each of six attempts.
const DEFAULT = '1/6/24 1/12/48 2/18/72 2/24/96 3/30/120 3/36/144';
const HIGH_MEMORY = '1/128/24 1/128/48 2/128/72 2/128/96 3/128/120 3/128/144';

describe.each([
  ['no label', DEFAULT],
  ['process_single', DEFAULT],
  ['process_low', '2/12/24 2/24/48 4/36/72 4/48/96 6/60/120 6/72/144'],
  ['process_medium', '8/32/48 8/64/96 16/96/144 16/128/192 24/128/240 24/128/240'],
  ['process_high', '16/64/96 16/128/192 32/128/240 32/128/240 32/128/240 32/128/240'],
  ['process_long', '1/6/96 1/12/192 2/18/240 2/24/240 3/30/240 3/36/240'],
  ['process_high_memory', HIGH_MEMORY],
  ['memory_max', HIGH_MEMORY],
  ['cpus_max', '32/6/24 32/12/48 32/18/72 32/24/96 32/30/120 32/36/144'],
])('current: %s', (label, sizes) => {
  test.each(SCALING)('grows after each %j', async (outcome) => {
    expect(await run({}, { labels: [label] }, outcome)).toBe(`${sizes} finish`);
  });

  test.each(OTHER)('stays at its base after each %j', async (outcome) => {
    expect(await run({}, { labels: [label] }, outcome)).toBe(
      `${`${sizes.split(' ')[0]} `.repeat(6)}finish`,
    );
  });
});

describe.each([
  ['no label', DEFAULT],
  ['cpus_max', DEFAULT],
  ['memory_max', DEFAULT],
  ['process_low', '4/12/24 4/24/48 8/36/72 8/48/96 12/60/120 12/72/144'],
  ['process_medium', '12/36/48 12/72/96 16/108/144 16/128/192 16/128/240 16/128/240'],
  ['process_high', '16/72/96 16/128/192 16/128/240 16/128/240 16/128/240 16/128/240'],
  ['process_long', '1/6/192 1/12/240 2/18/240 2/24/240 3/30/240 3/36/240'],
  ['process_high_memory', HIGH_MEMORY],
])('classic: %s', (label, sizes) => {
  test.each(SCALING)('grows after each %j, and then terminates', async (outcome) => {
    expect(await run({ edition: 'classic' }, { labels: [label] }, outcome)).toBe(
      `${sizes} terminate`,
    );
  });

  test.each(OTHER)('finishes at the first %j', async (outcome) => {
    expect(await run({ edition: 'classic' }, { labels: [label] }, outcome)).toBe(
      `${sizes.split(' ')[0]} finish`,
    );
  });
});

test('only the last failure decides whether an attempt grows', async () => {
  expect(await run({}, {}, { exitCode: 137 }, { exitCode: 1 }, { exitCode: 137 }, {})).toBe(
    '1/6/24 1/12/48 1/6/24 2/24/96 done',
  );
});

test('labels apply field by field, over what the task declared and under changed caps', async () => {
  expect(await run({}, { labels: ['process_long', 'process_medium'] }, {})).toBe('8/32/96 done');
  const task = { labels: ['process_long'], resources: { cpus: 40, memory: '10 GB', time: '1h' } };
  expect(
    await run({ table: { default: { maxMemory: '15 GB' } } }, task, { exitCode: 137 }, {}),
  ).toBe('40/10/96 40/15/192 done');
});
