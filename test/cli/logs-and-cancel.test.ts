import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CLI, isRunning } from '../support/cli.ts';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

test('the summary, status and logs show a whole row, and logs the command and its output', async () => {
  const each = ['chr1', 'chr2'].map((region) => ({ sample: 'S1', region }));
  const command = 'echo "on $region"; [ $region = chr1 ] || { echo oops >&2; exit 3; }';
  const project = projectWith({ 'j.yaml': { tasks: [{ name: 'call', each, command }] } });
  const title = 'call (S1) [sample=S1, region=chr2]';
  expect((await project.run()).stdout).toContain(`Failed:\n  ${title}\n`);
  expect((await project.allot('status', 'run')).stdout).toContain(`Failed:\n  ${title}\n`);
  expect((await project.allot('logs', 'run')).stdout).toMatch(
    /region=chr1\] +attempt 1, 1 cpu: completed +run\/attempts\/0001/,
  );
  expect((await project.allot('logs', 'run', 'region=chr2')).stdout)
    .toBe(`${title}, attempt 1, 1 cpu: error (exit 3)

Command (run/attempts/0002-call-S1/run.sh runs it again):
  ${command}

run/attempts/0002-call-S1/stdout:
  on chr2

run/attempts/0002-call-S1/stderr:
  oops

`);
  expect(await project.allot('logs', 'run', 'cal')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "call"'),
  });
});

test("an attempt's script runs it again from anywhere, and holds no secret", async () => {
  const env = { DB_PASSWORD: 'pw', URL: 'db://me:hush-url@host', PLAIN: "it's\n$HOME" };
  const tasks = [
    { name: 'a', env, command: ['sh', '-c', 'echo $PLAIN $DB_PASSWORD $ALLOT_CPUS >> log'] },
    { name: 'b', depends_on: 'a', command: 'echo -H "Authorization: Bearer hush-token"' },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  await project.resume();
  const [a, b] = ['0001-a', '0002-b'].map((name) => `run/attempts/${name}/run.sh`);
  expect(project.read(a) + project.read(b)).not.toMatch(/hush|=pw/);
  const byHand = (script, more) =>
    spawnSync(project.path(script), { env: { ...process.env, ...more }, encoding: 'utf8' });
  expect(byHand(a, {}).stderr).toMatch(/DB_PASSWORD: is secret/);
  expect(byHand(b, {})).toMatchObject({ status: 1, stdout: '' });
  expect(byHand(a, { DB_PASSWORD: 'pw', URL: '' }).status).toBe(0);
  expect(project.lines('log')).toEqual(["it's $HOME pw 1", "it's $HOME pw 1"]);
});

test.each(['lives', 'is dead'])(
  'cancel stops a run whose driver %s, and a resume goes on',
  async (state) => {
    const tasks = [
      { name: 'quick', command: `echo quick >> log; ${until('first')}` },
      { name: 'slow', command: `echo $$ > pid; echo slow >> log; ${until('go')}` },
    ];
    const project = projectWith({ 'j.yaml': { tasks } });
    const driver = project.begin();
    await eventually(() => expect(project.lines('log')).toHaveLength(2));
    if (state === 'is dead') await crash(driver);
    writeFileSync(project.path('first'), '');
    await eventually(() => expect(project.read('run/attempts/0001-quick/exit')).toMatch(/^0/));

    expect(await project.allot('cancel', 'run')).toMatchObject({ code: 0, stderr: '' });
    expect(isRunning(project.read('pid'))).toBe(false);
    expect((await project.allot('status', 'run', '--json')).json).toMatchObject({
      status: 'cancelled',
      counts: [{ completed: 1 }, { cancelled: 1 }],
    });
    expect((await project.allot('cancel', 'run')).stdout).toBe('The run had ended already.\n');
    writeFileSync(project.path('go'), '');
    await driver.ended;
    expect((await project.resume()).status).toBe('completed');
    expect(project.lines('log').sort()).toEqual(['quick', 'slow', 'slow']);
  },
);

test('serve ends on SIGTERM though its client does not read', async () => {
  const child = spawn(process.execPath, [CLI, 'serve'], { stdio: ['pipe', 'pipe', 'ignore'] });
  child.stdin.on('error', () => {});
  const request = JSON.stringify({ jsonrpc: '2.0', id: 'x'.repeat(10_000), method: 'none' });
  await new Promise((resolve) => child.stdin.write(`${request}\n`.repeat(400), resolve));
  await once(child.stdout, 'readable');
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([1, null]);
});
