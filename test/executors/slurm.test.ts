// What needs no running Slurm. test/services/slurm.test.ts has the rest.
import { createHost, GB, MB } from 'allot';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { outcomeOf } from '../../src/executors/slurm/ending.ts';
import { flagsFor } from '../../src/executors/slurm/flags.ts';
import { readAccounts, readQueue } from '../../src/executors/slurm/jobs.ts';
import { readSite } from '../../src/executors/slurm/site.ts';
import { folderWith } from '../support/cli.ts';
import { plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

const PARTITIONS = `PartitionName=cpu Default=YES MaxNodes=UNLIMITED MaxTime=1-00:00:00 MaxCPUsPerNode=UNLIMITED MaxMemPerNode=UNLIMITED
PartitionName=gpu Default=NO MaxNodes=2 MaxTime=UNLIMITED MaxCPUsPerNode=24 MaxMemPerNode=65536`;
const nodeLine = (name, more) => `NodeName=${name} ${more} OS=Linux 5.14 #1 SMP TmpDisk=0`;
const NODES = [
  nodeLine(
    'c1',
    'Arch=x86_64 CPUTot=64 AvailableFeatures=ib,zen Gres=(null) RealMemory=257000 MemSpecLimit=1000 Partitions=cpu',
  ),
  nodeLine(
    'c2',
    'Arch=x86_64 CPUTot=64 AvailableFeatures=ib,ice Gres=(null) RealMemory=128000 Partitions=cpu',
  ),
  nodeLine(
    'c3',
    'Arch=aarch64 CPUEfctv=30 CPUTot=32 AvailableFeatures=(null) Gres=(null) RealMemory=64000 Partitions=cpu',
  ),
  nodeLine(
    'g1',
    'CPUTot=32 AvailableFeatures=(null) Gres=gpu:a100:2(S:0,1),gpu:t4:1(S:0),shard:8 RealMemory=500000 Partitions=gpu',
  ),
].join('\n');

async function flags(task, patch?) {
  const site = readSite(PARTITIONS, NODES);
  const host = await createHost({
    fleet: site.fleet,
    plugins: [plugin('size', { beforeSubmit: () => patch })],
  });
  return flagsFor(await host.prepare({ name: 't', queue: 'cpu', ...task }), site)
    .slice(1)
    .join(' ');
}

const cores = (count) => ({ type: 'core', count });
const onNodes = (...requires) => ({ shape: { type: 'node', requires, with: cores(1) } });
const ONE = '--nodes=1 --ntasks-per-node=1 --cpus-per-task=1';

test.each([
  [{ resources: { memory: '1.5 GB', time: '61s', disk: '1 GB' } }, `${ONE} --mem=1536M --time=2`],
  [
    { queue: 'gpu', resources: { accelerator: { count: 2, type: 'a100' } } },
    `${ONE} --gres=gpu:a100:2`,
  ],
  [
    { shape: { type: 'node', count: '2-3' } },
    '--nodes=2-3 --ntasks-per-node=1 --cpus-per-task=1 --mem=0 --exclusive',
  ],
  [
    { shape: { type: 'slot', count: 2, with: { type: 'node', with: cores(4) } } },
    '--nodes=2 --ntasks-per-node=1 --cpus-per-task=4 --mem=0 --exclusive',
  ],
  [
    { shape: { type: 'node', count: 2, with: { type: 'slot', count: 4, with: cores(2) } } },
    '--nodes=2 --ntasks-per-node=4 --cpus-per-task=2',
  ],
  [
    { shape: { type: 'slot', count: 9, with: [cores(2), { type: 'memory', size: '1 GB' }] } },
    '--ntasks=9 --cpus-per-task=2 --mem-per-cpu=512M',
  ],
  [{ shape: { type: 'node', replicas: 3, with: cores(2) } }, '--ntasks=3 --cpus-per-task=2'],
  [{ shape: cores(4) }, '--nodes=1 --ntasks-per-node=1 --cpus-per-task=4'],
  [
    onNodes({ field: 'ib', exists: true }, { field: 'feature', match: ['zen', 'ice', 'none'] }),
    `${ONE} --constraint=ib&(zen|ice)`,
  ],
  [onNodes({ field: 'cpu.target', match: 'arm64' }), `${ONE} --exclude=c[1-2]`],
])('%j is asked for by %s', async (task, expected) => {
  expect(await flags(task)).toBe(expected);
});

test.each([
  ['cpu', '--cpus-per-task=64 --mem=256000M --time=1440'],
  ['gpu', '--cpus-per-task=24 --mem=65536M --time=6000'],
])(
  'what a plugin chose is lowered to the nodes and limits of the partition %s',
  async (queue, expected) => {
    expect(
      await flags({ queue }, { resources: { cpus: 500, memory: '9 TB', time: '100h' } }),
    ).toContain(expected);
  },
);

test("the config's partition may be a list, and must exist", async () => {
  const { fleet, partition: queue } = readSite(PARTITIONS, NODES, 'cpu,gpu');
  const host = await createHost({ fleet });
  expect((await host.prepare({ name: 't', queue, resources: { accelerator: 3 } })).queue).toBe(
    'cpu,gpu',
  );
  expect(() => readSite(PARTITIONS, NODES, 'cpus')).toThrow(
    /no partition "cpus". Did you mean "cpu"/,
  );
});

describe('away from Slurm', () => {
  // Slurm's programs may be installed, and with no config they would look for a controller.
  beforeAll(() => void vi.stubEnv('PATH', ''));
  afterAll(() => void vi.unstubAllEnvs());
  const project = (jobspec, files = {}) =>
    projectWith({ 'j.yaml': jobspec, ...files }, ['--executor', 'slurm'], { PATH: '' });

  test.each([
    [{ type: 'node', with: { type: 'socket', with: cores(1) } }, 'the type socket'],
    [{ type: 'node', with: cores('2-4') }, 'a range of the type core'],
    [
      { with: [{ type: 'node' }, { type: 'node', with: cores(1) }] },
      'nodes or slots of different kinds',
    ],
    [{ accelerator: { count: 1, memory: '40 GB' } }, 'gpu with memory ≥ 40 GB'],
  ])('%j is refused by name', async (resources, what) => {
    const options = { executor: 'slurm', cluster: {}, simulated: true };
    await expect(
      project({ tasks: [{ name: 'odd', resources, command: 'x' }] }).resume(options),
    ).rejects.toThrow(`task "odd": Slurm cannot be asked for ${what}`);
  });

  test.each(['--partition=long', '-Mother', '--array=1-3', '--qos high'])(
    'the argument %s is refused',
    async (flag) => {
      await expect(
        project({ tasks: [{ command: 'x' }] }).resume({
          executor: 'slurm',
          slurm: { args: [flag] },
        }),
      ).rejects.toThrow(/^slurm.args\[0\]: /);
    },
  );

  test('a group is refused by name', async () => {
    const groups = [{ name: 'g', resources: { cpus: 1 }, tasks: [{ command: 'x' }] }];
    expect(await project({ groups }).run('--dry-run')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('group "g": the executor "slurm" cannot hold one allocation'),
    });
  });

  test('a run says that Slurm is missing, and a dry run still prints the sbatch lines', async () => {
    const slurm = { partition: 'short', account: 'lab', args: ['--comment=a b'] };
    const { run } = project(
      { tasks: [{ name: 'a', command: 'x', resources: { memory: '1 GB' } }] },
      { 'allot.config.yaml': { slurm } },
    );
    expect(await run()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot run scontrol: it is not on the PATH'),
    });
    expect((await run('--dry-run')).stdout).toContain(
      `sbatch '--comment=a b' --account=lab --partition=short ${ONE} --mem=1024M --job-name=a.`,
    );
  });

  test('shares are rounded up, and that is said once', async () => {
    const tasks = [{ command: 'x', replicas: 3, resources: { cpus: 1.5, accelerator: 0.25 } }];
    const { stdout, stderr } = await project({ tasks }).run('--dry-run');
    expect(stdout).toContain('--cpus-per-task=2 --gres=gpu:1 ');
    expect(stderr.match(/shares of them are rounded up/g)).toHaveLength(1);
  });
});

