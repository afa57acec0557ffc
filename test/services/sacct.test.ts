import { execFileSync, spawnSync } from 'node:child_process';
import { GB, MB } from 'allot';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { SACCT_COMMAND } from '../../src/history/readers/sacct/read.ts';
import { MINUTE } from '../../src/model/units.ts';
import { folderWith } from '../support/cli.ts';
import { historyOf } from '../support/histories.ts';
import { startSlurm } from './slurm.ts';

/** Slurm samples memory each second, so a peak is held for several. */
const holding = (megabytes, seconds = 5) =>
  `perl -e '$x = "x"; $x x= ${megabytes} * 2**20; sleep ${seconds}'`;

const JOBS = {
  slow: ['-t1', 'sleep 600'],
  busy: ['-c2', '-t5', `perl -e '$x = "x" x (40 * 2**20); 1 while (times)[0] < 4; sleep 2'`],
  killed: [`${holding(20, 3)}; exit 137`],
  steps: ['-c2', '--mem=2G', '-t50', `srun ${holding(100)}; srun ${holding(50)}`],
  array_7: ['-a1-3', '-c2', '--mem-per-cpu=150M', holding(20)],
  hungry: ['--mem=50M', holding(200, 60)],
  'hungry step': ['--mem=50M', `srun ${holding(200, 60)}`],
  mpi: ['-N2', '--ntasks-per-node=2', '--mem=400M', `srun ${holding(60)}`],
  'gpu|job': ['--gres=gpu:a100:2', 'exit 3'],
  requeued: [
    'test -n "$SLURM_RESTART_COUNT" || { sleep 2; scontrol requeue $SLURM_JOB_ID; sleep 60; }',
  ],
  held: ['--hold', 'true'],
};

let slurm;
const sacct = (...args) => `${slurm.ask('sacct', ...args)}\n`;
const advised = () => sacct(...SACCT_COMMAND.split(' ').slice(1));
const submit = (...args) =>
  slurm.ask('sbatch', '--parsable', '-o/dev/null', '-D', slurm.dir, ...args);

beforeAll(async () => {
  slurm = await startSlurm({
    accounting: true,
    settings: ['AccountingStorageTRES=gres/gpu,gres/gpu:a100'],
  });
  for (const [name, args] of Object.entries(JOBS))
    submit('-J', name, ...args.slice(0, -1), '--wrap', args.at(-1));
  const allEnded = () => {
    // Slurm would keep a requeued job waiting for two minutes.
    const waiting = slurm.ask('squeue', '-h', '-nrequeued', '-tPD', '-o%i');
    // The job may start between these two commands, and then the second fails.
    if (waiting)
      spawnSync('scontrol', ['update', `jobid=${waiting}`, 'StartTime=now'], { env: slurm.env });
    return slurm.ask('squeue', '-h', '-o%j') === 'held' && !advised().includes('RUNNING');
  };
  await vi.waitUntil(allEnded, { timeout: 240_000, interval: 1000 });
}, 360_000);
afterAll(() => slurm?.close());

const between = (least, most) =>
  expect.toSatisfy((bytes) => bytes >= least * MB && bytes < most * MB);

