// What a whole simulation costs. Prints milliseconds of cpu time, and the mean wait in hours.
import { GB, MB } from 'allot';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { createRandom } from '../../test/support/random.js';
import { cpuTime } from '../measure.js';
import { measure, readLog, startsByAllot } from './log.js';

const MINUTE = 60_000;
const { between, chance } = createRandom(1);

const nodes = (names) => ({
  type: 'node',
  names,
  with: [
    { type: 'core', count: 8 },
    { type: 'memory', size: '64 GB' },
    { type: 'gpu', count: 2 },
  ],
});
const limit = () => between(31, 600) * MINUTE;
const varied = () => ({ cpus: between(1, 8), memory: between(1000, 60_000) * MB, time: limit() });

/** Each gives one task, and the options for so many. All run on eight nodes. */
const WORKLOADS = {
  uniform: [() => ({ resources: { cpus: 2, time: 60 * MINUTE } })],
  varied: [() => ({ resources: varied() })],
  shares: [
    () => ({
      resources: {
        cpus: between(1, 2000) / 1000,
        accelerator: between(1, 999) / 1000,
        time: limit(),
      },
    }),
  ],
  preemption: [
    (at) => ({
      at: at * 20_000,
      priority: between(0, 5),
      preemptible: chance(0.7),
      resources: { ...varied(), memory: between(1, 60) * GB },
    }),
  ],
  changing: [
    () => ({ resources: varied() }),
    (count) => ({
      cluster: { elastic: true, resources: [nodes('w[0-7]')] },
      plugins: [retry({ retries: 99 })],
      events: Array.from({ length: count / 10 }, (_, at) => ({
        at: (at + 1) * 15 * MINUTE,
        remove: `w${at}`,
        add: nodes(`w${at + 8}`),
      })),
    }),
  ],
};

async function ofWorkload(name, count) {
  const [taskAt, optionsFor] = WORKLOADS[name];
  const tasks = Array.from({ length: count }, (_, at) => ({
    name: 'task',
    needs: { time: between(1, 30) * MINUTE },
    ...taskAt(at),
  }));
  const options = { cluster: { resources: [nodes('w[0-7]')] }, ...optionsFor?.(count) };
  let results;
  const time = await cpuTime(async () => (results = await simulate(tasks, options)));
  if (results.some(({ status }) => status !== 'completed')) throw new Error('A task was lost.');
  const waits = results.map(
    ({ attempts: [{ submit, start }] }) => (start - submit) / (60 * MINUTE),
  );
  return { time, wait: waits.reduce((a, b) => a + b) / count };
}

async function ofLog(file, depth, most) {
  const log = readLog(file, most);
  let starts;
  const time = await cpuTime(
    async () => (starts = await startsByAllot(log, depth > 1 ? { backfill: { depth } } : {})),
  );
  return { time, wait: measure(log.jobs, starts).wait };
}

const [name, ...args] = process.argv.slice(2);
// A small round comes first, or the compiler's work would count against the smaller workload.
if (name !== 'log') await ofWorkload(name, 300);
const result =
  name === 'log'
    ? ofLog(args[0], Number(args[1]), Number(args[2] ?? Infinity))
    : ofWorkload(name, Number(args[0]));
console.log(JSON.stringify(await result));
