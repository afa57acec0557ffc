import { appendFileSync, cpSync, existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'allot';
import { describe, expect, test } from 'vitest';
import { holding, ROOT } from '../support/cli.ts';
import { mostAtOnce } from '../support/hosts.ts';
import { crash, until } from '../support/runs.ts';
import { HOSTILE_SHEET, HOSTILE_TASKS, HOSTILE_VALUES } from '../support/sheets.ts';
import { recordsOf, SHELL, siteWith, soon } from './slurm-site.ts';

const waiting = (name, more = {}) => ({
  name,
  command: `echo ${name} $SLURM_JOB_ID >> log; ${until('go')}`,
  ...more,
});
const jobOf = (project, name) =>
  project
    .lines('log')
    .find((line) => line.startsWith(`${name} `))
    .split(' ')[1];
const feature = (match) => ({
  type: 'node',
  requires: [{ field: 'feature', match }],
  with: { type: 'core' },
});

describe.each([
  ['with sacct', { accounting: true, settings: ['MinJobAge=2', 'EnforcePartLimits=ALL'] }],
  ['without sacct', { settings: ['MinJobAge=2'] }],
])('%s', (_, options) => {
  const site = siteWith(options);

  test('an out-of-memory job is retried with more, and its id, host and peak are recorded', async () => {
    const project = site.project([
      { name: 'a', resources: { memory: '150 MB' }, command: holding(170, 4000) },
    ]);
    const { a } = recordsOf(await project.run('--plugin', 'scale', '--plugin', 'retry'));
    expect(a).toMatchObject([
      { cause: 'out-of-memory', exit: 137, memory: 150 * MB },
      {
        status: 'COMPLETED',
        memory: 300 * MB,
        hostname: 'n1',
        nativeId: expect.stringMatching(/^\d+$/),
      },
    ]);
    expect(a[1].peakRss / MB).toSatisfy((peak) => peak > 170 && peak < 300);
  });

  test.each([
    ['while the driver watches', false],
    ['and then forgotten, while no driver lives', true],
  ])(
    'a timeout, a scancel, a node going down and an exit get their causes %s',
    async (_, isKilled) => {
      const small = { resources: feature('small') };
      const project = site.project([
        waiting('late', small),
        waiting('cancelled', small),
        waiting('down', { resources: feature('fast') }),
        {
          name: 'exit',
          ...small,
          command: `echo exit >> log; ${until('fail')}; echo oops >&2; exit 3`,
        },
      ]);
      const before = site.submissions();
      let driver = project.begin(['--keep-going']);
      await project.logged(4);
      if (isKilled) await crash(driver);
      await site.expire(jobOf(project, 'late'));
      site.ask('scancel', jobOf(project, 'cancelled'));
      site.ask('scontrol', 'update', 'nodename=n2', 'state=down', 'reason=test');
      writeFileSync(project.path('fail'), '');
      if (isKilled) {
        await soon(() => expect(site.jobs()).toEqual([]));
        project.go();
        driver = project.begin(['--keep-going', '--resume']);
      }
      const result = await driver.ended;
      site.ask('scontrol', 'update', 'nodename=n2', 'state=resume');

      // What was cancelled while no driver lived is run again.
      expect(recordsOf(result)).toMatchObject({
        late: [{ cause: 'timeout' }],
        cancelled: isKilled
          ? [{ status: 'ABORTED' }, { status: 'COMPLETED' }]
          : [{ status: 'FAILED', cause: 'cancelled' }],
        down: [{ cause: 'node-failure' }],
        exit: [{ cause: 'error', exit: 3, message: 'oops' }],
      });
      expect(site.submissions() - before).toBe(isKilled ? 5 : 4);
    },
  );

  test('a driver that is killed adopts its jobs, running, queued or forgotten, and submits none twice', async () => {
    const project = site.project([
      { name: 'early', command: `echo early >> log; ${until('killed')}` },
      waiting('running', { resources: { cpus: 8 } }),
      waiting('queued', { resources: { cpus: 8 } }),
      waiting('after', { depends_on: ['early', 'queued'] }),
    ]);
    const before = site.submissions();
    const driver = project.begin();
    await project.logged(2);
    await soon(() => expect(project.entries('submitted')).toHaveLength(3));
    await crash(driver);
    const { running } = (await project.allot('status', 'run', '--json')).json;
    expect(running.map(({ state }) => state)).toEqual(['started', 'started', 'queued']);
    writeFileSync(project.path('killed'), '');
    await soon(() => expect(site.jobs()).toHaveLength(2));

    const resumed = project.start(['run', 'j.yaml', '--dir', 'run', '--resume'], site.env);
    await soon(() => expect(project.entries('record')).toHaveLength(1));
    project.go();
    expect((await resumed.ended).code).toBe(0);
    expect([
      site.submissions() - before,
      project.lines('log').length,
      project.trace().length,
    ]).toEqual([4, 4, 4]);
  });

  test('an impossible request fails with the words of Slurm', async () => {
    const project = site.project([
      {
        name: 'a',
        queue: 'long',
        command: 'true',
        resources: { type: 'node', count: 2, with: { type: 'core' } },
      },
    ]);
    expect(recordsOf(await project.run()).a).toMatchObject([
      {
        cause: 'error',
        message: expect.stringMatching(
          options.accounting
            ? /Node count specification invalid/
            : /never start job \d+: PartitionNodeLimit/,
        ),
      },
    ]);
    expect(site.jobs('pending')).toEqual([]);
  });
});

describe('at any site', () => {
  const site = siteWith({ settings: ['EnforcePartLimits=ALL'] });
  const shown = (id, key) =>
    new RegExp(`\\b${key}=(\\S*)`).exec(site.ask('scontrol', 'show', 'job', id))[1];

  test('requests become flags, GPUs land on the GPU node, and fit respects nodes and partitions', async () => {
    const say = (name, more) => ({
      name,
      command: `echo "$ALLOT_NODES $ALLOT_CPUS $CUDA_VISIBLE_DEVICES" > ${name}`,
      ...more,
    });
    const greedy = { cpus: 99, memory: '1 TB', time: '100h' };
    const project = site.project(
      [
        say('gpu', { resources: { accelerator: { count: 2, type: 'a100' } } }),
        say('wide', { resources: { type: 'node', count: 2, with: { type: 'core', count: 3 } } }),
        say('whole', { resources: { type: 'node', requires: [{ field: 'hostname', not: 'n2' }] } }),
        say('greedy'),
        say('patient', { queue: 'long' }),
        say('here', { local: true }),
      ],
      {
        'allot.config.yaml': {
          plugins: [{ name: 'requests', options: { withName: { 'greedy|patient': greedy } } }],
          slurm: { args: ['--comment=a b'] },
        },
      },
    );
    const {
      greedy: [big],
      patient: [long],
      here,
    } = recordsOf(await project.run());
    expect(['gpu', 'wide', 'whole'].map((name) => project.read(name))).toEqual([
      'n2 1 0,1\n',
      'n1,n2 3 \n',
      'n1 4 \n',
    ]);
    expect(
      ['TimeLimit', 'NumCPUs', 'MinMemoryNode', 'Comment'].map((key) => shown(big.nativeId, key)),
    ).toEqual(['01:00:00', '8', '32000M', 'a']);
    expect([shown(long.nativeId, 'TimeLimit'), long.queue, here[0].status]).toEqual([
      '2-00:00:00',
      'long',
      'COMPLETED',
    ]);
    expect(site.jobs()).toHaveLength(5);
  });

  test('a restart of the controller fails no job, and what is ready meanwhile is submitted afterwards', async () => {
    const project = site.project([waiting('a'), { name: 'b', command: 'echo b >> log' }], {
      'bin/sbatch': `${SHELL}case "$*" in *job-name=b.*) ${until('down')};; esac\nexec sbatch "$@"`,
    });
    const driver = project.begin();
    let said = '';
    driver.child.stderr.on('data', (chunk) => (said += chunk));
    await project.logged(1);
    await site.stopController();
    writeFileSync(project.path('down'), '');
    project.go();
    await soon(() => expect(said).toMatch(/waiting for Slurm.*Unable to contact/));
    site.startController();
    expect(recordsOf(await driver.ended)).toMatchObject({
      a: [{ status: 'COMPLETED' }],
      b: [{ status: 'COMPLETED' }],
    });
    expect(project.lines('log')).toHaveLength(2);
  });

  test.each([
    ['before', 'kill -9 $PPID', ['ABORTED', 'COMPLETED']],
    ['during', 'kill -9 $PPID; sleep 4; sbatch "$@"', ['COMPLETED']],
    ['just after', 'sbatch "$@"; kill -9 $PPID', ['COMPLETED']],
  ])('a driver that dies %s sbatch submits the job once', async (_, script, statuses) => {
    const project = site.project([{ command: 'echo a >> log' }], {
      'bin/sbatch': `${SHELL}cat > script; exec < script > /dev/null 2>&1; rm bin/sbatch; ${script}`,
    });
    const before = site.submissions();
    expect((await project.run()).code).toBe(null);
    await project.run('--resume');
    expect([
      site.submissions() - before,
      project.lines('log'),
      project.trace().map(({ status }) => status),
    ]).toEqual([1, ['a'], statuses]);
  });

  test.each([
    ['is a submit-error, and is retried', '', [{ cause: 'submit-error' }, { status: 'COMPLETED' }]],
    [
      'whose job was taken all the same is no failure',
      'sbatch "$@" > /dev/null',
      [{ status: 'COMPLETED' }],
    ],
  ])('a submission that times out %s', async (_, script, records) => {
    const project = site.project([{ name: 'a', command: 'echo a >> log' }], {
      'bin/sbatch': `${SHELL}rm bin/sbatch; ${script}\necho 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1`,
    });
    expect(recordsOf(await project.run('--plugin', 'retry={"delay":"1s"}')).a).toMatchObject(
      records,
    );
    expect(project.lines('log')).toEqual(['a']);
  });

  test('a job that squeue fails to list is not run a second time', async () => {
    const project = site.project([waiting('a')], { 'bin/squeue': '#!/bin/sh\necho >> polls' });
    const driver = project.begin(['--plugin', 'retry']);
    await soon(() => expect(project.lines('polls').length).toBeGreaterThan(4));
    project.go();
    expect(recordsOf(await driver.ended).a).toMatchObject([{ status: 'COMPLETED' }]);
  });

  test('Ctrl-C cancels a job even while squeue fails', async () => {
    const project = site.project([waiting('a')], {
      'bin/squeue': `${SHELL}[ -e go ] && exec squeue "$@"`,
    });
    const driver = project.begin();
    await project.logged(1);
    driver.child.kill('SIGINT');
    await soon(() => expect(site.jobs('running')).toEqual([]));
    project.go();
    expect((await driver.ended).json.status).toBe('cancelled');
  });

  test('a partition that is down for a while fails no job', async () => {
    const project = site.project([{ name: 'a', command: 'true' }], {
      'bin/squeue': `${SHELL}squeue "$@"; echo >> log`,
    });
    site.ask('scontrol', 'update', 'partition=main', 'state=down');
    const driver = project.begin();
    await project
      .logged(4)
      .finally(() => site.ask('scontrol', 'update', 'partition=main', 'state=up'));
    expect(recordsOf(await driver.ended).a).toMatchObject([{ status: 'COMPLETED' }]);
  });

  test('a node that cannot see the run folder is named', async () => {
    const project = site.project([{ name: 'a', command: 'true' }], {
      'bin/sbatch': `${SHELL}sbatch "$@" --output=/no/such/folder/stdout --error=/no/such/folder/stderr`,
    });
    expect(recordsOf(await project.run()).a[0].message).toMatch(
      /n1 could not write to .*where every node can see it/,
    );
  });

  test('Ctrl-C cancels the jobs, running or queued', async () => {
    const project = site.project([waiting('a', { replicas: 3, resources: { cpus: 8 } })]);
    const driver = project.begin();
    await project.logged(1);
    await soon(() => expect(project.entries('submitted')).toHaveLength(3));
    await crash(driver, 'SIGINT');
    expect([site.jobs('pending,running'), project.trace().map(({ status }) => status)]).toEqual([
      [],
      Array(3).fill('ABORTED'),
    ]);
  });

  test('meters and maxJobs hold across jobs', async () => {
    const task = (name, more) => ({ name, replicas: 4, command: 'sleep 1', ...more });
    const project = site.project(
      [
        task('wide', { resources: { cpus: 3 } }),
        task('licensed', { consumes: [{ type: 'license', id: 'x', level: 100 }] }),
        task('plain'),
      ],
      {
        'allot.config.yaml': {
          cluster: { meters: [{ type: 'budget', id: 'cpus', resource: 'cpus', capacity: 8 }] },
          slurm: { maxJobs: 4 },
        },
      },
    );
    const { tasks } = (await project.run()).json;
    const most = (names) =>
      mostAtOnce(
        tasks.filter(({ name }) => names.includes(name)).flatMap(({ attempts }) => attempts),
      );
    expect([most(['wide']), most(['licensed']), most(['wide', 'licensed', 'plain'])]).toEqual([
      2, 1, 4,
    ]);
  });

  test("a job's output is private, and its secrets are masked", async () => {
    const project = site.project([
      { name: 'a', env: { MY_TOKEN: 'hush-hush' }, command: 'echo $MY_TOKEN >&2; exit 1' },
    ]);
    expect((await project.run()).stdout).toContain('[secure]');
    const file = 'run/attempts/0001-a/stderr';
    expect([project.read(file), statSync(project.path(file)).mode & 0o777]).toEqual([
      'hush-hush\n',
      0o600,
    ]);
  });

  test("a sheet's values, and the run folder's name, stay text", async () => {
    const project = site.project(
      [...HOSTILE_TASKS, { command: 'printf %s "$v" > crlf', env: { v: 'a\r\nb' } }],
      { 's.csv': HOSTILE_SHEET },
    );
    expect((await project.run('--dir', "it's 100%j $(touch x)")).code).toBe(0);
    HOSTILE_VALUES.forEach((value, id) =>
      expect([project.read(`${id}.env`), project.read(`${id}.arg`)]).toEqual([value, `<${value}>`]),
    );
    expect([project.read('crlf'), existsSync(project.path('x'))]).toEqual(['a\r\nb', false]);
  });

  test('a sweep of 200 rows completes, with one squeue for many jobs', async () => {
    const rows = Array.from({ length: 200 }, (_, index) => `s${index}`);
    const project = site.project([{ each: 's.csv', command: 'echo $sample >> log' }], {
      's.csv': `sample\n${rows.join('\n')}\n`,
      'bin/squeue': `${SHELL}echo >> polls; exec squeue "$@"`,
    });
    expect((await project.run()).code).toBe(0);
    expect(project.lines('log').sort()).toEqual(rows.sort());
    expect(project.lines('polls').length).toBeLessThan(100);
  });

  test('the example runs unchanged, and a new row runs only itself and the merge', async () => {
    const project = site.project([]);
    cpSync(join(ROOT, 'examples/samples'), project.dir, { recursive: true });
    rmSync(project.path('results'), { recursive: true, force: true });
    cpSync(project.path('jobspec.yaml'), project.path('j.yaml'));
    expect((await project.run()).code).toBe(0);
    appendFileSync(project.path('samples.csv'), 'skin,500,0.4\n');
    const before = site.submissions();
    expect((await project.run('--resume')).code).toBe(0);
    expect([site.submissions() - before, project.lines('results/gc.tsv').length]).toEqual([4, 4]);
  });
});
