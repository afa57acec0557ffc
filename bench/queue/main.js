import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { atLeast, atMost, figure, inFreshProcess, medians, printTable } from '../measure.js';
import { measure, readLog, startsByAllot, startsByEasy } from './log.js';

const DATA = process.env.ALLOT_TEST_DATA ?? '../shared/data';
const LOG = process.env.JOB_LOG ?? join(DATA, 'placement/lublin_256.swf');
const [KTH, CTC] = ['KTH-SP2', 'CTC-SP2-first-30000'].map((name) =>
  join(DATA, `queues/${name}.swf`),
);
/** pyss's `src` folder. */
const { PYSS, PYTHON2 = 'python2' } = process.env;

export default async function benchQueue() {
  if (existsSync(LOG)) await printWaits();
  else console.log(`\nNOT RUN: waits against EASY backfill. There is no job log at ${LOG}.`);
  const missing = [KTH, CTC].find((file) => !existsSync(file));
  if (missing) console.log(`\nNOT RUN: the speed on job logs. There is none at ${missing}.`);
  else if (PYSS) printAgainstPyss();
  else console.log("\nNOT RUN: the speed against pyss. Set PYSS to pyss's src folder.");
  printGrowth(!missing);
  printCosts();
}

const simulationOf =
  (...args) =>
  () =>
    inFreshProcess(new URL('simulations.js', import.meta.url), ...args);

function printAgainstPyss() {
  const rows = Object.entries({ KTH, CTC }).map(([name, file]) => {
    const options = { input: JSON.stringify(readLog(file)), encoding: 'utf8' };
    const argv = ['-O', '-B', join(import.meta.dirname, 'pyss.py'), PYSS];
    const pyss = () => JSON.parse(execFileSync(PYTHON2, argv, options));
    const [ours, theirs] = medians(3, simulationOf('log', file, 1), pyss);
    const cells = [ours, theirs].map(
      ({ time, wait }) => `${figure(time)} ms, waits of ${figure(wait)} h`,
    );
    const agree = Math.abs(ours.wait / theirs.wait - 1) <= 0.02;
    return [
      name,
      ...cells,
      ...atLeast(theirs.time / ours.time, 2),
      agree ? 'Within 2%' : 'MISSED 2%',
    ];
  });
  printTable(
    'The queue: a job log',
    ['Log', 'allot', 'pyss', 'Speed', 'Target', 'Mean wait'],
    rows,
  );
}

function printGrowth(hasLogs) {
  const [uniform] = medians(3, simulationOf('uniform', 6000));
  const rows = ['varied', 'shares', 'preemption', 'changing'].flatMap((name) => {
    const [many, few] = medians(3, simulationOf(name, 6000), simulationOf(name, 600));
    // Either of the two bounds will do.
    const ofUniform = many.time > 12 * few.time ? 3 : undefined;
    return [
      row(`6,000 tasks, ${name}, against 600`, many.time, few.time, ' ms', 12),
      row('The same, against 6,000 of one size', many.time, uniform.time, ' ms', ofUniform),
    ];
  });
  if (hasLogs) {
    const [all, one] = medians(3, simulationOf('log', KTH, Infinity), simulationOf('log', KTH, 1));
    rows.push(
      row("Conservative backfill on KTH's log, against EASY", all.time, one.time, ' ms', 10),
    );
  }
  printTable('The queue: whole simulations', ['Measure', 'Hard', 'Easy', 'Ratio', 'Target'], rows);
}

function row(title, ours, theirs, unit, target) {
  return [title, figure(ours) + unit, figure(theirs) + unit, ...atMost(ours / theirs, target)];
}

async function printWaits() {
  const log = readLog(LOG);
  const { jobs } = log;
  const easy = measure(jobs, startsByEasy(log));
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
    const ours = measure(jobs, await startsByAllot(log, options));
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
  const [
    many,
    few,
    passing,
    preemptible,
    firm,
    fair,
    quota,
    borrow,
    plain,
    joins,
    fewJoins,
    placed,
    free,
  ] = medians(
    5,
    costOf('sizes', 10_000),
    costOf('sizes', 1000),
    costOf('passing'),
    costOf('end', 'preemptible'),
    costOf('end'),
    costOf('accounts', 'fair'),
    costOf('accounts', 'quota'),
    costOf('accounts', 'borrow'),
    costOf('accounts', 'none'),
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
      row(
        'A task passes 300 waiting ones: after 1,000 have, against at first',
        passing.late,
        passing.early,
        ' ms',
        3,
      ),
      row(
        'One of 5,000 running tasks ends: all preemptible, against none',
        preemptible.time,
        firm.time,
        ' ms',
        2,
      ),
      row(
        'A task of 100,000 in 1,000 accounts, with fair-share against without',
        fair.time,
        plain.time,
        ' ms',
        1.5,
      ),
      row('The same, with quota', quota.time, plain.time, ' ms', 2),
      row('The same, with quota and borrow', borrow.time, plain.time, ' ms', 2),
      row('1,000 nodes that join one by one, against 100', joins.time, fewJoins.time, ' ms', 15),
      row(
        'allocate on 1,000 nodes: a plugin rules one out, against none',
        placed.allocate,
        free.allocate,
        ' ms',
        2,
      ),
      row('The same, for a whole task', placed.task, free.task, ' ms'),
    ],
  );
}
