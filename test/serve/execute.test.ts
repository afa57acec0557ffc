// `allot serve --executor`, for a plain client and for an engine. test/services has it on Slurm.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB, MB } from 'allot';
import { expect, test } from 'vitest';
import { folderWith, holding, isRunning } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { eventually } from '../support/runs.ts';
import { serving } from './client.ts';

const cluster = nodes(1, 2, '2 GB');
const executing = (config = {}, ...flags) =>
  serving({ cluster, ...config }, {}, ...flags, '--executor');

/** A command that runs until it is stopped, and a way to wait for its process id. */
function sleeper() {
  const file = join(folderWith().dir, 'pid');
  const pid = () => eventually(() => /^(\d+)\n/.exec(readFileSync(file, 'utf8'))[1]);
  return { command: `echo $$ > '${file}'; exec sleep 300`, pid };
}

test('an attempt that outgrows its memory is killed, measured and grown', async () => {
  const { call, end } = executing({ plugins: ['retry', 'scale'] });
  const task = { name: 'a', command: holding(150), resources: { memory: '128 MB' } };
  const { attempt } = await call('acquire', { attempt: await call('prepare', { task }) });
  const outcome = await call('execute', { attempt });
  expect(outcome).toMatchObject({ exitCode: 137, cause: 'out-of-memory' });
  expect(outcome.workdir).toMatch(/\/\.allot\/runs\/[\w-]+\/0001-a$/);
  await expect(call('execute', { attempt })).rejects.toThrow('executed already');
  const { failures } = await call('report', { attempt, outcome });

  const { status, attempts } = await call('run', { task, failures });
  expect([status, attempts[0].memory]).toEqual(['completed', 256 * MB]);
  expect(attempts[0].peakRss).toBeGreaterThan(150 * MB);
  expect((await end()).records).toHaveLength(2);
});

test("a config's executor counts only with the flag", async () => {
  const { call, prepare } = serving({ executor: 'slurm' });
  const { attempt } = await call('acquire', {
    attempt: await prepare({ name: 'a', command: 'x' }),
  });
  await expect(call('execute', { attempt })).rejects.toThrow('Start it with --executor');
});

test('a running attempt keeps its capacity, and the end of input stops it', async () => {
  const { call, prepare, end } = executing();
  const [one, other] = [sleeper(), sleeper()];
  const attempt = await prepare({ name: 'a', command: one.command });
  await expect(call('execute', { attempt })).rejects.toThrow('Call acquire first');
  await call('acquire', { attempt });
  const calls = [
    call('execute', { attempt }),
    call('run', { task: { name: 'b', command: other.command } }),
  ];
  const pids = [await one.pid(), await other.pid()];
  await expect(call('release', { attempt })).rejects.toThrow('still runs');
  await expect(call('report', { attempt, outcome: {} })).rejects.toThrow('still runs');

  expect((await end()).records).toMatchObject([{ status: 'ABORTED' }, { status: 'ABORTED' }]);
  expect(await Promise.all(calls)).toMatchObject([{ cause: 'cancelled' }, { status: 'cancelled' }]);
  expect(pids.map(isRunning)).toEqual([false, false]);
});

test('tasks run in a group, and a wait for another is cancelled by its id', async () => {
  const { call } = executing();
  const whole = { name: 'whole', id: 'g', resources: { cpus: 2 } };
  const group = await call('acquireGroup', { task: whole });
  const task = { name: 'a', command: 'true' };
  expect((await call('run', { task, group })).status).toBe('completed');
  const waiting = call('acquireGroup', { task: whole }).catch((error) => error.data.code);
  await call('cancel', { task: { id: 'g' } });
  expect(await waiting).toBe('cancelled');
  await call('release', { allocation: group.allocation });
  await expect(call('run', { task, group })).rejects.toThrow('not be released');
  expect((await call('run', { task })).status).toBe('completed');
});

async function engine(plugins) {
  const server = executing({ plugins }, '--engine');
  const started = await server.call('start', { pipeline: 'p' });
  const size = (id, resources, more) =>
    server.call('size', { id, task: { name: 'a' }, request: { resources, ...more } });
  return { ...server, started, size };
}

test("an engine's attempts wait for this machine, and a larger request gets all of it", async () => {
  const { call, size, started, ended } = await engine([]);
  expect(started).toEqual({ policy: ['keeper'], executor: { name: 'local', files: 'local' } });
  expect(await size('1', { cpus: 64, memory: 500 * GB, accelerator: 1 })).toEqual({
    resources: { cpus: 2, memory: 2 * GB },
    reduced: false,
    inLine: true,
  });
  await size('2', { cpus: 1 });
  await call('submit', { id: '1' });
  let hasTurn = false;
  const turn = call('submit', { id: '2' }).then(() => (hasTurn = true));
  const { dir: cwd } = folderWith();
  const outcome = await call('execute', { id: '1', command: 'touch $A', cwd, env: { A: 'made' } });
  expect([existsSync(join(cwd, 'made')), hasTurn]).toEqual([true, false]);
  await call('end', { id: '1', outcome });
  await turn;

  const { command, pid } = sleeper();
  const running = call('execute', { id: '2', command });
  const id = await pid();
  await size('3', { cpus: 2 });
  const waiting = call('submit', { id: '3' }).catch((error) => error.data.code);
  const { summary } = await call('close', { status: 'cancelled' });
  expect([await waiting, summary[0]]).toEqual(['closed', 'allot: 2 attempts, 0 failed.']);
  expect([(await running).cause, isRunning(id)]).toEqual(['cancelled', false]);
  const { records, stderr } = await ended();
  expect(records).toMatchObject([{ status: 'COMPLETED' }, { status: 'ABORTED' }]);
  expect(stderr).toContain('more memory than this machine has');
});

test('a task that cannot be reduced is not, and one that is lost goes on when it is sized again', async () => {
  const small = { name: 'requests', options: { withName: { a: { memory: '1 GB' } } } };
  const { call, size, end } = await engine([small]);
  const request = { memory: 1.5 * GB };
  expect((await size('g', request, { reducible: false })).resources).toMatchObject(request);

  const fail = async () => {
    await call('submit', { id: '1' });
    return call('end', { id: '1', outcome: { exitCode: 137 }, failure: { action: 'finish' } });
  };
  expect((await size('1', request)).reduced).toBe(true);
  expect(await fail()).toMatchObject({ action: 'retry', size: { resources: request } });
  expect(await fail()).toMatchObject({ action: 'finish', cause: 'out-of-memory' });
  expect((await size('1', { memory: 2 * GB })).resources.memory).toBe(2 * GB);
  await fail();
  expect((await end()).records.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
});
