// A new policy and a bounded end, in processes that go on running.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { GB, MB } from 'allot';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT, rowsOf } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { freePorts } from '../support/ports.js';
import { installedIn } from '../support/shell.ts';
import { serving } from './client.ts';

const until = (check) => expect.poll(check, { timeout: 40_000 }).toBeTruthy();

test('serve takes an edited config, keeps its exporters, and keeps the old policy if the new one fails', async () => {
  const [port] = await freePorts(1);
  const configWith = (cpus, more) => ({
    cluster: nodes(1, 4),
    remember: 'remembered',
    plugins: [
      { name: 'requests', options: { cpus } },
      'trace-file',
      { name: 'prometheus', options: { port } },
    ],
    ...more,
  });
  const server = serving(configWith(3));
  const save = (config) =>
    writeFileSync(join(server.dir, 'allot.config.json'), JSON.stringify(config));
  const acquire = async (name) =>
    server.call('acquire', { attempt: await server.prepare({ name }) });
  await server.call('report', { attempt: (await acquire('early')).attempt, outcome: {} });
  const [running, waiting] = [await acquire('running'), acquire('waiting')];

  save({ plugins: ['retri'] });
  await expect(server.call('setPlugins')).rejects.toThrow('retri');
  expect((await server.call('snapshot')).waiting).toMatchObject([{ cpus: 3 }]);
  save(configWith(1, { strategy: 'pack' }));
  expect(await server.call('setPlugins')).toEqual({
    plugins: ['requests', 'trace-file', 'prometheus', 'keeper'],
  });
  for (const { attempt } of [await waiting, running])
    await server.call('report', { attempt, outcome: {} });
  expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toMatch(
    /attempts_total.*"early"/,
  );

  await server.call('setPlugins', { plugins: ['tower', 'trace-file', './keeper.mjs'] });
  expect((await server.prepare({ name: 't' })).resources.memory).toBe(4 * GB);
  const { records, stderr } = await server.end();
  expect(records.map(({ cpus }) => cpus)).toEqual([3, 1, 3]);
  expect(stderr).toMatch(/^[^\n]*Restart it for the new strategy\.\n$/);
  expect(rowsOf(readFileSync(join(server.dir, 'trace.txt'), 'utf8'))).toHaveLength(3);
});

test('serve closes after a wait, in which its client may report, and then tells it to stop the rest', async () => {
  const server = serving();
  const acquire = async (name) =>
    (await server.call('acquire', { attempt: await server.prepare({ name }) })).attempt;
  const [quick, slow] = [await acquire('quick'), await acquire('slow')];
  const closed = server.call('close', { wait: '1s', grace: '1m' });
  await server.call('report', { attempt: quick, outcome: {} });
  await expect(server.prepare({ name: 'late' })).rejects.toThrow('closed');
  await until(() => server.messages.find(({ params }) => params?.attempt.id === slow.id));
  expect(server.messages.at(-1)).toMatchObject({ method: 'stop', params: { cause: 'cancelled' } });
  await server.call('report', { attempt: slow, outcome: { signal: 'SIGTERM' } });
  await closed;
  expect(await server.ended()).toMatchObject({
    code: 0,
    records: [{ status: 'COMPLETED' }, { status: 'ABORTED' }],
  });
});

