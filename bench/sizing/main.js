import { closeSync, existsSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import learn from 'allot/plugins/learn';
import { replay } from '../../dist/src/analysis/replay/replay.js';
import {
  atLeast,
  atMost,
  figure,
  inFreshProcess,
  medians,
  printTable,
  scratchFolder,
} from '../measure.js';
import { RELEASE, releasedBuild } from '../released.js';
import { rnaseqUnder } from './across-runs.js';
import { maxPlusTenth } from './policies.js';
import { DATA, fromLotaru, generated, textOf, traceOf, withoutInputs } from './workloads.js';

/** GB-hours wasted and failed attempts of re-implementations by the same protocol, measured apart. */
const BASELINES = {
  sizey_eager: { Tovar: [2292, 298], Witt: [3234, 158], Ponder: [2620, 17] },
  sizey_methylseq: { Tovar: [19_174, 277], Witt: [5466, 95], Ponder: [9605, 23] },
  sizey_chipseq: { Tovar: [405, 557], Witt: [303, 188], Ponder: [308, 14] },
  sizey_iwd: { Tovar: [9.2, 567], Witt: [4, 97], Ponder: [4.6, 0] },
};
const OTHERS = ['ichnos_chipseq', 'ichnos_rnaseq_run1'];
const CAUTIONS = [0, 0.3, 1, 3, 10, 30, 100];

export default async function benchSizing() {
  const hasData = existsSync(DATA);
  if (hasData) {
    await againstBaselines();
    await tradeOff();
    await acrossRuns();
  } else console.log(`\nReal traces: not run. There are none in ${DATA}. Set ALLOT_TEST_DATA.`);
  await inputSize(hasData ? ['lotaru_atacseq', 'lotaru_chipseq', 'lotaru_eager'] : []);
  scale();
}

/** The totals of the recorded run, and then of each plugin. */
async function totals(text, ...plugins) {
  const policies = plugins.map((plugin) => ({ name: plugin.name, plugins: [plugin] }));
  const result = await replay(await traceOf(text), { policies });
  return [result.baseline, ...result.policies].map(({ total }) => total);
}

async function againstBaselines() {
  const cell = ([wasted, failures]) => `${figure(wasted)} / ${failures}`;
  const rows = [];
  for (const name of [...Object.keys(BASELINES), ...OTHERS]) {
    const [recorded, ...replayed] = await totals(textOf(name), maxPlusTenth(), learn());
    const [simple, ours] = replayed.map((one) => cell([one.memory.wasted, one.failedAttempts]));
    const others = BASELINES[name] ? Object.values(BASELINES[name]).map(cell) : ['', '', ''];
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
    const [waste, target] = atMost(ratio, 0.65);
    const targets = caution === 1 ? `${target}, ≤ 4${failures <= 4 ? '' : ' MISSED'}` : '';
    return [`${caution}`, waste, figure(failures), `${sum((one) => one.lostTasks)}`, targets];
  });
  const header = ['caution', 'Waste against Ponder', 'Failures in 100 tasks', 'Lost', 'Targets'];
  printTable('learn: waste against failures', header, rows);
}

async function acrossRuns() {
  const all = { cpus: true, time: true };
  const policies = [
    ['Memory, with history', {}, true],
    ['Memory, cpus and time, with no history', all, false],
    ['Memory, cpus and time, with history', all, true, 0.6],
  ];
  const rows = [];
  for (const [title, options, hasHistory, target] of policies) {
    const { cost, failures, lostTasks } = await rnaseqUnder(options, hasHistory);
    const [ratio, limit] = atMost(cost, target);
    const targets = target ? `${limit}, ≤ 3${failures <= 3 ? '' : ' MISSED'}` : '';
    rows.push([title, ratio, figure(failures), `${lostTasks}`, targets]);
  }
  const header = [
    'learn sizes',
    'Cost against recorded',
    'Failures in 100 tasks',
    'Lost',
    'Targets',
  ];
  printTable('learn: a second run of rnaseq', header, rows);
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
  const build = releasedBuild();
  // A shared machine's speed drifts, so allot is timed on both sides of the release.
  const [few, before, released, after] = [[small], [large], [large, build], [large]].map((args) =>
    replay(...args),
  );
  const many = {
    seconds: (before.seconds + after.seconds) / 2,
    bytes: Math.max(before.bytes, after.bytes),
  };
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
      [
        `Speed for 1,000,000 rows, against ${RELEASE}`,
        `${figure(many.seconds)} s`,
        `${figure(released.seconds)} s`,
        ...atLeast(released.seconds / many.seconds, 3),
      ],
      compare(
        `Peak memory for 1,000,000 rows, against ${RELEASE}`,
        many.bytes / GB,
        released.bytes / GB,
        'GB',
        1,
      ),
      compare('A task after 200,000 records, against 200', long.micros, short.micros, 'µs', 1.25),
    ],
  );
}
