// What needs no running Slurm. test/services/slurm.test.ts has the rest.
import { createHost, GB, MB } from 'allot';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { outcomeOf } from '../../src/executors/slurm/ending.ts';
import { inheritedBy } from '../../src/executors/slurm/environment.ts';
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

async function allFlags(task, { patch, options, site = readSite(PARTITIONS, NODES) } = {}) {
  const host = await createHost({
    fleet: site?.fleet,
    plugins: [plugin('size', { beforeSubmit: () => patch })],
  });
  const attempt = await host.prepare({ name: 't', queue: 'cpu', ...task });
  return flagsFor(attempt, { args: [], ...options }, site ?? undefined, () => {}).join(' ');
}

const flags = async (task, patch?) => (await allFlags(task, { patch })).replace(/^\S+ /, '');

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

test.each([
  [{ memoryFlag: 'mem-per-cpu' }, '--partition=cpu @ --mem-per-cpu=512M'],
  [{ memoryFlag: 'none' }, '--partition=cpu @'],
  [{ args: ['--mem-per-cpu=1G'] }, '--partition=cpu @ --mem-per-cpu=512M'],
  [{ args: ['--mem-per-cpu=1G'], memoryFlag: 'mem' }, '--partition=cpu @ --mem=2048M'],
  [{ args: ['--mem=1G', '--mem-per-gpu=8G'] }, '--mem-per-gpu=8G --partition=cpu @'],
])('under %j a job has at most one memory flag', async (options, expected) => {
  expect(await allFlags({ resources: { cpus: 4, memory: '2 GB' } }, { options })).toBe(
    expected.replace('@', '--nodes=1 --ntasks-per-node=1 --cpus-per-task=4'),
  );
});

test("the user's constraint, excluded nodes and other generic resources hold beside the task's", async () => {
  const options = { args: ['-Czen|ice', '--exclude=c9', '--gres=scratch:10,gpu:3'] };
  const requires = [
    { field: 'ib', exists: true },
    { field: 'hostname', not: 'c1' },
  ];
  expect(await allFlags({ requires }, { options })).toMatch(
    / --constraint=\(zen\|ice\)&ib --exclude=c9,c1$/,
  );
  expect(await allFlags({ queue: 'gpu', resources: { accelerator: 1 } }, { options })).toMatch(
    / --gres=scratch:10,gpu:1$/,
  );
});

test("a plugin's requirements are sent, and its preferences, which could make a job wait, are not", async () => {
  const requires = [{ field: 'hostname', not: 'c2' }];
  const prefers = [[{ field: 'hostname', not: 'c1' }], [{ field: 'feature', match: 'zen' }]];
  expect(await flags({}, { requires, prefers })).toBe(`${ONE} --exclude=c2`);
});

test('with no site, nodes are asked for and avoided by name', async () => {
  const requires = [
    { field: 'hostname', match: 'c2' },
    { field: 'hostname', not: ['c3', 'c4'] },
  ];
  expect(await allFlags({ requires }, { site: null })).toMatch(
    / --exclude=c\[3-4\] --nodelist=c2$/,
  );
});

test.each([
  [{ queue: 'cpu, gpu' }, {}, 'cpu,gpu'],
  [{ queue: ['gpu', 'cpu'] }, { partitionChoice: 'first' }, 'gpu'],
  [{ queue: 'cpu,gpu', resources: { accelerator: 3 } }, {}, 'gpu'],
  [{ queue: 'cpu,gpu', resources: { time: '2d' } }, { partitionChoice: 'first' }, 'gpu'],
  [{ queue: 'cpu,gpu', shape: { type: 'node', count: 3 } }, {}, 'cpu'],
])('%j under %j is sent to %s', async (task, options, expected) => {
  expect((await allFlags(task, { options })).split(' ')[0]).toBe(`--partition=${expected}`);
});

