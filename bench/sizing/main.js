import { closeSync, existsSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import learn from 'allot/plugins/learn';
import { replay } from '../../dist/src/analysis/replay/replay.js';
import { atMost, figure, inFreshProcess, medians, printTable, scratchFolder } from '../measure.js';
import { figuresOf, FIRST_RUNS, onLargerInputs, PAIRS, together } from './new-data.js';
import { maxPlusTenth } from './policies.js';
import {
  atRecordedTimes,
  DATA,
  fromLotaru,
  generated,
  textOf,
  traceOf,
  withoutInputs,
} from './workloads.js';

/** GB-hours wasted and failed attempts of re-implementations by the same protocol, measured apart. */
const BASELINES = {
  sizey_eager: { Tovar: [2292, 298], Witt: [3234, 158], Ponder: [2620, 17] },
  sizey_methylseq: { Tovar: [19_174, 277], Witt: [5466, 95], Ponder: [9605, 23] },
  sizey_chipseq: { Tovar: [405, 557], Witt: [303, 188], Ponder: [308, 14] },
  sizey_iwd: { Tovar: [9.2, 567], Witt: [4, 97], Ponder: [4.6, 0] },
};
const CAUTIONS = [0, 1, 10, 100];

export default async function benchSizing() {
  const hasData = existsSync(DATA);
  if (hasData) {
    await newData();
    await againstBaselines();
    await tradeOff();
  } else console.log(`\nReal traces: not run. There are none in ${DATA}. Set ALLOT_TEST_DATA.`);
  await inputSize(hasData ? ['lotaru_atacseq', 'lotaru_chipseq', 'lotaru_eager'] : []);
  scale();
}

/** The totals of the recorded run, and then of each plugin. */
async function totals(text, ...plugins) {
  const policies = plugins.map((plugin) => ({ name: plugin.name, plugins: [plugin] }));
  const result = await replay(atRecordedTimes(await traceOf(text)), { policies });
  return [result.baseline, ...result.policies].map(({ total }) => total);
}

async function againstBaselines() {
  const cell = ([wasted, failures]) => `${figure(wasted)} / ${failures}`;
  const rows = [];
  for (const name of Object.keys(BASELINES)) {
    const [recorded, ...replayed] = await totals(textOf(name), maxPlusTenth(), learn());
    const [simple, ours] = replayed.map((one) => cell([one.memory.wasted, one.failedAttempts]));
    const others = Object.values(BASELINES[name]).map(cell);
    rows.push([name, `${recorded.tasks}`, figure(recorded.memory.wasted), simple, ...others, ours]);
  }
  const header = ['Trace', 'Tasks', 'Recorded', 'Max + 10%', 'Tovar', 'Witt', 'Ponder', 'learn'];
  printTable('GB-hours wasted / failed attempts', header, rows);
}

async function tradeOff() {
  const plugins = CAUTIONS.map((caution) => learn({ caution }));
  const traces = [];
  for (const [name, { Ponder }] of Object.entries(BASELINES))
    traces.push({ ponder: Ponder[0], results: (await totals(textOf(name), ...plugins)).slice(1) });

  const rows = CAUTIONS.map((caution, i) => {
    const sum = (of) => traces.reduce((so, { results, ponder }) => so + of(results[i], ponder), 0);
    const ratio = Math.exp(
      sum((one, ponder) => Math.log(one.memory.wasted / ponder)) / traces.length,
    );
    const failures = (100 * sum((one) => one.failedAttempts)) / sum((one) => one.tasks);
    const [waste, target] = atMost(ratio, 1);
    const targets = caution === 1 ? target : '';
    return [`${caution}`, waste, figure(failures), `${sum((one) => one.lostTasks)}`, targets];
  });
  const header = ['caution', 'Waste against Ponder', 'Failures in 100 tasks', 'Lost', 'Targets'];
  printTable('learn: waste against failures', header, rows);
}

async function newData() {
  const measure = async (pairs) => {
    const runs = [];
    for (const [past, name] of pairs) {
      const [ours, serial] = await figuresOf(name, past, {}, { cpus: 'serial' });
      runs.push({ title: past ? `${past}, then ${name}` : name, ours, serial });
    }
    const of = (key) => together(runs.map((run) => run[key]));
    return [...runs, { title: 'Together', ours: of('ours'), serial: of('serial') }];
  };
  const print = (title, runs) =>
    printTable(
      title,
      ['Run', 'Cost', 'GB-hours', 'Failures in 100', 'Time', 'Cost with cpus: serial', 'Its time'],
      runs.map(({ title, ours, serial }) => [
        title,
        ...[ours.cost, ours.memory].map((ratio) => ratio.toFixed(2)),
        ours.failures.toFixed(1),
        ...[ours.time, serial.cost, serial.time].map((ratio) => ratio.toFixed(2)),
      ]),
    );
  const [firsts, pairs] = [
    await measure(FIRST_RUNS.map((name) => [undefined, name])),
    await measure(PAIRS),
  ];
  print("learn: first runs, against the pipeline's own requests", firsts);
  print('learn: a history, and then other samples', pairs);

  const all = [...firsts, ...pairs].map(({ ours }) => ours);
  const trials = pairs.filter(({ title }) => title.includes('_trial,')).map(({ ours }) => ours);
  const first = firsts.at(-1).ours;
  const rows = [
    ['First runs: cost', first.cost, 0.83],
    ['First runs: failures in 100', first.failures, 2.5],
    ['First runs: time', first.time, 1.15],
    ['Other samples: cost', pairs.at(-1).ours.cost, 0.75],
    ['After a trial: failures in 100', together(trials).failures, 3],
    ['The dearest run: cost', Math.max(...all.map(({ cost }) => cost)), 1.02],
    ['Lost tasks', together(all).lost, 0],
    ['Inputs of 3 to 10 times any seen: failures in 100', (await onLargerInputs()).failures, 2],
  ];
  printTable(
    'learn: targets',
    ['Measure', 'Measured', 'Target'],
    rows.map(([title, value, most]) => [
      title,
      figure(value),
      `≤ ${most}${value <= most ? '' : ' MISSED'}`,
    ]),
  );
}

async function inputSize(names) {
  const workloads = [
    ['generated', [...generated(1000, 2)].join(''), 0.5],
    ...names.map((name) => [name, fromLotaru(textOf(name)), 1.05]),
  ];
  const wasteOn = async (text) => (await totals(text, learn()))[1].memory.wasted;
  const rows = [];
  for (const [name, text, target] of workloads) {
    const [using, ignoring] = [await wasteOn(text), await wasteOn(withoutInputs(text))];
    rows.push([name, figure(using), figure(ignoring), ...atMost(using / ignoring, target)]);
  }
  const header = ['Workload', 'With input size', 'Without', 'Ratio', 'Target'];
  printTable('learn: GB-hours wasted', header, rows);
}

function scale() {
  const script = new URL('scale.js', import.meta.url);
  const folder = scratchFolder();
  const [small, large] = [100_000, 1_000_000].map((rows) => {
    const file = join(folder, `${rows}.csv`);
    const descriptor = openSync(file, 'w');
    for (const line of generated(rows, 50)) writeSync(descriptor, withoutInputs(line));
    closeSync(descriptor);
    return file;
  });
  const replay = (...args) => inFreshProcess(script, 'replay', ...args);
  const [few, many] = [small, large].map((file) => replay(file));
  const [short, long] = medians(
    3,
    ...[200, 200_000].map((count) => () => inFreshProcess(script, 'history', count)),
  );
  const compare = (title, ours, theirs, unit, target) => [
    title,
    `${figure(ours)} ${unit}`,
    `${figure(theirs)} ${unit}`,
    ...atMost(ours / theirs, target),
  ];
  printTable(
    'Replay under learn, at scale',
    ['Measure', 'Large', 'Against', 'Ratio', 'Target'],
    [
      compare('Time for 1,000,000 rows, against 100,000', many.seconds, few.seconds, 's', 12),
      ['Peak memory for 1,000,000 rows', `${figure(many.bytes / GB)} GB`],
      compare('A task after 200,000 records, against 200', long.micros, short.micros, 'µs', 1.25),
    ],
  );
}
