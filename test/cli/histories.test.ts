import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { SACCT_COMMAND } from '../../src/history/readers/sacct/read.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { reportPage, reportTask, SACCT, seqeraPage, seqeraTask } from '../support/histories.ts';

const SEQERA = seqeraPage([
  seqeraTask(1, { status: 'FAILED', exit: 143, errorAction: 'RETRY', cost: 0.25 }),
  seqeraTask(2, { name: 'WF:ALIGN (s1)', attempt: 2, submit: '2025-09-18T14:06:00Z' }),
  seqeraTask(3, { cost: null }),
]);
const project = (more) =>
  folderWith({ jobs: SACCT, 'run.json': SEQERA, 'run.html': reportPage([reportTask(1)]), ...more });

test('each command takes several histories of any kinds, one of them from stdin', async () => {
  const { start } = project();
  const run = (...args) => {
    const { child, ended } = start(args);
    child.stdin.end(SACCT);
    return ended;
  };
  const all = ['run.json', '-', 'run.html'];
  expect((await run('replay', ...all, '--json')).json.recorded.total.tasks).toBe(6);
  expect((await run('advise', ...all, '--json')).json.processes).toHaveLength(4);
  expect((await run('report', ...all)).stdout).toContain('run.json and 2 more');
  const learning = ['replay', 'jobs', '--plugin', 'learn', '--json'];
  const [cold, taught] = [await run(...learning), await run(...learning, '--history', '-')];
  expect(taught.json.policies[0].saving.memory.saved).toBeGreaterThan(
    cold.json.policies[0].saving.memory.saved,
  );
});

describe('--by', () => {
  const reservedIn = ({ processes }) =>
    Object.fromEntries(processes.map(({ process, memory }) => [process, memory.reserved]));

  test('sums by user or account, and counts every node of a job', async () => {
    const { allot } = project();
    const { json } = await allot('replay', 'jobs', '--by', 'user', '--plugin', 'retry', '--json');
    expect(reservedIn(json.recorded)).toEqual({ ann: 32, bob: 144 });
    expect(reservedIn(json.policies[0])).toEqual({ ann: 32, bob: 144 });
    const { stdout } = await allot('replay', 'jobs', '--by', 'account');
    expect(stdout).toMatch(/By account:\nbio +2 +48 +38 .*\nphys +1 +128 +112 /);
  });

  test('goes with --html, whose page ranks both processes and users', async () => {
    const { stdout } = await project().allot('replay', 'jobs', '--by', 'user', '--html');
    expect(stdout).toMatch(/data-ranking="memory">.*align_#.*id="users"/s);
  });

  test('is refused for a history that names nobody', async () => {
    const { code, stderr } = await project().allot('replay', 'run.json', '--by', 'user');
    expect([code, stderr]).toEqual([2, expect.stringContaining('names no user')]);
  });
});

describe('a billed cost', () => {
  test('is shown for the recorded run alone, with what it leaves out', async () => {
    const { allot } = project();
    const { json } = await allot('replay', 'run.json', '--plugin', 'learn', '--json');
    expect(json.recorded).toMatchObject({ total: { billed: 0.75 }, processes: [{ billed: 0.75 }] });
    expect(JSON.stringify([json.baseline, json.policies])).not.toMatch(/billed|cost/);
    const { stdout } = await allot('replay', 'run.json');
    expect(stdout).toMatch(/billed.*\nrecorded .* 0\.75 /);
    expect(stdout).toMatch(/0\.25 went on work lost with a spot machine.*1 task with no cost/);
    expect((await allot('advise', 'run.json')).stderr).not.toMatch(/billed/i);
  });

  test('gives way to --price', async () => {
    const { stdout, json } = await project().allot(
      'replay',
      'run.json',
      '--price',
      'cpu=1',
      '--json',
    );
    expect(json.recorded.total.cost.reserved).toBe(12);
    expect(stdout).not.toMatch(/billed/i);
  });
});

describe('advice for Slurm', () => {
  const blockOf = (text, name) => text.split('\n\n').find((block) => block.includes(`"${name}"`));

  test('is the default for sacct, and leaves the cpus of a parallel job alone', async () => {
    const { stdout, stderr } = await project().allot('advise', 'jobs');
    expect(blockOf(stdout, 'align_# (ann)')).toMatch(
      /\n#SBATCH --cpus-per-task=2\n#SBATCH --mem=\d+[MG]\n#SBATCH --time=\d\d:\d\d:00\n?$/,
    );
    expect(blockOf(stdout, 'mpi')).toContain('#SBATCH --mem=6G');
    expect(blockOf(stdout, 'mpi')).not.toContain('--cpus-per-task');
    expect(stderr).toMatch(/saves \d+ GB-hours.*0 failed attempts/);
  });

  test('is given though a job of that name failed, since it sets no error strategy', async () => {
    const failed = SACCT.split('\n')[1].replace('10|', '9|').replace('COMPLETED|0:0', 'FAILED|1:0');
    const { stdout } = await project({ jobs: `${SACCT}${failed}\n` }).allot('advise', 'jobs');
    expect(blockOf(stdout, 'align_# (ann)')).toContain('#SBATCH --mem=');
  });

  test('keeps a request that its peak sits at, and speaks of the page cache', async () => {
    const { stdout } = await project({ jobs: SACCT.replace('4194304K', '16G') }).allot(
      'advise',
      'jobs',
    );
    expect(blockOf(stdout, 'align_# (ann)')).toMatch(/page cache[^]*--mem=16G/);
  });

  test('keeps a line break in a name inside its comment', async () => {
    const page = reportPage([
      reportTask(1, { process: 'a\nrm x', realtime: '72000000', time: '864000000' }),
    ]);
    const { stdout } = await project({ page }).allot('advise', 'page', '--format', 'slurm');
    expect(stdout).not.toMatch(/^[^#\n]/m);
    expect(stdout).toMatch(/--time=\d-\d\d:\d\d:00/);
  });
});

test('output of sacct with no memory is answered with the command, which the manual has too', async () => {
  const { stderr } = await project({ jobs: SACCT.replace(/^\d+\..*\n/gm, '') }).allot(
    'replay',
    'jobs',
  );
  expect(stderr).toContain(`do not give sacct -X. Run:\n  ${SACCT_COMMAND}`);
  expect(readFileSync(join(ROOT, 'docs/reference/histories.md'), 'utf8')).toContain(SACCT_COMMAND);
});
