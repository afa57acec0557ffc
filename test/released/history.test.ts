// These folders were written by allot, and are never edited: only its host's name and its own path were replaced.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { historyFolder } from '../../src/history/engine-runs.ts';
import { recall } from '../../src/history/remember.ts';
import { loadTraces } from '../../src/history/traces.ts';
import { folderWith } from '../support/cli.ts';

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

test.each([
  ['history-1', 3],
  ['nextflow-1', 3],
  ['nextflow-1/runs', 3],
  ['nextflow-1/history', 3],
])('the folder %s is a history, with each record once', async (folder, count) => {
  const { records } = await loadTraces([join(import.meta.dirname, folder)], expect.unreachable);
  expect(records).toHaveLength(count);
});

test.each(['0.1', '0.2'])(
  'the run folder of %s is a history, with every record of its journal',
  async (release) => {
    const dir = join(import.meta.dirname, release, 'run');
    const lines = readFileSync(join(dir, 'journal.jsonl'), 'utf8').trim().split('\n');
    const stored = lines.flatMap((line) => JSON.parse(line).record ?? []);
    expect(stored).not.toEqual([]);
    expect((await loadTraces([dir], expect.unreachable)).records).toEqual(stored);
  },
);

test("an engine's policy, what was forgotten and a table of tools, as release 0.3 stores them, still count", async () => {
  const { dir, allot } = folderWith();
  cpSync(join(import.meta.dirname, '0.3-engine'), dir, { recursive: true });
  const { histories, runs } = (await allot('history', '--json')).json;
  expect(histories).toMatchObject([
    { policy: ['learn'], processes: [{ process: 'ALIGN', seen: { completed: 2, variants: 1 } }] },
  ]);
  expect(runs).toHaveLength(1);
  const flags = ['--plugin', 'learn={"tools":"tools.json"}', '--name', 'CALL', '--memory', '64GB'];
  expect((await allot('preview', ...flags)).stdout).toContain('CALL has used up to 2 GB');
});