test.each([
  ['the command that allot prints', advised],
  ['every column, with -p', () => sacct('-p', '-D', '-oALL')],
  ['--delimiter=,', () => sacct(...SACCT_COMMAND.split(' ').slice(1), '--delimiter=,')],
  ['--noconvert', () => sacct(...SACCT_COMMAND.split(' ').slice(1), '--noconvert')],
])('%s gives the requests and causes that the jobs had', async (_, output) => {
  const { tasks, skipped, warnings, notes } = await historyOf(output());
  expect([skipped, warnings]).toEqual([[], []]);
  const of = (process) => tasks.filter(([first]) => first.process === process);
  const element = { status: 'COMPLETED', cpus: 2, memory: 300 * MB, peakRss: between(20, 50) };

  expect(of('steps')).toMatchObject([
    [{ status: 'COMPLETED', cpus: 2, memory: 2 * GB, time: 50 * MINUTE }],
  ]);
  expect(of('steps')[0][0].peakRss).toEqual(between(100, 130));
  expect(of('array_#')).toMatchObject([[element], [element], [element]]);
  expect(of('hungry')).toMatchObject([[{ cause: 'out-of-memory', memory: 50 * MB }]]);
  expect(of('hungry step')).toMatchObject([[{ cause: 'out-of-memory' }]]);
  expect(of('slow')).toMatchObject([[{ cause: 'timeout', time: MINUTE }]]);
  expect(of('mpi')).toMatchObject([
    [{ nodeCount: 2, cpus: 2, memory: 400 * MB, peakRss: between(120, 160) }],
  ]);
  expect(of('gpu|job')).toMatchObject([
    [{ cause: 'error', exit: 3, accelerator: 2, acceleratorType: 'a100' }],
  ]);
  expect(of('requeued')).toMatchObject([[{ cause: 'preempted' }, { status: 'COMPLETED' }]]);
  expect(of('killed')).toMatchObject([[{ cause: 'out-of-memory', exit: 137 }]]);
  expect(tasks).toHaveLength(12);
  expect(notes[0]).toContain('13 jobs that ended');
});

test("each job's use of cpus, memory and time agrees with reportseff's", async () => {
  const { allot, dir } = folderWith({ 'jobs.txt': advised() });
  const { json } = await allot('replay', 'jobs.txt', '--by', 'job', '--json');
  // reportseff shows only the last run of a requeued job.
  const jobs = json.jobs.filter(({ cause }) => cause !== 'preempted');
  const run = (program, args, env) =>
    execFileSync(program, args, { env: { ...process.env, ...env }, encoding: 'utf8' });
  run('python3', ['-m', 'venv', `${dir}/venv`]);
  run(`${dir}/venv/bin/pip`, [
    'install',
    '-q',
    '--disable-pip-version-check',
    'reportseff==2.10.3',
  ]);
  const format = '--format=JobID,CPUEff,MemEff,TimeEff';
  const printed = run(
    `${dir}/venv/bin/reportseff`,
    ['--parsable', '--no-color', format, ...jobs.map(({ id }) => id)],
    slurm.env,
  );
  const theirs = new Map(
    printed
      .trim()
      .split('\n')
      .map((line) => line.split('|'))
      .map(([id, ...cells]) => [id, cells]),
  );

  expect(jobs).toHaveLength(12);
  for (const { id, name, efficiency, runtime, cpus, nodes } of jobs) {
    // It prints tenths of a percent, and dashes for 0. It drops the milliseconds of the cpu time.
    const [cpu, memory, time] = theirs.get(id).map((cell) => parseFloat(cell) || 0);
    const gap = (ours = 0, other) => Math.abs(100 * ours - other);
    const oneSecond = (100 * 1000) / (runtime * cpus * nodes);
    expect(gap(efficiency.cpu, cpu), `cpus of ${name}`).toBeLessThan(0.11 + oneSecond);
    expect(gap(efficiency.time, time), `time of ${name}`).toBeLessThan(0.06);
    // On several nodes, it takes the largest task for each, where allot has their true total.
    expect(gap(efficiency.memory, memory), `memory of ${name}`).toBeLessThan(nodes > 1 ? 2 : 0.06);
  }
  const busy = jobs.find(({ process }) => process === 'busy');
  expect(busy.efficiency.cpu * busy.runtime * busy.cpus).toBeGreaterThan(3500);
}, 300_000);

test('Slurm takes the lines that advise prints', async () => {
  const { stdout } = await folderWith({ 'jobs.txt': advised() }).allot('advise', 'jobs.txt');
  const block = stdout.split('\n\n').find((text) => text.startsWith('# "steps"'));
  const { dir } = folderWith({ 'job.sh': `#!/bin/sh\n${block}\ntrue\n` });
  const id = submit('--hold', `${dir}/job.sh`);
  expect(slurm.ask('squeue', '-h', '-j', id, '-o%c %m %l')).toBe('1 1G 30:00');
});
