import { availableParallelism } from 'node:os';
import { createCluster, createHost, MB } from 'allot';
import { discoverMachine, runCommand } from 'allot/node';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { folderWith, holding, isRunning } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';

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
  ['5', 2, '5'],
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

test('if the process that starts commands dies, its tasks fail and are killed, and later ones run', async () => {
  const { read, message } = await run({
    command: 'sleep 60 & echo $! > pid; sleep 0.2; kill -9 $(cut -d" " -f4 /proc/$PPID/stat); wait',
  });
  expect(message).toBe('the process that starts commands has died');
  await expect.poll(() => isRunning(read('pid'))).toBe(false);
  expect((await run({ command: 'true' })).status).toBe('COMPLETED');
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
    [undefined, ['a100', 't4']],
    ['1', ['t4']],
    ['GPU-bb,0', ['t4', 'a100']],
    ['', []],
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
