// These folders were written by allot, and are never edited: only its host's name and its own path were replaced.
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { historyFolder } from '../../src/cli/engine-policy.ts';
import { recall } from '../../src/history/remember.ts';
import { loadTraces } from '../../src/history/traces.ts';

test('a remembered folder of version 1 opens whole', () => {
  const records = recall(join(import.meta.dirname, 'history-1'), expect.unreachable);
  expect(records.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject([
    { name: 'align (liver)', status: 'COMPLETED', memory: 2 * GB, peakRss: expect.any(Number) },
    { name: 'align (lung)', status: 'COMPLETED' },
    { name: 'broken', status: 'FAILED', exit: 3 },
  ]);
});

test('the records and the history that allot nextflow left in .allot open whole', async () => {
  const folder = join(import.meta.dirname, 'nextflow-1');
  const attempts = [
    { name: 'ALIGN (lung)', memory: 2 * GB, cause: 'out-of-memory' },
    { name: 'ALIGN (liver)', status: 'COMPLETED' },
    { name: 'ALIGN (lung)', memory: 4 * GB, reasons: [{ plugin: 'scale' }] },
  ];
  const inOrder = (records) => records.toSorted((a, b) => a.complete - b.complete);

  const file = join(folder, 'runs/20261229T043928-fervent_saha-ca29.jsonl');
  expect(inOrder((await loadTraces([file], expect.unreachable)).records)).toMatchObject(attempts);
  const history = historyFolder(join(folder, 'history'), 'example/released', 'test');
  expect(inOrder(recall(history, expect.unreachable))).toMatchObject(attempts);
});