test.each([
  ['MaxMemPerNode=UNLIMITED', 'MaxMemPerCPU            = 1000', '64000M', '30000M'],
  ['MaxMemPerNode=100000', 'MaxMemPerCPU            = 1000', '100000M', '64000M'],
  ['MaxMemPerCPU=2000', 'MaxMemPerNode           = UNLIMITED', '128000M', '60000M'],
  ['MaxMemPerNode=UNLIMITED', 'MaxMemPerNode           = UNLIMITED', '256000M', '0'],
])(
  "under %s and the cluster's %s a job gets at most %s, and a whole node %s",
  async (own, config, most, whole) => {
    const site = readSite(PARTITIONS.replace('MaxMemPerNode=UNLIMITED', own), NODES, config);
    expect(await allFlags({}, { site, patch: { resources: { memory: '9 TB' } } })).toContain(
      `--mem=${most}`,
    );
    expect(await allFlags({ shape: { type: 'node' } }, { site })).toContain(
      `--mem=${whole} --exclusive`,
    );
  },
);

test('what is unknown of a node refuses nothing, and what is known still does', async () => {
  const site = readSite(
    `${PARTITIONS}\nPartitionName=cloud Nodes=far[1-2] MaxTime=01:00:00`,
    NODES,
  );
  const notArm = { not: { field: 'cpu.target', match: 'arm64' } };
  const resources = { cpus: 200, memory: '2 TB', accelerator: { count: 8, type: 'h100' } };
  const requires = [notArm, { field: 'feature', match: 'new' }, { field: 'hostname', not: 'far2' }];
  expect(await allFlags({ queue: 'cloud', resources, requires }, { site })).toMatch(
    /--gres=gpu:h100:8 --constraint=new --exclude=far2$/,
  );
  await expect(allFlags({ queue: 'cloud', resources: { time: '2h' } }, { site })).rejects.toThrow(
    'is 1h',
  );
  expect(
    await flags({ queue: 'gpu', requires: [notArm, { field: 'cpu.target', match: 'amd64' }] }),
  ).toBe(ONE);
  await expect(flags({ queue: 'gpu', requires: { field: 'ib', exists: true } })).rejects.toThrow(
    'can never fit',
  );
});

test('a refusal counts each node once, and names a partition that would do', async () => {
  const site = readSite(PARTITIONS, NODES.replaceAll('Partitions=cpu', 'Partitions=cpu,gpu'));
  await expect(allFlags({ queue: 'gpu', resources: { cpus: 40 } }, { site })).rejects.toThrow(
    /Of 4 nodes: 4 have under 40 .* It would fit in the queue "cpu"\.$/,
  );
});

