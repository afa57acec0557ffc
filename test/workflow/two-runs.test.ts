import { cpSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { defineExecutor, loadJobspec, runWorkflow } from 'allot/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isRunning } from '../support/cli.ts';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const ranIn = ({ tasks }) => tasks.filter(({ cached }) => !cached).map(({ name }) => name);
const fit = (text, outputs = 'out/model', file = 'out/model') => ({
  tasks: [{ name: 'fit', outputs, command: `mkdir -p $(dirname ${file}); echo ${text} > ${file}` }],
});
const runIn = (project, jobspec, dir) =>
  runWorkflow(loadJobspec(project.path(jobspec)), {
    dir: project.path(dir),
    resume: true,
    warn() {},
  });

describe('an output that another run overwrote is made again', () => {
  test.each([
    ['the same path', 'out/model', 'trial.yaml', fit('trial')],
    ['the folder above', 'out/model', 'trial.yaml', fit('trial', 'out')],
    ['a file within', 'out', 'trial.yaml', fit('trial')],
    ['from a jobspec below', 'out/model', 'out/trial.yaml', fit('trial', 'model', 'model')],
    [
      'from a jobspec elsewhere',
      'out/model',
      'b/trial.yaml',
      fit('trial', '../out/model', '../out/model'),
    ],
  ])("%s, though that run's folder is gone", async (_, outputs, file, trial) => {
    const project = projectWith({ 'j.yaml': fit('full', outputs) });
    vi.stubEnv('XDG_STATE_HOME', project.path('state'));
    onTestFinished(() => void vi.unstubAllEnvs());
    await project.resume();
    cpSync(projectWith({ [file]: trial }).dir, project.dir, { recursive: true });
    await runIn(project, file, 'trial');
    expect(project.read('out/model')).toBe('trial\n');
    rmSync(project.path('trial'), { recursive: true });
    expect([ranIn(await project.resume()), project.read('out/model')]).toEqual([['fit'], 'full\n']);
    expect(ranIn(await project.resume())).toEqual([]);
  });

  test('after the project has moved, and a dry run says why', async () => {
    const project = projectWith({ 'j.yaml': fit('full'), 'trial.yaml': fit('trial') });
    await project.resume();
    await runIn(project, 'trial.yaml', 'trial');
    const moved = projectWith({});
    cpSync(project.dir, moved.dir, { recursive: true });
    expect((await moved.run('--resume', '--dry-run')).stdout).toContain(
      'its output out/model was overwritten by the run trial',
    );
  });
});

test("a dependent's edit in place, an earlier run, and a copy with new dates are no overwrite", async () => {
  const edit = { depends_on: 'fit', command: 'sed -i s/full/edited/ out/model' };
  const project = projectWith({ 'j.yaml': { tasks: [...fit('full').tasks, edit] } });
  await runIn(project, 'j.yaml', 'earlier');
  await project.resume();
  const moved = projectWith({});
  cpSync(project.dir, moved.dir, { recursive: true });
  expect([ranIn(await moved.resume()), moved.read('out/model')]).toEqual([[], 'edited\n']);
});

test('outputs whose names look secret are told apart, and are not stored', async () => {
  const jobspec = (token) => ({
    tasks: [{ name: 'a', each: [{ token }], outputs: '{{token}}', command: 'touch $token' }],
  });
  const project = projectWith({
    'j.yaml': jobspec('hush-hush-1'),
    'other.yaml': jobspec('hush-hush-2'),
  });
  await project.resume();
  await runIn(project, 'other.yaml', 'other');
  expect(ranIn(await project.resume())).toEqual([]);
  const stored = readdirSync(project.path('.allot-outputs')).map((name) =>
    project.read('.allot-outputs', name),
  );
  expect(stored).toEqual(Array(2).fill(expect.not.stringContaining('hush')));
});

describe('a second run', () => {
  async function writing() {
    const command = `echo $$ >> pids; echo 1 >> out; ${until('go')}; echo 2 >> out`;
    const project = projectWith({
      'j.yaml': { tasks: [{ outputs: 'out', command }] },
      'other.yaml': fit('x', 'x', 'x'),
    });
    const driver = project.begin();
    await eventually(() => expect(project.read('out')).toBe('1\n'));
    const finish = async () => {
      writeFileSync(project.path('go'), '');
      await eventually(() => expect(isRunning(project.lines('pids')[0])).toBe(false));
    };
    return { project, driver, finish, again: () => runIn(project, 'j.yaml', 'second') };
  }

  test('is refused while the first is driven, unless its outputs differ', async () => {
    const { project, driver, finish, again } = await writing();
    await expect(again()).rejects.toThrow(
      /has the output .*out too, and is being driven by process/,
    );
    expect((await runIn(project, 'other.yaml', 'other')).status).toBe('completed');
    await finish();
    await driver.ended;
    expect((await again()).status).toBe('completed');
    expect(readdirSync(project.path('.allot-outputs')).join()).not.toMatch(/planned/);
  });

  test('is refused while a task outlives its terminal, and the first can be resumed', async () => {
    const { project, driver, finish, again } = await writing();
    await crash(driver, 'SIGHUP');
    await expect(again()).rejects.toThrow(/still writing .*out.*--resume --dir .*allot cancel/);
    const resumed = project.resume();
    await finish();
    expect([(await resumed).status, project.read('out'), project.lines('pids').length]).toEqual([
      'completed',
      '1\n2\n',
      1,
    ]);
  });

  test("is refused though the first one's folder was deleted", async () => {
    const { project, driver, finish } = await writing();
    await crash(driver);
    rmSync(project.path('run'), { recursive: true });
    await expect(project.resume()).rejects.toThrow(/still writing .*out.*stop process \d+/);
    await finish();
  });

  test('may go once that task has ended, and its output is then not collected as the first one’s', async () => {
    const { project, driver, finish, again } = await writing();
    await crash(driver);
    await finish();
    await eventually(async () => expect((await again()).status).toBe('completed'));
    await project.resume();
    expect(project.lines('pids')).toHaveLength(3);
  });

  test('is refused while a job elsewhere has no exit status', async () => {
    const project = projectWith({ 'j.yaml': fit('full') });
    const copy = projectWith({});
    // A copy that is taken while the job is queued is what a dead driver leaves.
    const start = async () => {
      cpSync(project.dir, copy.dir, { recursive: true });
      return { exitCode: 1 };
    };
    const elsewhere = defineExecutor({
      name: 'elsewhere',
      setup: () => ({ files: 'shared', start, adopt: async () => undefined }),
    });
    await project.resume({ executor: elsewhere(), cluster: undefined });
    rmSync(copy.path('run/drivers'), { recursive: true });
    await expect(runIn(copy, 'j.yaml', 'second')).rejects.toThrow(/still writing .*out\/model/);
    expect(existsSync(copy.path('out'))).toBe(false);
  });
});