test('the pool changes its policy on SIGHUP under load, and on SIGTERM ends with every task told of', async () => {
  const configWith = (memory) =>
    `export default { cluster: ${JSON.stringify(nodes(1, 2, '8 GB'))},
      plugins: [{ name: 'requests', options: { memory: '${memory}' } }, 'trace-file'] };`;
  const { dir, read } = installedIn({ 'policy.mjs': configWith('100 MB') });
  const pool = spawn(
    process.execPath,
    [join(ROOT, 'examples/pool/reloading.mjs'), 'policy.mjs', '500ms'],
    { cwd: dir },
  );
  onTestFinished(() => void pool.kill('SIGKILL'));
  const [ended, said, exited] = [[], [], once(pool, 'close')];
  createInterface(pool.stdout).on('line', (line) => ended.push(JSON.parse(line)));
  createInterface(pool.stderr).on('line', (line) => said.push(line));
  const submit = (count, command) =>
    pool.stdin.write(`${JSON.stringify({ task: { name: 't', command } })}\n`.repeat(count));
  const hangUp = async (config) => {
    const before = said.length;
    writeFileSync(join(dir, 'policy.mjs'), config);
    pool.kill('SIGHUP');
    await until(() => said.length > before);
  };

  submit(2, 'true');
  submit(20, `until [ -e '${dir}/go' ]; do sleep 0.1; done`);
  submit(10, 'sleep 600');
  await until(() => ended.length === 2);
  await hangUp('export default {');
  await hangUp(configWith('200 MB'));
  writeFileSync(join(dir, 'go'), '');
  await until(() => ended.length === 22);
  pool.kill('SIGTERM');

  expect(await exited).toEqual([0, null]);
  expect(said).toEqual([
    expect.stringContaining('The old policy stays'),
    'The policy has changed.',
  ]);
  const count = (status, memory) =>
    ended.filter((one) => one.status === status && one.memory === memory * MB).length;
  expect([count('completed', 100), count('completed', 200), count('cancelled', 200)]).toEqual([
    4, 18, 10,
  ]);
  expect(rowsOf(read('trace.txt'))).toHaveLength(32);
});

test('loadConfig sees each edit of a config, a plugin or what they import, and keeps an exporter that has none', async () => {
  const cases = {
    js: ['import', 'js'],
    mjs: ['import', 'ts'],
    ts: ['import', 'mjs'],
    cjs: ['require', 'cjs'],
    cts: ['require', 'json'],
  };
  const program = `
    import { mkdirSync, writeFileSync } from 'node:fs';
    import { createHost } from 'allot';
    import { loadConfig } from 'allot/node';
    for (const [kind, [how, helper]] of Object.entries(${JSON.stringify(cases)})) {
      mkdirSync(kind);
      const save = (name, text) => writeFileSync(kind + '/' + name, text);
      const exporting = (value, as) => (as === 'json' ? '' : as.startsWith('c') ? 'module.exports = ' : 'export default ') + value;
      const head = how === 'import' ? 'import base from "./base.' + helper + '";' : 'const base = require("./base.' + helper + '");';
      const saveBase = (cpus) => save('base.' + helper, exporting('{ "cpus": ' + cpus + ' }', helper));
      const sizer = (more) => '{ name: "p", beforeSubmit: () => ({ resources: { cpus: base.cpus + ' + more + ' } }) }';
      const savePlugin = (more) => save('plugin.' + kind, head + exporting(sizer(more), kind));
      const saveConfig = (more) =>
        save('config.' + kind, exporting('{ plugins: ["./plugin.' + kind + '", "./log.mjs", ' + more + '] }', kind));
      save('log.mjs', 'export default { name: "log", setup: () => (globalThis.setups++, { onTrace() {} }) }');
      globalThis.setups = 0;
      const [host, seen] = [await createHost(), []];
      for (const edit of [
        () => (saveBase(1), savePlugin(0), saveConfig('')),
        () => saveBase(2),
        () => savePlugin(10),
        () => savePlugin('('),
        () => savePlugin(10),
        () => saveConfig('{ name: "limits", options: { cpus: 3 } }'),
      ]) {
        edit();
        await loadConfig(kind + '/config.' + kind).then(({ plugins }) => host.setPlugins(plugins), () => seen.push('!'));
        seen.push((await host.size({ name: 't' })).resources.cpus);
      }
      console.log(kind, seen.join(' '), 'setups:', setups);
    }`;
  const { dir } = installedIn({ 'program.mjs': program, 'package.json': { type: 'module' } });
  const { stdout, stderr } = spawnSync(process.execPath, ['program.mjs'], {
    cwd: dir,
    encoding: 'utf8',
  });
  const lines = Object.keys(cases).map((kind) => `${kind} 1 2 12 ! 12 12 3 setups: 1\n`);
  expect({ stdout, stderr }).toEqual({ stdout: lines.join(''), stderr: '' });
});
