// `allot serve --executor` on a real Slurm, for a real Snakemake and for a plain client.
import { MB } from 'allot';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { serving } from '../serve/client.ts';
import { startSlurm } from './slurm.ts';
import {
  againstPlain,
  GROWING,
  logOf,
  pythonPath,
  snakefileOf,
  workflowWith,
} from './snakemake.ts';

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

const ON_SLURM = { executor: 'slurm', slurm: { pollInterval: '1s' } };

test('a hostile policy changes no output on Slurm', async () => {
  const idioms = [
    'a heap on the left of a pipe',
    'threads less one',
    'a tmpdir by attempt',
    'split_by_cores',
    'piped_group',
  ];
  const { records } = await againstPlain(1, idioms, ON_SLURM, slurm.env);
  expect(records.every(({ nativeId, cause }) => nativeId ?? cause)).toBe(true);
});

test("MPI jobs and a rule's own flags reach Slurm as they are, and the log has each job's id", async () => {
  const { run, lines, records } = workflowWith(
    {
      'allot.config.json': { ...ON_SLURM, plugins: ['./small.mjs'] },
      'small.mjs': `export default { name: 'small', beforeSubmit: () => ({ resources: { cpus: 1, memory: '1 GB', time: '5m' } }) }`,
      Snakefile: snakefileOf({
        ranks: [
          'resources: mpi="srun", tasks=3, mem_mb=2000, runtime=10',
          'echo $({resources.mpi} printenv SLURM_PROCID | sort) $SLURM_MEM_PER_NODE > ranks.seen',
        ],
        spread: [
          'resources: mpi="srun", nodes=2, tasks_per_node=2, mem_mb=2000, runtime=10',
          '{resources.mpi} printenv SLURMD_NODENAME | sort | xargs > spread.seen',
        ],
        extra: [
          `resources: mem_mb=2000, runtime=10, gpu=1, cpus_per_gpu=2, slurm_extra="'--mem=3G -t 20 -p long'"`,
          'echo {threads} {resources.mem_mb} $(squeue -h -j $SLURM_JOB_ID -o "%m %l %P %C") > extra.seen',
        ],
      }),
    },
    slurm.env,
  );
  const log = await logOf(run());
  expect(lines('ranks.seen')).toEqual(['0 1 2 2000']);
  expect(lines('spread.seen')).toEqual(['n1 n1 n2 n2']);
  expect(lines('extra.seen')).toEqual(['1 2000 3G 20:00 long 2']);
  expect(records('extra')).toMatchObject([{ memory: 3072 * MB, time: 1_200_000, cpus: 2 }]);
  expect(records()).toHaveLength(3);
  for (const { process, nativeId } of records())
    expect(log).toContain(`allot: ${process} is slurm job ${nativeId}.`);
});

test('resources that cannot be obeyed are refused before the first job', async () => {
  const { run, has } = workflowWith(
    {
      'allot.config.json': ON_SLURM,
      Snakefile: snakefileOf({
        first: ['', 'true'],
        far: ['input: "first.out"; resources: clusters="elsewhere"', 'true'],
        many: ['input: "first.out"; resources: slurm_extra="--array=1-3"', 'true'],
      }),
    },
    slurm.env,
  );
  const log = await logOf(run(), 1);
  expect(log).toMatch(/the rule far: .*SLURM_CLUSTERS=elsewhere/);
  expect(log).toMatch(/the rule many: .*an attempt is one job/);
  expect(has('first.out')).toBe(false);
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
