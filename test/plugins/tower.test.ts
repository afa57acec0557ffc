import tower from 'allot/plugins/tower';
import { describe, expect, test } from 'vitest';
import { attemptsOf, gigabytes } from '../support/hosts.ts';

const run = (task, outcome, options?) => attemptsOf({ plugins: [tower(options)] }, task, outcome);
const cpusOf = ({ attempts }) => attempts.map(({ cpus }) => cpus);

const OUT_OF_MEMORY = [
  { exitCode: 125 },
  { exitCode: 137 },
  { exitCode: 139 },
  { cause: 'out-of-memory' },
];
const OTHER = [{ exitCode: 1 }, { exitCode: 143 }, { cause: 'timeout' }, { cause: 'node-failure' }];

describe.each([
  ['no label', [2, 4, 6, 8], [4, 8, 16, 32], 3],
  ['process_low', [1, 2, 3, 4], [2, 4, 8, 16], 3],
  ['process_medium', [4, 8, 8, 8], [8, 16, 32, 64], 3],
  ['process_high', [8, 16, 16, 16, 16], [16, 32, 64, 128, 256], 4],
  ['process_high_memory', [2, 4, 4, 4, 4], [32, 64, 128, 256, 512], 3],
])('%s', (label, cpus, memory, runsAfterOtherFailures) => {
  test.each([...OUT_OF_MEMORY, ...OTHER])(
    'grows after each %j, and is then ignored',
    async (outcome) => {
      const runs = OTHER.includes(outcome) ? runsAfterOtherFailures : cpus.length;
      const result = await run({ labels: [label] }, outcome);
      expect([cpusOf(result), gigabytes(result), result.status]).toEqual([
        cpus.slice(0, runs),
        memory.slice(0, runs),
        'ignored',
      ]);
      expect(result.attempts.map(({ time }) => time)).toEqual(Array(runs).fill(undefined));
    },
  );
});

test.each([
  [
    'a declared amount replaces the default base',
    { resources: { cpus: 3, memory: '1 GB' } },
    [3, 6, 8, 8],
    [1, 2, 4, 8],
  ],
  [
    'a cap never lowers a declared amount',
    { resources: { cpus: 12 } },
    [12, 12, 12, 12],
    [4, 8, 16, 32],
  ],
  [
    'a label beats what is declared',
    { labels: ['process_low'], resources: { cpus: 6, memory: '50 GB' } },
    [1, 2, 3, 4],
    [2, 4, 8, 16],
  ],
  [
    'of two labels the lower row wins',
    { labels: ['process_medium', 'process_low'] },
    [4, 8, 8, 8],
    [8, 16, 32, 64],
  ],
])('%s', async (_, task, cpus, memory) => {
  const result = await run(task, { exitCode: 137 });
  expect([cpusOf(result), gigabytes(result)]).toEqual([cpus, memory]);
});

test('options change a cell or a cap, or add a row', async () => {
  const table = {
    default: { maxMemory: '10 GB' },
    process_low: { memory: '3 GB' },
    tiny: { memory: '1 GB', oomRetries: 1 },
  };
  expect(gigabytes(await run({ labels: ['process_low'] }, { exitCode: 137 }, { table }))).toEqual([
    3, 6, 10, 10,
  ]);
  expect(gigabytes(await run({ labels: ['tiny'] }, { exitCode: 137 }, { table }))).toEqual([1, 2]);
  expect(() => tower({ table: { default: { maxCpu: 1 } } })).toThrow(
    'options.table.default.maxCpu: unknown key. Did you mean "maxCpus"?',
  );
});
