import { describe, expect, test } from 'vitest';
import { projectWith } from '../support/runs.ts';
import { dryRun } from '../../src/workflow/dry-run.ts';
import { loadJobspec } from 'allot/node';

const JOB = '#!/bin/bash\r\n\n# Fits a model.\n#SBATCH --mem=700M\necho hello\n';
const FILES = {
  'job.sh': JOB,
  'my scripts/fit.py': JOB,
  'off.sh': '#!/bin/sh\n##SBATCH --mem=1G\necho\n#SBATCH --mem=2G\n',
};

function plan(task, slurm = {}) {
  const { path } = projectWith({ ...FILES, 'j.yaml': { tasks: [{ name: 'a', ...task }] } });
  const options = { dir: path('run'), executor: 'slurm', slurm: { fit: false, ...slurm } };
  return dryRun(loadJobspec(path('j.yaml')), options);
}

describe('#SBATCH lines that Slurm would not see', () => {
  test.each([
    { command: ['./job.sh'] },
    { command: ['bash', '-e', 'job.sh', 'x'] },
    { command: ['bash', '-c', 'echo a; ./job.sh'] },
    { command: ['./job.sh'], before: 'module load x' },
    { command: 'module load x\nN=1 time ./job.sh > out' },
    { command: 'cd "my scripts" && python3 fit.py' },
    { command: './$item.sh', each: ['job'] },
    { command: 'fit.py', env: { PATH: 'my scripts' } },
    { command: '#SBATCH --time=7\necho hello' },
  ])('refuse %j', async (task) => {
    await expect(plan(task)).rejects.toThrow(/^task "a": .* has #SBATCH lines.*ignoreSbatchLines/);
  });

  test.each([
    [{ command: 'sbatch --wait job.sh' }],
    [{ command: 'sbatch <<E\n#!/bin/sh\n#SBATCH --time=7\nE' }],
    [{ command: 'cp job.sh copy.sh # ; ./job.sh' }],
    [{ command: './off.sh; ./absent.sh; /dev/zero' }],
    [{ command: './job.sh', local: true }],
    [{ command: './job.sh', executorOptions: { slurm: { ignoreSbatchLines: true } } }],
    [{ command: './job.sh' }, { ignoreSbatchLines: true }],
  ])('do not refuse %j', async (task, slurm?) => {
    expect(await plan(task, slurm)).toMatchObject([{ action: 'run' }]);
  });
});

test('a requirement that Slurm cannot be asked for is refused', async () => {
  await expect(
    plan({ command: 'x', requires: { field: 'cpu.target', match: 'arm64' } }),
  ).rejects.toThrow('Slurm cannot be asked for cpu.target');
});