test("a job gets the site's variables, and nothing that an enclosing job set", () => {
  const site = {
    SLURM_MPI_TYPE: 'pmix',
    SLURM_HINT: 'nomultithread',
    SLURM_CONF: 'c',
    SBATCH_QOS: 'q',
  };
  const job = {
    SLURM_JOB_ID: '7',
    SLURM_MEM_PER_CPU: '9',
    SLURM_NTASKS: '4',
    SRUN_CPUS_PER_TASK: '8',
  };
  expect(inheritedBy({ ...site, ...job, SQUEUE_STATES: 'R' })).toEqual(site);
  expect(inheritedBy({ SLURM_CPU_BIND: 'none' })).toEqual({ SLURM_CPU_BIND: 'none' });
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

  test.each(['SBATCH_CLUSTERS', 'SBATCH_WAIT', 'SBATCH_ARRAY_INX'])(
    'the variable %s is refused as its flag is',
    async (name) => {
      vi.stubEnv(name, '1');
      onTestFinished(() => void vi.stubEnv(name, undefined));
      await expect(
        project({ tasks: [{ command: 'x' }] }).resume({ executor: 'slurm' }),
      ).rejects.toThrow(`the variable ${name}: `);
    },
  );

  test("a task's options are checked before anything runs", async () => {
    const tasks = [{ name: 'a', command: 'x', executorOptions: { slurm: { acount: 'lab' } } }];
    await expect(
      project({ tasks }).resume({ executor: 'slurm', slurm: { fit: false } }),
    ).rejects.toThrow(
      'task "a": executorOptions.slurm.acount: unknown key. Did you mean "account"?',
    );
  });

  test('options come from the config, a selector and the task, and a site may do the routing', async () => {
    const withName = { b: { executorOptions: { slurm: { qos: 'high' } } } };
    const executorOptions = { slurm: { account: 'core', qos: 'low' } };
    const { stdout, stderr } = await project(
      { tasks: ['a', 'b'].map((name) => ({ name, command: 'x', executorOptions })) },
      {
        'allot.config.yaml': {
          plugins: [{ name: 'requests', options: { withName } }],
          slurm: { account: 'lab', partition: false, fit: false, submitInterval: '500ms' },
        },
      },
    ).run('--dry-run');
    expect([stderr, stdout.match(/sbatch .* --nodes/g)]).toEqual([
      '',
      ['low', 'high'].map((qos) => `sbatch --account=lab --account=core --qos=${qos} --nodes`),
    ]);
  });

  test("a Nextflow config's clusterOptions are applied, and what is not is said", async () => {
    const config = `process {
      executor = 'slurm'
      container = 'ubuntu'
      clusterOptions = { "-A lab -p long --comment 'a b' --signal=B:USR2@\${30 * task.attempt} # why" }
      withName: b { clusterOptions = null }
      withName: c { executor = 'sge' }
    }`;
    const { stdout, stderr } = await project(
      { tasks: ['a', 'b', 'c'].map((name) => ({ name, command: 'x' })) },
      { 'n.config': config },
    ).run('--dry-run', '--nextflow-config', 'n.config');
    expect(stdout.match(/sbatch .*--nodes/g)).toEqual([
      "sbatch -Alab '--comment=a b' --signal=B:USR2@30 --partition=long --nodes",
      'sbatch --nodes',
      'sbatch --nodes',
    ]);
    expect(stderr).toMatch(/container at n.config:3 is not applied[^]*are for sge/);
  });

  test.each(['clusterOptions', 'beforeScript'])(
    'no job goes without a %s that cannot be evaluated',
    async (name) => {
      const { code, stdout, stderr } = await project(
        { tasks: [{ name: 'a', command: 'x' }] },
        { 'n.config': `process.${name} = { task.workDir }` },
      ).run('--dry-run', '--nextflow-config', 'n.config');
      expect(code).not.toBe(0);
      expect(stdout).not.toContain('sbatch');
      expect(stdout + stderr).toMatch(/n.config:1.*workDir/);
    },
  );

  test('a job that a sibling cluster has taken ends by its exit file', async () => {
    const bin = folderWith({
      sbatch:
        '#!/bin/sh\nPATH=/usr/bin:/bin SLURM_JOB_ID=7 SLURM_JOB_NODELIST=far1 /bin/sh; echo 7',
      squeue: '#!/bin/sh\necho "7|REVOKED|N/A|N/A||0|None|a|cpu"',
    }).dir;
    const files = { 'allot.config.yaml': { slurm: { fit: false } } };
    const { begin } = project({ tasks: [{ command: 'exit 3' }] }, files);
    const { json } = await begin(['--json'], { PATH: bin }).ended;
    expect(json.tasks[0].attempts).toMatchObject([{ exit: 3, nativeId: '7', nodes: ['far1'] }]);
  });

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
    [accounted('FAILED', '9:0'), { exit: '137' }, { exitCode: 137 }],
    [accounted('FAILED', '9:0'), { exit: '9' }, { exitCode: 9 }],
    [accounted('FAILED', '15:0'), { exit: '143' }, { exitCode: 143 }],
    [accounted('FAILED', '12:0'), {}, { exitCode: 140 }],
    [queued('FAILED', '0:9'), { exit: '1' }, { exitCode: 137 }],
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

  test("has its own sample as its peak, and not the script's, which may hold the page cache", () => {
    const peakWith = (kB) =>
      ending(accounted('COMPLETED', '0:0', '9G'), { peak: kB }).usage.peakRss;
    expect([peakWith('4096'), peakWith('512')]).toEqual([4 * MB, MB]);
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
