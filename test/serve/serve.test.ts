import { execFileSync } from 'node:child_process';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { CLI, folderWith } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { serving } from './client.ts';

const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
const pluginWith = (hooks, imports = '') => ({
  'p.mjs': `${imports}; export default { name: 'p', setup: () => ({ ${hooks} }) };`,
});

test('a retry can be prepared by another server, from the failures alone', async () => {
  const config = { plugins: ['tower'], cluster: nodes(1, 8, '16 GB') };
  const [first, second, task] = [serving(config), serving(config), { name: 'a\u2028é', tag: null }];
  const lease = await first.call('acquire', { attempt: await first.prepare(task) });
  expect(lease).toMatchObject({
    env: { ALLOT_MEMORY_MB: '4096' },
    allocation: { nodes: ['node0'], units: { length: 3 } },
  });
  const { attempt } = lease;
  await first.call('release', { attempt });
  const { action, failures } = await first.call('report', {
    attempt,
    outcome: { exitCode: 137, message: null },
  });
  expect(action).toBe('retry');
  expect(await second.call('prepare', { task, failures })).toMatchObject({
    number: 2,
    taskId: attempt.taskId,
    resources: { memory: 8 * GB },
  });
  expect((await first.end()).records).toMatchObject([{ name: task.name, nodes: ['node0'] }]);
});

test('a waiting acquire holds up nothing else, and can be cancelled', async () => {
  const { call, prepare } = serving({ cluster: nodes(1, 1) });
  const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((name) => prepare({ name })));
  await call('acquire', { attempt: a });
  const cancelled = call('acquire', { attempt: b }).catch((error) => error);
  const waiting = call('acquire', { attempt: c });
  await expect(call('acquire', { attempt: b })).rejects.toThrow('already has a lease, or waits');
  expect(await call('explain', { attempt: b })).toMatchObject({
    verdict: 'busy',
    reasons: { length: 1 },
  });

  await call('cancel', { attempt: b });
  expect(await cancelled).toMatchObject({ code: -32000, data: { code: 'cancelled' } });
  expect(await call('tryAcquire', { attempt: b })).toBeNull();
  await call('report', { attempt: a, outcome: {} });
  expect((await waiting).attempt).toEqual(c);
});

test('preemption is a notification, and spends no retry', async () => {
  const { call, prepare, messages, end } = serving({ cluster: nodes(1, 1) });
  const low = await prepare({ name: 'low', preemptible: true });
  const high = await prepare({ name: 'high', priority: 1 });
  const [, waiting] = [call('acquire', { attempt: low }), call('acquire', { attempt: high })];
  await expect
    .poll(() => messages.slice(2), { timeout: 30_000 })
    .toMatchObject([{ result: { attempt: low } }, { method: 'preempt', params: { attempt: low } }]);
  const verdict = await call('report', { attempt: low, outcome: { signal: 'SIGKILL' } });
  expect(verdict).toMatchObject({ action: 'retry', failures: [] });
  await waiting;
  expect((await end()).records[0]).toMatchObject({ status: 'ABORTED', cause: 'preempted' });
});

test('an id that a double cannot hold comes back as it was written', () => {
  const params = String.raw`"params":{"task":{"name":"a \\\" 1","priority":2,"data":{"id":1e30}}}`;
  const prepare = (id) => `{"jsonrpc":"2.0","method":"prepare",${params},"id":${id}}`;
  const ids = ['9007199254740993', '-18446744073709551615', '7', '"9007199254740993"', '1.50'];
  const input = `${prepare(ids[0])}\n[${ids.slice(1).map(prepare).join()}]\n`;
  const output = execFileSync(process.execPath, [CLI, 'serve'], { input, cwd: folderWith().dir });
  const answers = String(output).matchAll(/"2.0","id":([^,]+),"result":.*?"priority":2,/g);
  expect(Array.from(answers, ([, id]) => id).sort()).toEqual(ids.toSorted());
});

test('a bad line gets the standard code, and serving goes on', async () => {
  const error = (id, code) => ({ id, error: { code } });
  const task = { name: 't' };
  const cases = [
    ['{"jsonrpc":', error(null, -32700)],
    [`"${'x'.repeat(2 ** 24)}"`, error(null, -32700)],
    ['null', error(null, -32600)],
    ['[]', error(null, -32600)],
    ['[null]', [error(null, -32600)]],
    ['{"id":1,"method":"close"}', error(1, -32600)],
    [request({}, 'close'), error(null, -32600)],
    [request(2, 'toString'), error(2, -32601)],
    [request(3, 'prepare', [task]), error(3, -32602)],
    [request(4, 'prepare', { task, failure: [] }), error(4, -32602)],
    [request(5, 'acquire', { attempt: { id: 'x' } }), error(5, -32602)],
    [request(6, 'report'), error(6, -32602)],
    [request(7, 'explain', {}), error(7, -32602)],
    [`\uFEFF${request('bom', 'prepare', { task })}\r\n`, { id: 'bom', result: { number: 1 } }],
    [`[${request(8, 'prepare', { task })},${request(undefined, 'nope')}]`, [{ id: 8 }]],
  ];
  const { child, messages, end } = serving();
  for (const [index, [line, answer]] of cases.entries()) {
    child.stdin.write(`${line as string}\n`);
    await expect
      .poll(() => messages[index], { timeout: 30_000, interval: 5 })
      .toMatchObject(answer);
  }
  expect(await end()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('no method "nope"'),
  });
  expect(messages).toHaveLength(cases.length);
});