describe('how a job ended', () => {
  const ending = (job, files = {}) =>
    outcomeOf(job, folderWith({ started: '7 c1 0,1', ...files }).dir);
  const accounted = (state, code, peak = '') =>
    readAccounts(
      `7|${state}|10|20|c1|${code}||1-02:00:01|a\n7.batch|${state}|10|20|c1|${code}|${peak}|00:01.500|batch\n7.0|FAILED|10|20|c1|1:0|1024K|00:00:00|srun\n`,
    )[0];
  const queued = (state, status) => readQueue(`7|${state}|10|20|c1|${status}|None|a\n`)[0];
  const OOM_KILL =
    'slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch. Some of the step tasks have been OOM Killed.';

  test.each([
    [
      accounted('OUT_OF_MEMORY', '0:125', '1.50G'),
      {},
      { cause: 'out-of-memory', exitCode: 137, usage: { peakRss: 1.5 * GB, cpuTime: 93_601_000 } },
    ],
    [queued('OUT_OF_MEMORY', 253), {}, { cause: 'out-of-memory', exitCode: 137 }],
    [queued('COMPLETED', 0), { stderr: OOM_KILL, exit: '0' }, { cause: 'out-of-memory' }],
    [accounted('CANCELLED by 1000', '0:15'), {}, { cause: 'cancelled', exitCode: 143 }],
    [queued('FAILED', '137:0'), {}, { exitCode: 137 }],
    [queued('FAILED', '0:9'), {}, { exitCode: 137 }],
    [
      queued('PREEMPTED', 15),
      {},
      { cause: 'preempted', message: 'Slurm ended job 7 as PREEMPTED.' },
    ],
    [
      queued('FAILED', 768),
      { peak: '1024\n2048\n' },
      { exitCode: 3, hostname: 'c1', acceleratorIds: ['0', '1'], usage: { peakRss: 2 * MB } },
    ],
    [
      undefined,
      {
        stderr:
          '[2027-01-05] error: *** JOB 7 ON c1 CANCELLED AT 2027-01-05T10:00:00 DUE TO PREEMPTION ***',
        exit: '143',
      },
      { cause: 'preempted' },
    ],
    [
      undefined,
      { exit: '0\n0m0.1s 0m0s\n1m1s 0m0s' },
      { exitCode: 0, nativeId: '7', usage: { cpuTime: 61_100 } },
    ],
  ])('%j with %j is %j', (job, files, outcome) => {
    expect(ending(job, files)).toMatchObject(outcome);
  });

  test('has no usage if it had several nodes', () => {
    expect(ending(undefined, { started: '7 c[1-2]', exit: '0', peak: '1024' })).not.toHaveProperty(
      'usage',
    );
  });

  test("is unknown if Slurm has forgotten it and it left nothing, and another job's notice counts for nothing", () => {
    expect(
      ending(undefined, { stderr: '*** JOB 8 ON c1 CANCELLED AT 2027-01-05T10:00:00 ***' }),
    ).toBeUndefined();
  });
});
