import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { AllotError } from 'allot';
import { defineExecutor } from 'allot/node';
import retry from 'allot/plugins/retry';
import stragglers from 'allot/plugins/stragglers';
import { expect, test } from 'vitest';
import { Workflow } from '../../plugins/tower-export/workflow.ts';
import { isRunning } from '../support/cli.ts';
import { HOUR, plugin } from '../support/hosts.ts';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const down = () => Promise.reject(new Error('fetch failed'));

/** A run whose executor lost touch with its one job. `resume` takes that executor's next `adopt`. */
async function cutOff() {
  const project = projectWith({ 'j.yaml': { tasks: [{ name: 'pay', command: 'x' }] } });
  let starts = 0;
  const start = async (_, __, { onSubmitted, onStarted }) => {
    onSubmitted('job');
    onStarted();
    return ++starts === 1 ? down() : {};
  };
  const resume = (adopt, options = {}) => {
    const executor = defineExecutor({ name: 'x', setup: () => ({ start, adopt }) })();
    return project.resume({ executor, cluster: {}, plugins: [retry()], ...options });
  };
  expect((await resume(down)).status).toBe('failed');
  return { project, resume, starts: () => starts };
}

test.each([
  ['throws', down],
  ['gives an Error', async () => new AllotError('cancelled', 'fetch failed')],
  ['gives no outcome', async () => false],
])('if adopt %s, the attempt stays open until it can be adopted', async (_, adopt) => {
  const { project, resume, starts } = await cutOff();
  expect(await resume(adopt)).toMatchObject({
    status: 'failed',
    tasks: [
      {
        attempts: [],
        error: { code: 'outcome-unknown', message: expect.stringContaining('--rerun pay') },
      },
    ],
  });
  expect((await project.allot('status', 'run', '--json')).json.counts).toMatchObject([
    { running: 1, failed: 0, waiting: 0 },
  ]);
  expect(await resume(async (_, __, { nativeId }) => ({ nativeId }))).toMatchObject({
    status: 'completed',
    tasks: [{ attempts: [{ attempt: 1, nativeId: 'job' }] }],
  });
  expect(starts()).toBe(1);
});

test('a task that has changed waits for its old attempt too, until --rerun gives that up', async () => {
  const { project, resume, starts } = await cutOff();
  writeFileSync(project.path('j.yaml'), 'tasks: [{ name: pay, command: y }]');
  expect([(await resume(down, { keepGoing: true })).status, starts()]).toEqual(['failed', 1]);
  expect([(await resume(down, { rerun: ['pay'] })).status, starts()]).toEqual(['completed', 2]);
  expect([(await resume(down)).status, starts()]).toEqual(['completed', 2]);
});

test('a remote job keeps its age over several resumes', async () => {
  const { project, resume } = await cutOff();
  const began = new Date(Date.now() - HOUR);
  utimesSync(project.path('run/attempts/0001-pay/state'), began, began);
  const heard = [];
  const plugins = [plugin('p', { onRunning: ({ start }) => heard.push(start) })];
  await resume((_, __, { onStarted }) => (onStarted(), down()), { plugins });
  const { tasks } = await resume(async () => ({}), { plugins });
  expect([...heard, tasks[0].attempts[0].start]).toEqual(Array(3).fill(began.getTime()));
});

/** A run whose driver was killed while its one task, on its first go, waited for the file `go`. */
async function crashed(fields = {}, flags = []) {
  const command = `echo $$ >> log; [ $(wc -l < log) -gt 1 ] || ${until('go')}`;
  const project = projectWith({ 'j.yaml': { tasks: [{ name: 't', command, ...fields }] } });
  const driver = project.begin(flags);
  await eventually(() => expect(project.lines('log')).toHaveLength(1));
  await crash(driver);
  return project;
}

test.each([
  ['its time limit', { resources: { time: '2h' } }, 'timeout'],
  ['stragglers', {}, 'error'],
])('an attempt that is overdue is stopped on the resume by %s', async (_, fields, cause) => {
  const project = await crashed(fields);
  const began = new Date(Date.now() - 3 * HOUR);
  utimesSync(project.path('run/attempts/0001-t/started'), began, began);
  const history = [{ process: 't', status: 'COMPLETED', realtime: 1000 }];
  const { tasks } = await project.resume({ plugins: [stragglers({ peers: 1 })], history });
  expect(tasks[0].attempts[0]).toMatchObject({ cause, start: began.getTime() });
});

test('what cancel collects is remembered where the run remembered, with its labels and input', async () => {
  const project = await crashed({ labels: 'big', inputs: 'j.yaml' }, ['--remember', 'm']);
  writeFileSync(project.path('go'), '');
  await eventually(() => expect(project.read('run/attempts/0001-t/exit')).toMatch(/^0/));
  expect((await project.allot('cancel', 'run')).code).toBe(0);
  const lines = readdirSync(project.path('m')).flatMap((name) => project.lines(`m/${name}`));
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { status: 'COMPLETED', labels: ['big'], inputSize: project.read('j.yaml').length },
  ]);
});

test('a command that another machine started is not run again until cancel is forced', async () => {
  const project = await crashed();
  const pid = Number(project.read('run/attempts/0001-t/started'));
  process.kill(-pid, 'SIGKILL');
  await eventually(() => expect(isRunning(pid)).toBe(false));
  const journal = project
    .read('run/journal.jsonl')
    .replaceAll(`"hostname":"${hostname()}"`, '"hostname":"login2"');
  writeFileSync(project.path('run/journal.jsonl'), journal);

  expect((await project.resume()).tasks[0].error.message).toContain('started on login2');
  expect(await project.allot('cancel', 'run')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--force'),
  });
  expect(project.lines('log')).toHaveLength(1);
  expect((await project.allot('cancel', 'run', '--force')).code).toBe(0);
  expect([(await project.resume()).status, project.lines('log').length]).toEqual(['completed', 2]);
});

test('under tower, a run in which no task completed exits 3', async () => {
  const tasks = [
    { name: 'a', command: 'exit 1' },
    { name: 'b', depends_on: 'a', command: 'true' },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  expect((await project.run('--plugin', 'tower')).code).toBe(3);
  expect((await project.allot('status', 'run', '--json')).json.status).toBe('incomplete');
});

test('Seqera is told that a run with an ignored failure is no success', () => {
  const run = { id: 'r', start: 0 };
  const ended = new Workflow(run).ended({ ...run, complete: 1, status: 'incomplete' }, {});
  expect(ended).toMatchObject({ success: false, exitStatus: 3 });
});