test("allot's errors keep their code, and a report that is refused can be made again", async () => {
  const { call, prepare, end } = serving(
    { plugins: ['./p.mjs'], cluster: nodes(1, 1) },
    {
      ...pluginWith(`beforeSubmit: ({ task }) => task.tag && { reject: 'no', action: 'ignore' }`),
      'fleet.json': nodes(1, 4),
    },
    '--fleet=fleet.json',
  );
  const dataOf = (promise) => promise.catch(({ data }) => data);
  const needing = (cpus) => prepare({ name: 't', resources: { cpus } });
  expect(await dataOf(needing(5))).toMatchObject({ code: 'misfit' });
  expect(await dataOf(call('acquire', { attempt: await needing(4) }))).toMatchObject({
    code: 'misfit',
  });
  expect(await dataOf(needing(0))).toMatchObject({
    code: 'invalid-input',
    path: ['task', 'resources', 'cpus'],
  });
  expect(await dataOf(prepare({ name: 't', tag: 'x' }))).toMatchObject({
    code: 'rejected',
    plugin: 'p',
    action: 'ignore',
  });
  expect(await call('explain', { shape: { type: 'core', count: 2 } })).toMatchObject({
    verdict: 'impossible',
  });

  const { attempt } = await call('acquire', { attempt: await needing(1) });
  await expect(call('report', { attempt, outcome: { exit: 1 } })).rejects.toThrow('outcome.exit');
  await call('release', { attempt });
  expect(await call('explain', { attempt })).toEqual({ verdict: 'fits', reasons: [] });
  await call('report', { attempt, outcome: {} });
  expect((await end()).records.at(-1)).toMatchObject({ status: 'COMPLETED' });
});

test('what a plugin prints never reaches stdout, however it prints', async () => {
  const files = pluginWith(
    `beforeSubmit() { process.stdout.write('2'); writeSync(1, '3'); execSync('echo 4', { stdio: ['ignore', 1, 2] }); }`,
    `import { writeSync } from 'node:fs'; import { execSync } from 'node:child_process'; console.log('1')`,
  );
  const { prepare, messages, end } = serving({ plugins: ['./p.mjs'] }, files);
  await prepare({ name: 't' });
  expect(await end()).toMatchObject({ stderr: '1\n234\n' });
  expect(messages).toHaveLength(1);
});

test('at the end of input it answers what it can, ends what is held, flushes and exits 0', async () => {
  const slow = pluginWith(`beforeSubmit: () => new Promise((done) => setTimeout(done, 100))`);
  const { prepare, messages, end } = serving({ plugins: ['./p.mjs'], cluster: nodes(1, 1) }, slow);
  const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((name) => prepare({ name })));
  const lines = [
    request('a', 'acquire', { attempt: a }),
    request('done', 'report', { attempt: a, outcome: {} }),
    request('b', 'acquire', { attempt: b }),
    request('c', 'acquire', { attempt: c }),
    request('last', 'prepare', { task: { name: 'd' } }),
  ];
  expect(await end(lines.join('\n'))).toMatchObject({
    code: 0,
    stderr: '',
    records: [
      { process: 'a', status: 'COMPLETED' },
      { process: 'b', status: 'ABORTED' },
    ],
  });
  expect(Object.fromEntries(messages.map((message) => [message.id, message]))).toMatchObject({
    done: { result: { action: 'done' } },
    c: { error: { data: { code: 'closed' } } },
    last: { result: { number: 1 } },
  });
});

test.each([
  ['close', 0, 'incomplete', ({ call }) => call('close', { status: 'incomplete' })],
  ['SIGTERM', 1, 'cancelled', ({ child }) => child.kill()],
])('%s flushes, and ends the server while its input is open', async (_, code, status, stop) => {
  const server = serving();
  await server.prepare({ name: 't' });
  await stop(server);
  expect(await server.ended()).toMatchObject({ code, summary: { status } });
});

test('a bad policy is an error before anything is served', async () => {
  expect(await folderWith().allot('serve', '--plugin', 'towr')).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('Did you mean "tower"'),
  });
});
