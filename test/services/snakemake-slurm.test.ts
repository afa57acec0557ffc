// `allot serve --executor` on a real Slurm, for a real Snakemake and for a plain client.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { serving } from '../serve/client.ts';
import { startSlurm } from './slurm.ts';
import { GROWING, logOf, pythonPath, snakefileOf, workflowWith } from './snakemake.ts';

let slurm;
beforeAll(pythonPath, 600_000);
beforeAll(async () => void (slurm = await startSlurm()));
afterAll(() => slurm?.close());

test('sizes reach sbatch, memory grows after a kill, and a timeout grows only time', async () => {
  const job = '$SLURM_MEM_PER_NODE $(squeue -h -j $SLURM_JOB_ID -o "%l %P %a")';
  const { run, lines, records } = workflowWith(
    {
      'allot.config.json': {
        plugins: ['retry', 'scale'],
        executor: 'slurm',
        slurm: { pollInterval: '1s' },
      },
      Snakefile: snakefileOf({
        ...GROWING,
        gpu: ['resources: gres="gpu:a100:1"', 'echo $CUDA_VISIBLE_DEVICES > gpu.seen'],
        slow: [
          'resources: mem_mb=500, runtime=1, slurm_partition="long", slurm_account="lab"',
          `echo {resources.runtime} ${job} >> slow.seen; [ {resources.runtime} = 2 ] || sleep 300`,
        ],
      }),
    },
    slurm.env,
  );
  await logOf(run());
  expect(lines('told.seen')).toEqual(['2 1024 1024', '2 2048 2048', '2 4096 4096']);
  expect(lines('killed.seen')).toEqual(['400', '800']);
  expect(records('killed')).toMatchObject([{ cause: 'out-of-memory' }, { status: 'COMPLETED' }]);
  expect(lines('gpu.seen')).toEqual(['0']);
  expect(records('gpu')).toMatchObject([{ accelerator: 1 }]);
  expect(lines('slow.seen')).toEqual(['1 500 1:00 long lab', '2 500 2:00 long lab']);
  expect(records('slow')).toMatchObject([
    { cause: 'timeout', account: 'lab' },
    { status: 'COMPLETED', peakRss: expect.any(Number) },
  ]);
});

test('a client runs an attempt as a job, and a plugin hears that it runs only once it does', async () => {
  vi.stubEnv('SLURM_CONF', slurm.env.SLURM_CONF);
  const where = `export default { name: 'where', onRunning: ({ nodes }) => console.log('runs on', nodes.join()) }`;
  const { call, prepare, end } = serving(
    { plugins: ['./where.mjs'], slurm: { pollInterval: '1s' } },
    { 'where.mjs': where },
    '--executor=slurm',
  );
  vi.unstubAllEnvs();
  const task = { name: 'a', command: 'sleep 3; exit 4', resources: { memory: '5 GB' } };
  const { attempt } = await call('acquire', { attempt: await prepare(task) });
  expect(await call('execute', { attempt })).toMatchObject({ exitCode: 4, nodes: ['n2'] });
  await expect(call('acquireGroup', { task })).rejects.toThrow('cannot hold one allocation');
  expect((await end()).stderr).toBe('runs on n2\n');
});
