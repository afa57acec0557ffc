import { spawnSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCluster, createHost, MB } from 'allot';
import { discoverMachine, runCommand } from 'allot/node';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readCgroupLimits } from '../../src/executors/local/cgroups.ts';
import { folderWith, holding, isRunning } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

async function run(task, cluster = nodes(2, 4, '4 GB', { type: 'gpu', count: 2 })) {
  const { dir, read } = folderWith();
  const host = await createHost({ cluster });
  const { attempts } = await host.run({ name: 't', cwd: dir, ...task }, (attempt, lease) =>
    runCommand(attempt, lease, { workdir: dir }),
  );
  return { ...attempts[0], read };
}

const quoted = (command) => command.map((word) => `'${word}'`).join(' ');

afterEach(() => vi.unstubAllEnvs());

test('a list is run with no shell, and a script stops at its first failure, even in a pipe', async () => {
  expect((await run({ command: ['echo', '$(touch x)', '\\n', '*'] })).read('stdout')).toBe(
    '$(touch x) \\n *\n',
  );
  const piped = await run({ command: 'echo oops >&2; (exit 3) | cat; echo after' });
  expect([piped.exit, piped.cause, piped.message, piped.read('stdout')]).toEqual([
    3,
    'error',
    'oops',
    '',
  ]);
});

test.each([
  [{ command: ['no-such-program'] }, /no-such-program: not found/],
  [{ command: 'true', cwd: '/no/such/folder' }, /its cwd, \/no\/such\/folder, does not exist/],
  [{}, /has no command/],
])('%j fails with the reason', async (task, message) => {
  expect(await run(task)).toMatchObject({
    status: 'FAILED',
    message: expect.stringMatching(message),
  });
});

test('a task that spans nodes runs once, and is told what it got', async () => {
  const shape = {
    type: 'node',
    count: 2,
    with: [
      { type: 'core', count: 3 },
      { type: 'memory', size: '1 GB' },
    ],
  };
  const { read } = await run({
    shape,
    env: { MINE: 'x' },
    command:
      'echo $ALLOT_CPUS $ALLOT_MEMORY_MB $ALLOT_GPUS $ALLOT_NODES $ALLOT_ATTEMPT $MINE >> log',
  });
  expect(read('log')).toBe('3 1024 0 node0,node1 1 x\n');
});

test.each([
  [undefined, 2, '0,1'],
  ['5,GPU-abc,7', 2, '5,GPU-abc'],
  ['5,7', 0, ''],
])(
  'with %j inherited, a task that asks for %d GPUs sees %j',
  async (inherited, accelerator, seen) => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', inherited);
    const { read, acceleratorIds } = await run({
      resources: { accelerator },
      command: ['printenv', 'CUDA_VISIBLE_DEVICES'],
    });
    expect([read('stdout'), acceleratorIds.join()]).toEqual([`${seen}\n`, seen]);
  },
);

test('a task that is placed on a GPU which was not inherited fails, and does not run without it', async () => {
  vi.stubEnv('CUDA_VISIBLE_DEVICES', '5');
  const { status, message } = await run({ resources: { accelerator: 2 }, command: 'true' });
  expect([status, message]).toEqual([
    'FAILED',
    expect.stringContaining('CUDA_VISIBLE_DEVICES does not have'),
  ]);
});

describe('memory', () => {
  test('the peak and the cpu time are measured', async () => {
    const { peakRss, cpuTime, realtime } = await run({
      command: `${quoted(holding(150))}; while (( i++ < 100000 )); do :; done`,
    });
    expect(peakRss / MB).toBeGreaterThan(150);
    expect(peakRss / MB).toBeLessThan(250);
    expect(cpuTime).toBeGreaterThan(50);
    expect(realtime).toBeGreaterThan(700);
  });

  test.each([
    ['several processes', `for i in 1 2 3; do ${quoted(holding(100, 20_000))} & done; wait`],
    [
      'a process that left its session and its parent',
      `(setsid ${quoted(holding(300, 20_000))} &); sleep 20`,
    ],
  ])('is enforced over %s', async (_, command) => {
    expect(await run({ command, resources: { memory: '250 MB' } })).toMatchObject({
      exit: 137,
      cause: 'out-of-memory',
      message: expect.stringContaining('over its 250 MB'),
    });
  });

  test('the clean pages of a mapped file do not count', async () => {
    const script = `import mmap, time
with open("db", "rb") as f:
    m = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)
    sum(m[i] for i in range(0, len(m), 4096)); time.sleep(0.5)`;
    const { status, peakRss } = await run({
      command: `truncate -s 120M db; python3 -c '${script}'`,
      resources: { memory: '60 MB' },
    });
    expect([status, peakRss < 60 * MB]).toEqual(['COMPLETED', true]);
  });

  test('eight forks that share 100 MB survive a limit of 200 MB', async () => {
    const script =
      'vec($held, 100 * 2**20, 8) = 1; for (1..8) { fork or do { sleep 1; exit } } 1 while wait > 0';
    const { status, peakRss } = await run({
      command: ['perl', '-e', script],
      resources: { memory: '200 MB' },
    });
    expect([status, peakRss > 100 * MB]).toEqual(['COMPLETED', true]);
  });
});

