// `allot run` as a whole: starting many short commands, and resuming a large run that has finished.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import {
  atMost,
  CLI,
  figure,
  inFreshProcess,
  medians,
  printTable,
  scratchFolder,
} from '../measure.js';
import benchGlobs from './globs.js';

const COMMANDS = 2000;
const JOURNAL = new URL('journal.js', import.meta.url);
const BY = new URL('by.js', import.meta.url);

export default function benchRuns() {
  const compare = (title, target, ...runs) => {
    const [ours, theirs] = medians(3, ...runs).map(({ time }) => time);
    return [title, `${figure(ours)} s`, `${figure(theirs)} s`, ...atMost(ours / theirs, target)];
  };
  const title = `allot run on ${figure(COMMANDS)} true commands, against GNU parallel`;
  printTable(
    'Runs',
    ['Measure', 'allot', 'Peer', 'Ratio', 'Target'],
    [
      spawnSync('parallel', ['--version']).status === 0
        ? compare(title, 1, ...commands())
        : [title, 'not run: install GNU parallel'],
      ...growthWithBy(),
      compare(
        'Resuming 100,000 finished tasks with outputs, against 10,000',
        12,
        resume(100_000),
        resume(10_000),
      ),
    ],
  );
  benchGlobs();
}

function growthWithBy() {
  const [large, small] = medians(
    3,
    ...[10_000, 1000].map((rows) => () => inFreshProcess(BY, rows)),
  );
  const row = (title, key, format) => [
    `10,000 rows that wait by batch, against 1,000: ${title}`,
    format(large[key]),
    format(small[key]),
    ...atMost(large[key] / small[key], 12),
  ];
  return [
    row('cpu time', 'time', (time) => `${figure(time)} s`),
    row('disk', 'bytes', (bytes) => `${figure(bytes / 2 ** 20)} MB`),
  ];
}

function commands() {
  const cwd = scratchFolder();
  const jobs = availableParallelism();
  writeFileSync(join(cwd, 'jobspec.yaml'), `tasks: [{ command: ["true"], replicas: ${COMMANDS} }]`);
  writeFileSync(
    join(cwd, 'cluster.yaml'),
    `resources: [{ type: node, with: { type: core, count: ${jobs} } }]`,
  );
  return [
    seconds(cwd, process.execPath, [CLI, 'run', 'jobspec.yaml', '--cluster', 'cluster.yaml']),
    seconds(cwd, 'parallel', ['-j', `${jobs}`], 'true\n'.repeat(COMMANDS)),
  ];
}

function resume(tasks) {
  const cwd = scratchFolder();
  const { status } = inFreshProcess(JOURNAL, cwd, tasks);
  if (status !== 'completed') throw new Error(`The run to resume ended as ${status}.`);
  const command = [process.execPath, CLI, 'run', 'jobspec.json', '--dir', 'run', '--resume'];
  const timed = ['-c', `TIMEFORMAT='%R %U %S'; time "$@"`, 'bash', ...command];
  // As in `microsOf`, the lesser of elapsed and cpu time leaves out only waiting for a core.
  return () => {
    const [elapsed, user, system] = run(cwd, 'bash', timed).match(/\S+/g).slice(-3).map(Number);
    return { time: Math.min(elapsed, user + system) };
  };
}

function seconds(cwd, program, args, input) {
  return () => {
    const start = performance.now();
    run(cwd, program, args, input);
    return { time: (performance.now() - start) / 1000 };
  };
}

/** Gives its stderr. */
function run(cwd, program, args, input) {
  const { status, stderr } = spawnSync(program, args, { cwd, input, encoding: 'utf8' });
  if (status !== 0) throw new Error(`${program} failed: ${stderr}`);
  return stderr;
}
