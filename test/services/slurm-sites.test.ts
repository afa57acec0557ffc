// The settings of real sites, on a Slurm with accounting that another account keeps busy.
import { readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { MB } from 'allot';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { crash, until } from '../support/runs.ts';
import { recordsOf, SHELL, siteWith, soon } from './slurm-site.ts';

const site = siteWith({
  accounting: true,
  spares: {
    c1: 'CPUs=16 RealMemory=64000 Features=far State=CLOUD',
    new1: 'CPUs=2 RealMemory=1000',
  },
  settings: [
    'AccountingStorageEnforce=associations,limits,qos EnforcePartLimits=NO',
    'ResumeProgram=/bin/true SuspendProgram=/bin/true ResumeTimeout=600 ReturnToService=2',
    'PartitionName=short Nodes=n[1-2] MaxTime=10',
    'PartitionName=small Nodes=n1',
    'PartitionName=pernode Nodes=n[1-2] MaxMemPerNode=2000',
    'PartitionName=percpu Nodes=n[1-2] MaxMemPerCPU=500',
    'PartitionName=cloud Nodes=c1 SuspendTime=3600',
    'PartitionName=new Nodes=new1',
  ],
});

beforeAll(async () => {
  const manage = (...args) => site.ask('sacctmgr', '-i', ...args);
  const user = userInfo().username;
  manage('add', 'qos', 'high');
  manage('add', 'account', 'lab,core,tight,closed,others');
  manage('add', 'user', user, 'account=lab,core,tight,closed,others', 'qos=normal,high');
  manage('modify', 'user', user, 'set', 'defaultaccount=lab');
  manage('modify', 'user', user, 'account=tight', 'set', 'MaxSubmitJobs=2');
  manage('modify', 'user', user, 'account=closed', 'set', 'MaxSubmitJobs=0');
  await soon(() => site.ask('sbatch', '--test-only', '-Aothers', '--wrap=true'));
});

afterEach(() => void site.ask('scancel', '--me'));

const config = (slurm, more = {}) => ({ 'allot.config.yaml': { slurm, ...more } });
const COUNTED = { 'bin/sbatch': `${SHELL}echo "$*" >> calls; exec sbatch "$@"` };
const statusesOf = ({ json }) =>
  json.tasks.flatMap(({ attempts }) => attempts.map(({ status }) => status));
const shown = (id, key) =>
  new RegExp(`\\b${key}=(\\S*)`).exec(site.ask('scontrol', 'show', 'job', id))[1];
const overviewOf = async (project) => (await project.allot('status', 'run', '--json')).json;

/** Fills both nodes with another account's job, and gives the way to end that. */
async function occupy() {
  const flags = ['--parsable', '-Aothers', '-N2', '--exclusive', '-t60', '-o/dev/null'];
  const id = site.ask('sbatch', ...flags, '--wrap=sleep 3000');
  await soon(() => expect(shown(id, 'JobState')).toBe('RUNNING'));
  return () => site.ask('scancel', id);
}

/** The nodes stay full until the driver has heard why each of `count` jobs waits. */
async function runBusy(project, count, flags = [], env = {}) {
  const free = await occupy();
  const driver = project.begin(flags, env);
  let said = '';
  driver.child.stderr.on('data', (chunk) => (said += chunk));
  const isWaiting = () => said.split(/^queued /m).length > count;
  await soon(() => expect(isWaiting() || driver.child.exitCode !== null).toBe(true));
  free();
  return driver.ended;
}

test.each(['NO', 'ALL'])(
  'under EnforcePartLimits=%s a job goes to those of a list of partitions that fit it',
  async (enforced) => {
    const text = readFileSync(site.env.SLURM_CONF, 'utf8');
    const setTo = async (value) => {
      writeFileSync(
        site.env.SLURM_CONF,
        text.replace('EnforcePartLimits=NO', `EnforcePartLimits=${value}`),
      );
      site.ask('scontrol', 'reconfigure');
      await soon(() =>
        expect(site.ask('scontrol', 'show', 'config')).toMatch(
          new RegExp(`EnforcePartLimits += ${value}`),
        ),
      );
    };
    await setTo(enforced);
    const project = site.project(
      [
        { name: 'slow', command: 'true', resources: { time: '5h' } },
        { name: 'wide', command: 'true', resources: { cpus: 8 }, queue: ['main', 'small'] },
        { name: 'any', command: 'true', resources: { time: '1m' } },
      ],
      { ...config({ partition: 'long,main' }), ...COUNTED },
    );
    const result = await runBusy(project, 3).finally(() => setTo('NO'));
    expect(recordsOf(result)).toMatchObject({
      slow: [{ status: 'COMPLETED', queue: 'long' }],
      wide: [{ status: 'COMPLETED', queue: 'main', nodes: ['n2'] }],
      any: [{ status: 'COMPLETED' }],
    });
    expect(project.read('calls').match(/(?<=--partition=)\S+/g)).toEqual([
      'long',
      'main',
      'long,main',
    ]);
  },
);

test('with fit off, the reason of a job with a list of partitions is not trusted', async () => {
  const project = site.project(
    [{ replicas: 2, queue: 'long,main', command: 'true', resources: { time: '5h' } }],
    config({ fit: false }),
  );
  const free = await occupy();
  const driver = project.begin();
  await soon(async () =>
    expect((await overviewOf(project)).running.map(({ reason }) => reason)).toContain(
      'PartitionTimeLimit',
    ),
  );
  free();
  expect(statusesOf(await driver.ended)).toEqual(['COMPLETED', 'COMPLETED']);
});

test("a pending job is queued, with Slurm's reason, and runs only once it has nodes", async () => {
  const project = site.project([{ name: 'a', command: `echo >> log; ${until('go')}` }]);
  const free = await occupy();
  const driver = project.begin();
  await soon(async () =>
    expect(await overviewOf(project)).toMatchObject({
      counts: [{ running: 0, queued: 1 }],
      running: [{ state: 'queued', reason: 'Resources' }],
    }),
  );
  expect((await project.allot('status', 'run')).stdout).toContain('queued (Resources)');
  free();
  await soon(() => expect(project.read('run/attempts/0001-a/state')).toBe('started\n'));
  project.go();
  expect((await driver.ended).stderr).toMatch(
    /^queued +a: on slurm \(\w+\)\nrunning +a: 1 cpu on n1\ncompleted/m,
  );
});

test('a time that a partition does not allow is refused by naming it, the limit and a partition that would do', async () => {
  const project = site.project([
    { name: 'a', command: 'true', resources: { time: '5h', memory: '50 MB' } },
  ]);
  expect((await project.run()).json.tasks[0].error.message).toMatch(
    /^"a" asks for 5h, which can never fit. The longest time that it may have in the queue "main" is 1h. It would fit in the queue "small" or /,
  );
});

test('a timeout on a short partition moves a task to a long one, whether or not it has a time', async () => {
  const command = `echo $SLURM_JOB_ID >> log; [ $ALLOT_ATTEMPT = 2 ] || sleep 600`;
  const project = site.project(
    [
      { name: 'timed', command, resources: { time: '8m' } },
      { name: 'untimed', command },
    ],
    config(
      { partition: ['short', 'main'], partitionChoice: 'first' },
      {
        plugins: ['retry', { name: 'scale', options: { withName: { untimed: { time: false } } } }],
      },
    ),
  );
  const driver = project.begin();
  await project.logged(2);
  for (const id of project.lines('log')) await site.expire(id);
  const moved = (time) => [
    { cause: 'timeout', queue: 'short' },
    { status: 'COMPLETED', queue: 'main', time },
  ];
  expect(recordsOf(await driver.ended)).toMatchObject({
    timed: moved(960_000),
    untimed: moved(3_600_000),
  });
});

test('a whole node, and what a plugin chose, get the memory that MaxMemPerNode and MaxMemPerCPU allow', async () => {
  const task = (name, queue, resources?) => ({ name, queue, resources, command: 'true' });
  const project = site.project(
    [
      task('a', 'pernode', { type: 'node' }),
      task('b', 'percpu', { type: 'node' }),
      task('greedy', 'percpu'),
    ],
    config(
      {},
      { plugins: [{ name: 'requests', options: { withName: { greedy: { memory: '1 TB' } } } }] },
    ),
  );
  const result = await runBusy(project, 3);
  expect(statusesOf(result)).toEqual(Array(3).fill('COMPLETED'));
  expect(recordsOf(result).greedy[0].memory).toBe(4000 * MB);
});

test('a site may take only --mem-per-cpu, and do its own routing', async () => {
  const project = site.project(
    [{ name: 'a', command: 'true', resources: { cpus: 2, memory: '300 MB' } }],
    {
      ...config({ args: ['--mem-per-cpu=1G'], partition: false }),
      ...COUNTED,
    },
  );
  const [{ nativeId, queue }] = recordsOf(await project.run()).a;
  expect([
    shown(nativeId, 'MinMemoryCPU'),
    queue,
    project.read('calls').includes('--partition'),
  ]).toEqual(['150M', 'main', false]);
});

test('a job that forks has the peak that it has on this machine', async () => {
  const forks =
    'import os, time; held = b"x" * 100 * 2 ** 20; [os.fork() for _ in range(3)]; time.sleep(3)';
  const command = ['python3', '-c', forks];
  const tasks = [
    { name: 'there', command, resources: { memory: '2 GB' } },
    { name: 'here', command, local: true },
  ];
  const { there, here } = recordsOf(await runBusy(site.project(tasks), 1));
  expect(here[0].peakRss / MB).toSatisfy((peak) => peak > 100 && peak < 140);
  expect(there[0].peakRss / here[0].peakRss).toSatisfy((ratio) => ratio > 0.85 && ratio < 1.15);
});

test('nodes that are powered down, or have never been up, refuse nothing', async () => {
  const arch = { field: 'cpu.target', match: { x64: 'amd64' }[process.arch] ?? process.arch };
  const project = site.project([
    {
      name: 'far',
      queue: 'cloud',
      command: 'true',
      resources: { cpus: 16 },
      requires: [{ field: 'feature', match: 'far' }],
    },
    { name: 'new', queue: 'new', command: 'true', requires: [arch] },
  ]);
  const driver = project.begin();
  await soon(() => expect(site.jobs('configuring,pending')).toHaveLength(2));
  await soon(() => expect(site.ask('scontrol', 'show', 'node', 'c1')).toContain('POWERING_UP'));
  // Slurm takes a node that it powers up only if that has booted since, as -b says.
  await sleep(2000);
  for (const name of ['c1', 'new1']) site.startNode(name, '-b');
  const result = await driver.ended;
  expect(recordsOf(result)).toMatchObject({
    far: [{ status: 'COMPLETED', nodes: ['c1'] }],
    new: [{ status: 'COMPLETED', nodes: ['new1'] }],
  });
  expect(result.stderr).toContain('Slurm does not show 1 node of cloud');
});

// PrivateData does not bind the user that the daemons run as, so these are its words to any other.
test('under PrivateData=nodes a job is submitted all the same', async () => {
  const project = site.project(
    [{ command: 'true', resources: { memory: '1 GB', accelerator: 1 } }],
    {
      'bin/scontrol': `${SHELL}[ "$4" != node ] && exec scontrol "$@"\necho 'slurm_load_node error: Access/permission denied' >&2; exit 1`,
    },
  );
  const result = await runBusy(project, 1);
  expect([statusesOf(result), result.stderr]).toEqual([
    ['COMPLETED'],
    expect.stringContaining('does not show 4 nodes'),
  ]);
});

test("srun gets the site's MPI and the task's cpus, though the driver is in a job", async () => {
  const command = `srun sh -c 'echo "\${PMI_FD:+pmi} $SLURM_CPUS_PER_TASK $SLURM_HINT"' > log`;
  const project = site.project([{ command, resources: { cpus: 2 } }]);
  const enclosing = { SLURM_JOB_ID: '9999', SRUN_CPUS_PER_TASK: '64', SLURM_MEM_PER_NODE: '90000' };
  await runBusy(project, 1, [], {
    ...enclosing,
    SLURM_MPI_TYPE: 'pmi2',
    SLURM_HINT: 'nomultithread',
  });
  expect(project.read('log')).toBe('pmi 2 nomultithread\n');
});

test("two accounts and a QOS serve one run, from a task and a Nextflow config's clusterOptions", async () => {
  const command = 'echo $SLURM_JOB_ACCOUNT $SLURM_JOB_QOS $loaded';
  const project = site.project(
    [
      { name: 'a', command: `${command} > a`, executorOptions: { slurm: { account: 'core' } } },
      { name: 'b', command: `${command} > b` },
    ],
    {
      ...config({ account: 'lab' }),
      'n.config': `process { withName: b { clusterOptions = '--qos high'; beforeScript = 'loaded=yes' } }`,
    },
  );
  await runBusy(project, 2, ['--nextflow-config', 'n.config']);
  expect([project.read('a'), project.read('b')]).toEqual(['core normal\n', 'lab high yes\n']);
});

test.each([1, 10])(
  'under MaxSubmitJobs=2, ten tasks in arrays of %i spend no attempt, and hold up no other account',
  async (arraySize) => {
    const project = site.project(
      [
        { name: 'a', replicas: 10, command: `echo >> log; ${until('go')}` },
        { name: 'b', command: 'touch go', executorOptions: { slurm: { account: 'lab' } } },
      ],
      config({ account: 'tight', arraySize }),
    );
    const result = await runBusy(project, 11);
    expect([statusesOf(result), project.lines('log').length]).toEqual([
      Array(11).fill('COMPLETED'),
      10,
    ]);
    expect(result.stderr.match(/the site limits how many jobs/g)).toHaveLength(1);
  },
);

test('a driver that dies while it waits for MaxSubmitJobs spends no attempt either', async () => {
  const project = site.project(
    [{ replicas: 3, command: `echo >> log; ${until('go')}` }],
    config({ account: 'tight' }),
  );
  const driver = project.begin();
  await soon(async () =>
    expect((await overviewOf(project)).running[2].reason).toBe('AssocMaxSubmitJobLimit'),
  );
  await crash(driver);
  project.go();
  const result = await project.run('--resume');
  expect([
    statusesOf(result).filter((one) => one !== 'ABORTED'),
    project.lines('log').length,
  ]).toEqual([Array(3).fill('COMPLETED'), 3]);
});

test('an account that may submit nothing is not waited for', async () => {
  const project = site.project([{ name: 'a', command: 'true' }], config({ account: 'closed' }));
  expect(recordsOf(await project.run()).a).toMatchObject([
    { cause: 'submit-error', message: expect.stringContaining('AssocMaxSubmitJobLimit') },
  ]);
});

test("a task's and a plugin's requirements become a constraint and an exclusion", async () => {
  const project = site.project(
    [
      { name: 'fast', command: 'true', requires: [{ field: 'feature', match: 'fast' }] },
      { name: 'moved', command: 'true' },
    ],
    {
      'p.js': `export default { name: 'p', setup: () => ({
        beforeSubmit: () => ({ requires: { field: 'hostname', not: 'n1' } }) }) };`,
    },
  );
  const { fast, moved } = recordsOf(await project.run('--plugin', './p.js'));
  expect(
    [...fast, ...moved].map(({ nativeId, nodes }) => [
      shown(nativeId, 'Features'),
      shown(nativeId, 'ExcNodeList'),
      nodes,
    ]),
  ).toEqual([
    ['fast', 'n1', ['n2']],
    ['(null)', 'n1', ['n2']],
  ]);
});

test("a plugin sees a job's memory once it runs, and its stop ends the job and is retried", async () => {
  const command = `[ $ALLOT_ATTEMPT = 2 ] || python3 -c 'import time; held = b"x" * 2 ** 26; time.sleep(600)'`;
  const project = site.project([{ name: 'a', command, resources: { memory: '1 GB' } }], {
    'p.js': `export default { name: 'p', setup: () => ({
      onRunning({ nodes, usage, stop, signal }) {
        const look = () => usage()?.peakRss > 2 ** 26 && stop({ message: 'too big on ' + nodes });
        const timer = setInterval(look, 50);
        signal.addEventListener('abort', () => clearInterval(timer));
      } }) };`,
  });
  const { a } = recordsOf(await runBusy(project, 1, ['--plugin', './p.js', '--plugin', 'retry']));
  // It gets whichever node comes free first.
  const message = `too big on ${shown(a[0].nativeId, 'NodeList')}`;
  expect(message).toMatch(/ n[12]$/);
  expect(a).toMatchObject([
    { status: 'FAILED', cause: 'error', message, errorAction: 'RETRY' },
    { status: 'COMPLETED', attempt: 2 },
  ]);
  expect(shown(a[0].nativeId, 'JobState')).toBe('CANCELLED');
});

test('submissions keep their distance', async () => {
  const project = site.project([{ replicas: 3, command: 'true' }], {
    ...config({ submitInterval: '1s' }),
    'bin/sbatch': `${SHELL}date +%s%3N >> calls; exec sbatch "$@"`,
  });
  await project.run();
  const [first, , last] = project.lines('calls');
  expect(last - first).toBeGreaterThan(1500);
});

test('each element of an array has its own output, and is retried and cancelled alone', async () => {
  const task = (name, command) => ({ name, command });
  const project = site.project(
    [
      task('fine', 'echo said; echo >> log'),
      task('flaky', 'echo oops >&2; [ $ALLOT_ATTEMPT = 2 ]'),
      task('pending', 'true'),
      task('running', `echo >> log; ${until('never')}`),
    ],
    { ...config({ arraySize: 10 }, { plugins: ['retry'] }), ...COUNTED },
  );
  const free = await occupy();
  const driver = project.begin(['--keep-going']);
  await soon(() => expect(project.entries('submitted')).toHaveLength(4));
  const ids = project.entries('submitted').map(({ nativeId }) => nativeId);
  site.ask('scancel', ids[2]);
  free();
  await project.logged(2);
  site.ask('scancel', ids[3]);
  expect(recordsOf(await driver.ended)).toMatchObject({
    fine: [{ status: 'COMPLETED', nativeId: expect.stringMatching(/^\d+_0$/) }],
    flaky: [{ exit: 1, message: 'oops', nativeId: ids[1] }, { status: 'COMPLETED' }],
    pending: [{ cause: 'cancelled' }],
    running: [{ cause: 'cancelled' }],
  });
  const submissions = project.lines('calls').filter((line) => !line.includes('--test-only'));
  expect([project.read('run/attempts/0001-fine/stdout'), submissions.length]).toEqual([
    'said\n',
    2,
  ]);
});

test('Ctrl-C cancels a pending array', async () => {
  const project = site.project([{ replicas: 5, command: 'true' }], config({ arraySize: 10 }));
  await occupy();
  const driver = project.begin();
  await soon(() => expect(project.entries('submitted')).toHaveLength(5));
  await crash(driver, 'SIGINT');
  expect([site.jobs('pending'), project.trace().map(({ status }) => status)]).toEqual([
    [],
    Array(5).fill('ABORTED'),
  ]);
});

test('300 tasks go in 3 calls of sbatch, and survive a driver that dies in a call and one that dies as they run', async () => {
  const rows = Array.from({ length: 300 }, (_, index) => `s${index}`);
  const project = site.project([{ each: 's.csv', command: 'echo $sample >> log' }], {
    ...config({ arraySize: 100 }),
    's.csv': `sample\n${rows.join('\n')}\n`,
    'bin/sbatch': `${SHELL}echo >> calls; sbatch "$@"; [ $(wc -l < calls) != 2 ] || kill -9 $PPID`,
  });
  const free = await occupy();
  expect((await project.run()).code).toBe(null);
  const second = project.begin(['--resume']);
  await soon(() => expect(project.entries('submitted')).toHaveLength(200));
  free();
  await soon(() => expect(project.lines('log').length).toBeGreaterThan(50));
  await crash(second);
  expect((await project.run('--resume')).code).toBe(0);
  expect([project.lines('log').sort(), project.lines('calls').length]).toEqual([rows.sort(), 3]);
});