test.each([
  ['heeds SIGTERM', 'sleep 60 & echo $! > pid; wait', 143],
  ['exits 0 on SIGTERM', 'trap "exit 0" TERM; sleep 60 & echo $! > pid; wait', 0],
  [
    'ignores SIGTERM in another session',
    'trap "" TERM; setsid sleep 60 & echo $! > pid; wait',
    137,
  ],
])('a task that %s is stopped at its time limit', async (_, command, exit) => {
  const record = await run({ command, resources: { time: '1s' } });
  expect(record).toMatchObject({ cause: 'timeout', exit });
  await expect.poll(() => isRunning(record.read('pid'))).toBe(false);
});

test('a command that is stopped as it starts does not miss the signal', async () => {
  const { dir } = folderWith();
  const host = await createHost();
  const exits = [];
  for (let i = 0; i < 40; i++) {
    const controller = new AbortController();
    const execute = (attempt, lease) =>
      runCommand(attempt, lease, { workdir: dir, onStart: () => controller.abort() });
    const { attempts } = await host.run({ name: 't', command: ['sleep', '1'] }, execute, {
      signal: controller.signal,
    });
    exits.push(attempts[0].exit);
  }
  expect(new Set(exits)).toEqual(new Set([143]));
});

test('what a command leaves running ends with it', async () => {
  const { read, status } = await run({ command: 'sleep 60 & echo $! > pid' });
  expect(status).toBe('COMPLETED');
  await expect.poll(() => isRunning(read('pid'))).toBe(false);
});

test('even the shortest command leaves no daemon', async () => {
  const command = `read -r pid < <(setsid sh -c 'echo $$; exec sleep 20'); echo $pid`;
  for (let i = 0; i < 15; i++)
    expect(isRunning((await run({ command })).read('stdout'))).toBe(false);
});

test('a command outlives the process that started it, and is still held to its limits', async () => {
  const killLauncher = 'kill -9 $(cut -d" " -f4 /proc/$PPID/stat)';
  const good = await run({ command: `${killLauncher}; sleep 0.3; echo ran >> log; exit 3` });
  expect([good.exit, good.read('log')]).toEqual([3, 'ran\n']);
  const slow = await run({ command: `${killLauncher}; sleep 60`, resources: { time: '1s' } });
  expect(slow.cause).toBe('timeout');
});

test('a command may signal its own process group', async () => {
  const command = `trap "trap '' TERM; kill 0" EXIT; sleep 5 & echo ok`;
  expect((await run({ command })).status).toBe('COMPLETED');
});

test('a function that bash exported reaches the command', async () => {
  vi.stubEnv('BASH_FUNC_module%%', '() { echo "module $*"; }');
  expect((await run({ command: 'module load bwa' })).read('stdout')).toBe('module load bwa\n');
});

test('a script may be longer than an argument can be, and a long argument is named', async () => {
  const long = 'x'.repeat(140_000);
  const script = await run({ command: `echo ${long} | wc -c; false; echo after` });
  expect([script.exit, script.read('stdout')]).toEqual([1, '140001\n']);
  expect((await run({ command: ['echo', long] })).message).toMatch(/too long.*Put the long one/);
});

test('a failure with an empty stderr shows the end of stdout', async () => {
  expect((await run({ command: 'echo no such index; false' })).message).toBe('no such index');
});

test('the times are right though this process was busy when the command started', async () => {
  const running = run({ command: 'sleep 1' });
  await sleep(20);
  spawnSync('sleep', ['0.8']);
  expect((await running).realtime).toBeGreaterThanOrEqual(1000);
});

test('the launcher gets the variables that Node may need to load', async () => {
  const command = 'grep -zc ^LD_LIBRARY_PATH= /proc/$(cut -d" " -f4 /proc/$PPID/stat)/environ';
  const project = projectWith({ 'j.yaml': { tasks: [{ command }] } });
  expect((await project.begin([], { LD_LIBRARY_PATH: project.dir }).ended).code).toBe(0);
});

