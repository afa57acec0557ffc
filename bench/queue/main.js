import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { atMost, figure, inFreshProcess, medians, printTable } from '../measure.js';
import { measure, readLog, startsByAllot, startsByEasy } from './log.js';

const LOG =
  process.env.JOB_LOG ??
  join(process.env.ALLOT_TEST_DATA ?? '../shared/data', 'placement/lublin_256.swf');

export default async function benchQueue() {
  if (existsSync(LOG)) await printWaits();
  else console.log(`\nNOT RUN: waits against EASY backfill. There is no job log at ${LOG}.`);
  printCosts();
}

function row(title, ours, theirs, unit, target) {
  return [title, figure(ours) + unit, figure(theirs) + unit, ...atMost(ours / theirs, target)];
}

async function printWaits() {
  const jobs = readLog(LOG);
  const easy = measure(jobs, startsByEasy(jobs));
  const rows = [];
  for (const { title, options, main, target, longest } of [
    { title: 'Default order', options: {}, main: 'wait', target: 1.05, longest: 1.5 },
    {
      title: 'short-first',
      options: { order: 'short-first' },
      main: 'slowdown',
      target: 0.5,
      longest: 1.5,
    },
    {
      title: 'No time limits',
      options: { withLimits: false },
      main: 'wait',
      target: 2.5,
      longest: 3,
    },
  ]) {
    const ours = measure(jobs, await startsByAllot(jobs, options));
    rows.push(
      row(`${title}: mean ${main}`, ours[main], easy[main], main === 'wait' ? ' h' : '', target),
      row(`${title}: longest wait`, ours.longest, easy.longest, ' h', longest),
    );
  }
  printTable('The queue: waits', ['Measure', 'allot', 'EASY', 'Ratio', 'Target'], rows);
}

function printCosts() {
  const costOf =
    (...args) =>
    () =>
      inFreshProcess(new URL('costs.js', import.meta.url), ...args);
  const [many, few, passing, preemptible, firm, fair, plain, joins, fewJoins, placed, free] =
    medians(
      5,
      costOf('sizes', 10_000),
      costOf('sizes', 1000),
      costOf('passing'),
      costOf('end', 'preemptible'),
      costOf('end'),
      costOf('accounts', 'fair'),
      costOf('accounts'),
      costOf('joining', 1000),
      costOf('joining', 100),
      costOf('patched', 'requires'),
      costOf('patched'),
    );
  printTable(
    'The queue: cpu time',
    ['Measure', 'Hard', 'Easy', 'Ratio', 'Target'],
    [
      row('10,000 tasks of distinct sizes, against 1,000', many.time, few.time, ' ms', 12),
      row('Passing 300 waiters, late against early', passing.late, passing.early, ' ms', 3),
      row('An end among 5,000, preemptible against not', preemptible.time, firm.time, ' ms', 2),
      row(
        'A task of 100,000 in 100 accounts, with fair-share against without',
        fair.time,
        plain.time,
        ' ms',
        1.5,
      ),
      row('1,000 nodes that join one by one, against 100', joins.time, fewJoins.time, ' ms', 15),
      row(
        'allocate with requires from a patch, against without',
        placed.allocate,
        free.allocate,
        ' ms',
        2,
      ),
      row(
        'A whole task with requires from a patch, against without',
        placed.task,
        free.task,
        ' ms',
      ),
    ],
  );
}
