import { GB } from 'allot';
import { expect, test } from 'vitest';
import { nextflowReport } from '../../../src/history/readers/nextflow-report.ts';
import { historyOf, reportPage, reportTask } from '../../support/histories.ts';

const PAGE = reportPage([reportTask(1), reportTask(2, { name: String.raw`SORT (it's a\b)` })]);

test("a report's tasks become records, whatever their scripts and names hold", async () => {
  const { source, records, skipped } = await historyOf(PAGE);
  expect([source, skipped]).toEqual([nextflowReport, []]);
  expect(records).toMatchObject([
    { id: 'cd000001', tag: undefined, cpus: 2, memory: 6 * GB, time: undefined, peakRss: 1.5 * GB },
    { name: String.raw`SORT (it's a\b)`, submit: 1_700_000_000_250, pcpu: 99.5 },
  ]);
});

test.each([
  ['with Windows line ends', PAGE.replaceAll('\n', '\r\n')],
  ['by a browser', `\uFEFF<!-- saved from url=(0014)about:internet -->\n${PAGE}`],
  ['on one line', PAGE.replaceAll('\n', '')],
])('a report that was saved %s gives the same records', async (_, text) => {
  expect((await historyOf(text)).records).toEqual((await historyOf(PAGE)).records);
});

test('code in place of the data is never run', async () => {
  const page = PAGE.replace('"trace":[', '"trace":[globalThis.wasRun = true,');
  await expect(historyOf(page)).rejects.toThrow('cut short or damaged');
  expect(globalThis.wasRun).toBeUndefined();
});

test.each([
  [reportPage(null), 'more than report.maxTasks'],
  [reportPage([]), 'this has no tasks'],
  [PAGE.slice(0, 700), 'cut short or damaged'],
  [PAGE.slice(0, 120), 'cut short or damaged'],
  ['<html><script>\nwindow.data = { "processes": [] }</script>', "not Nextflow's execution report"],
])('case %# is refused', async (text, message) => {
  await expect(historyOf(text)).rejects.toThrow(message);
});