test('off Linux, `ps` measures and enforces memory, and SIGTERM has its grace', async () => {
  const tasks = [
    { name: 'big', resources: { memory: '150 MB' }, command: holding(300, 20_000) },
    { name: 'small', resources: { memory: '300 MB' }, command: holding(100, 3000) },
    {
      name: 'slow',
      resources: { time: '1s' },
      command: 'trap "sleep 0.2; echo tidied >> log; exit 9" TERM; sleep 60 & wait',
    },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  const darwin = "Object.defineProperty(process,'platform',{value:'darwin'})";
  const { json } = await project.begin(['--json', '--keep-going'], {
    NODE_OPTIONS: `--import=data:text/javascript,${darwin}`,
  }).ended;
  const [big, small, slow] = json.tasks.map(({ attempts }) => attempts[0]);
  expect([big.cause, small.status, slow.cause, slow.exit]).toEqual([
    'out-of-memory',
    'COMPLETED',
    'timeout',
    9,
  ]);
  expect([small.peakRss > 100 * MB, project.lines('log')]).toEqual([true, ['tidied']]);
});

describe('discovery', () => {
  test('finds cpus, memory and the architecture', () => {
    const cluster = createCluster(discoverMachine());
    const [cores, memory] = cluster.usage().resources;
    expect([
      cores.capacity <= availableParallelism(),
      cores.capacity > 0,
      memory.capacity > 100 * MB,
    ]).toEqual([true, true, true]);
    const target = { x64: 'amd64' }[process.arch] ?? process.arch;
    expect(
      cluster.explain({ type: 'node', requires: [{ field: 'cpu.target', match: target }] }).verdict,
    ).toBe('fits');
  });

  test.each([
    [
      'a Slurm job, under version 2',
      '0::/slurm/job_7/step_0\n',
      {
        'slurm/memory.max': 'max',
        'slurm/job_7/memory.max': '17179869184',
        'slurm/job_7/cpu.max': '450000 100000',
        'slurm/job_7/step_0/memory.max': 'max',
        'slurm/job_7/step_0/cpu.max': 'max 100000',
      },
    ],
    [
      'a slice, under version 1',
      '4:memory:/a.slice/b\n3:cpu,cpuacct:/a.slice/b\n1:name=systemd:/\n',
      {
        'memory/a.slice/memory.limit_in_bytes': '17179869184',
        'memory/a.slice/b/memory.limit_in_bytes': '9223372036854771712',
        'cpu,cpuacct/a.slice/cpu.cfs_quota_us': '400000',
        'cpu,cpuacct/a.slice/cpu.cfs_period_us': '100000',
        'cpu,cpuacct/a.slice/b/cpu.cfs_quota_us': '-1',
        'cpu,cpuacct/a.slice/b/cpu.cfs_period_us': '100000',
      },
    ],
    [
      'a container that sees only its own group',
      '0::/docker/abc\n',
      { 'memory.max': '17179869184', 'cpu.max': '400000 100000' },
    ],
  ])('finds the limits of %s', (_, own, files) => {
    const { dir } = folderWith({
      'proc/self/cgroup': own,
      ...Object.fromEntries(
        Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, `${text}\n`]),
      ),
    });
    expect(readCgroupLimits(dir)).toEqual({ cpus: 4, memory: 16 * 1024 * MB });
  });

  test('hands out the slices of a GPU that MIG has cut up', async () => {
    const project = projectWith(
      {
        'j.yaml': {
          tasks: [{ resources: { accelerator: 3 }, command: 'echo $CUDA_VISIBLE_DEVICES >> log' }],
        },
        'nvidia-smi': `#!/bin/sh
[ "$1" = -L ] || exec printf '0, GPU-a, 40960, NVIDIA A100\\n1, GPU-b, 15360, Tesla T4\\n'
echo 'GPU 0: NVIDIA A100 (UUID: GPU-a)
  MIG 3g.20gb     Device  0: (UUID: MIG-x)
  MIG 1c.3g.20gb  Device  1: (UUID: MIG-y)
GPU 1: Tesla T4 (UUID: GPU-b)'`,
      },
      [],
    );
    await project.begin([], { PATH: `${project.dir}:${process.env.PATH}` }).ended;
    expect(project.lines('log')).toEqual(['MIG-x,MIG-y,1']);
  });

  test.each([
    [undefined, ['a100', 't4']],
    ['1', ['t4']],
    ['GPU-bb,0', ['t4', 'a100']],
    ['', []],
    ['1,7,0', ['t4']],
    ['0,x,1', ['a100']],
    ['0,0,1', ['a100']],
    ['GPU-cc,0', []],
  ])("reads nvidia-smi's list, within the inherited %j", (inherited, models) => {
    const { dir } = folderWith({
      'nvidia-smi':
        '#!/bin/sh\necho "0, GPU-aa11, 81920, NVIDIA A100-SXM4-80GB"; echo "1, GPU-bb22, 15360, Tesla T4"',
    });
    vi.stubEnv('PATH', `${dir}:${process.env.PATH}`).stubEnv('CUDA_VISIBLE_DEVICES', inherited);
    const gpus = discoverMachine().resources[0].with.filter(({ type }) => type === 'gpu');
    expect(gpus.map(({ attributes }) => attributes.model[0])).toEqual(models);
  });
});
