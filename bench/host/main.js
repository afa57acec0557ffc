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

const COMMANDS = 2000;
export default function benchHost() {
  const noOps = (engine, tasks) => () =>
    inFreshProcess(new URL('overhead.js', import.meta.url), engine, tasks);
  const [few, many, peer] = medians(
    3,
    noOps('allot', 10_000),
    noOps('allot', 100_000),
    noOps('peer', 10_000),
  );
  const compare = (title, ours, theirs, unit, target) => [
    title,
    `${figure(ours)} ${unit}`,
    `${figure(theirs)} ${unit}`,
    ...atMost(ours / theirs, target),
  ];

  const rows = [
    compare('A no-op task, against p-queue with p-retry', few.time, peer.time, 'µs', 2),
    compare('Time for a task with 100,000 waiting, against 10,000', many.time, few.time, 'µs', 1.5),
    compare(
      'Memory for a task with 100,000 waiting, against 10,000',
      many.bytes,
      few.bytes,
      'B',
      1.5,
    ),
  ];
  rows.push(compare('Resuming 100,000 finished tasks, against 10,000', ...resumes(), 's', 12));
  const title = `allot run on ${figure(COMMANDS)} true commands, against GNU parallel`;
  if (spawnSync('parallel', ['--version']).status === 0)
    rows.push(compare(title, ...commands(), 's', 1));
  else rows.push([title, 'not run: install GNU parallel']);
  printTable('The host', ['Measure', 'allot', 'Peer', 'Ratio', 'Target'], rows);
}

function commands() {
  const cwd = scratchFolder();
  const jobs = availableParallelism();
  writeFileSync(join(cwd, 'jobspec.yaml'), `tasks: [{ command: ["true"], replicas: ${COMMANDS} }]`);
  writeFileSync(
    join(cwd, 'cluster.yaml'),
    `resources: [{ type: node, with: { type: core, count: ${jobs} } }]`,
  );

  const ours = seconds(cwd, process.execPath, [
    CLI,
    'run',
    'jobspec.yaml',
    '--cluster',
    'cluster.yaml',
  ]);
  const theirs = seconds(cwd, 'parallel', ['-j', `${jobs}`], 'true\n'.repeat(COMMANDS));
  return medians(3, ours, theirs).map(({ time }) => time);
}

function resumes() {
  const runs = [100_000, 10_000].map((tasks) => {
    const cwd = scratchFolder();
    inFreshProcess(new URL('resume.js', import.meta.url), cwd, tasks);
    return seconds(cwd, process.execPath, [CLI, 'run', 'jobspec.json', '--dir', 'run', '--resume']);
  });
  return medians(3, ...runs).map(({ time }) => time);
}

function seconds(cwd, program, args, input) {
  return () => {
    const start = performance.now();
    const { status, stderr } = spawnSync(program, args, { cwd, input, encoding: 'utf8' });
    if (status !== 0) throw new Error(`${program} failed: ${stderr}`);
    return { time: (performance.now() - start) / 1000 };
  };
}
