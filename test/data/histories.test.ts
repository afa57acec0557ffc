import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { accountsOf } from '../../src/analysis/replay/account.ts';
import { loadTraces } from '../../src/history/traces.ts';
import { historyOf } from '../support/histories.ts';
import { DATA } from './shared.ts';

const load = (name) => loadTraces([join(DATA, 'histories', name)], expect.unreachable);

test.each([
  ['methylseq', 58, 1485, 0, 11.69],
  ['rnaseq', 295, 2344, 2, 21.26],
  ['rnaseq_again', 295, 2439, 0, 24.26],
  ['sarek', 260, 1954, 19, 31.88],
])('seqera_%s has %i tasks that reserved %i GB-hours', async (name, count, hours, lost, cost) => {
  const { tasks, records } = await load(`seqera_${name}.json`);
  const { total } = accountsOf(tasks);
  expect(total).toMatchObject({ tasks: count, lostTasks: 0 });
  expect(Math.round(total.memory.reserved)).toBe(hours);
  expect(records.flatMap(({ cause }) => cause ?? [])).toEqual(Array(lost).fill('preempted'));
  expect(records.reduce((sum, { billed }) => sum + billed, 0)).toBeCloseTo(cost, 2);
});

test('every row of sacct_sonar.txt is accounted for', async () => {
  const warnings = [];
  const path = join(DATA, 'histories/sacct_sonar.txt');
  const { tasks, records, skipped, notes } = await loadTraces([path], (text) =>
    warnings.push(text),
  );
  expect([skipped, warnings]).toEqual([[], [expect.stringContaining('Add NTasks')]]);
  expect(notes).toEqual([
    'Read 301 rows of sacct: 55 jobs that ended, with 111 steps. Left out: 32 jobs running, 31 jobs pending, 4 jobs cancelled before a start, 68 steps of those.',
  ]);
  // This is the sum of each ended job's `mem` in AllocTRES times its ElapsedRaw.
  expect(accountsOf(tasks).total.memory.reserved).toBeCloseTo(8855.94, 1);
  expect(records.flatMap(({ cause }) => cause ?? []).sort()).toEqual([
    'cancelled',
    'error',
    'out-of-memory',
    'timeout',
    'timeout',
    'timeout',
  ]);
});

test('sacct_sonar.txt gives the same totals without its two columns of ids', async () => {
  const text = readFileSync(join(DATA, 'histories/sacct_sonar.txt'), 'utf8');
  const [whole, bare] = [await historyOf(text), await historyOf(text.replace(/^.*?\|.*?\|/gm, ''))];
  expect(bare.notes).toEqual(whole.notes);
  expect(accountsOf(bare.tasks)).toEqual(accountsOf(whole.tasks));
});
