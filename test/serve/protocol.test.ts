import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, test, vi } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { serving } from './client.ts';

const read = (path) => JSON.parse(readFileSync(`${ROOT}/${path}`, 'utf8'));
const node = (names) => ({ type: 'node', names, with: { type: 'core' } });

/** The schema, made to refuse any field that it does not name. */
function checker() {
  const closed = (_, value) =>
    value?.properties && value.type === 'object'
      ? { additionalProperties: false, ...value }
      : value;
  const schema = JSON.parse(JSON.stringify(read('dist/schemas/protocol.json')), closed);
  const ajv = new Ajv({ strict: false }).addSchema(schema, 'protocol');
  const check = (value, ...path) => {
    ajv.validate(`protocol#/properties/${path.join('/properties/')}`, value);
    expect({ path, errors: ajv.errors }).toEqual({ path, errors: null });
    return value;
  };
  const namesIn = (table) => Object.keys(schema.properties[table].properties);
  return { check, methods: namesIn('methods'), engineMethods: namesIn('engineMethods') };
}

test('a client can do all that the host and the cluster offer, and each message is as the schema says', async () => {
  const gate = `export default { name: 'gate', beforeAcquire: async () => {},
    onRunning: ({ attempt, stop }) => attempt.task.name === 'slow' && stop({ message: 'too slow' }) };`;
  const config = { cluster: { elastic: true }, plugins: ['retry', './gate.mjs'] };
  const server = serving(config, { 'gate.mjs': gate });
  const { check, methods } = checker();
  const used = new Set();
  const call = async (method, params = {}, { call: send } = server) => {
    used.add(method);
    const result = await send(method, check(params, 'methods', method, 'params'));
    return check(result, 'methods', method, 'result');
  };
  const notified = (count) =>
    vi.waitFor(() => {
      const { method, params } = server.messages.filter((message) => message.method)[count - 1];
      return check(params, 'notifications', method);
    }, 20_000);

  expect(await call('version')).toEqual({
    version: read('package.json').version,
    protocol: 3,
    methods,
  });
  const task = { name: 'a', account: 'lab', annotations: { run: 7 }, resources: { time: '1h' } };
  const attempt = await call('prepare', { task });
  expect(await call('tryAcquire', { attempt })).toBeNull();
  const turn = call('acquire', { attempt });
  expect(await call('explain', { attempt })).toEqual({
    verdict: 'busy',
    reasons: ['The cluster has no nodes'],
  });
  expect((await call('snapshot')).waiting).toMatchObject([{ id: attempt.id }]);
  expect(await call('add', { description: node('x,y') })).toEqual(['x', 'y']);
  const lease = await turn;
  await call('observe', { attempt: { id: attempt.id }, usage: { cpuTime: 5 } });
  expect((await call('snapshot')).running).toMatchObject([{ nodes: ['x'], usage: { cpuTime: 5 } }]);

  await call('remove', { path: 'x' });
  expect(await notified(1)).toMatchObject({ attempt: { id: attempt.id }, cause: 'node-failure' });
  const { failures } = await call('report', {
    attempt: lease.attempt,
    outcome: { signal: 'SIGTERM' },
  });
  expect(failures).toMatchObject([
    { cause: 'node-failure', nodes: ['x'], annotations: { run: 7 } },
  ]);

  const again = await call('prepare', { task, failures });
  const held = [{ path: '/cluster0/y/core0', type: 'core', amount: 1 }];
  await call('drain', { path: 'y' });
  expect((await call('acquire', { attempt: again, held })).allocation.nodes).toEqual(['y']);
  expect(await call('nodes')).toEqual([{ name: 'y', path: '/cluster0/y', drained: true }]);
  await call('undrain', { path: 'y' });
  await call('cancel', { attempt: again });
  await call('release', { attempt: again });

  const allocation = await call('allocate', { shape: { type: 'node' } });
  expect([await call('claim', { paths: ['y'] }), await call('usage')]).toMatchObject([
    null,
    { resources: [{ used: 1 }] },
  ]);
  await call('release', { allocation });
  await call('acquire', { attempt: await call('prepare', { task: { name: 'slow' } }) });
  expect(await notified(2)).toMatchObject({ cause: 'error', message: 'too slow' });
  check((await call('remove', { path: 'z' }).catch((error) => error)).data, 'error');

  const local = serving({}, {}, '--executor', 'local');
  const { attempt: leased } = await local.call('acquire', {
    attempt: await local.prepare({ name: 'a', command: 'echo no >&2; exit 3' }),
  });
  expect(await call('execute', { attempt: leased }, local)).toMatchObject({ exitCode: 3 });
  await local.call('release', { attempt: leased });
  const group = await call('acquireGroup', { task: { name: 'g' } }, local);
  const { attempts } = await call('run', { task: leased.task, group }, local);
  expect(attempts).toMatchObject([{ exit: 3, message: 'no' }]);
  await call('setPlugins', { plugins: ['retry', { name: 'scale', options: {} }] });
  await call('close');
  expect([...used.values()].sort()).toEqual(methods.toSorted());
});

test('each message of an engine is as the schema says', async () => {
  const { check, engineMethods } = checker();
  const used = new Set();
  const clientOf = (...flags) => {
    const server = serving({ plugins: ['retry', 'scale'] }, {}, '--engine', ...flags);
    return async (method, params = {}) => {
      used.add(method);
      const result = await server.call(method, check(params, 'engineMethods', method, 'params'));
      return check(result, 'engineMethods', method, 'result');
    };
  };
  const request = { resources: { cpus: 1, memory: '200 MB' } };
  const sized = { id: 'a', task: { name: 'align' }, request };

  const call = clientOf();
  expect((await call('version')).methods).toEqual(engineMethods);
  await call('start', { pipeline: 'p' });
  await call('size', { ...sized, id: 'cached' });
  await call('discard', { id: 'cached' });
  await call('size', sized);
  await call('resize', { id: 'a', request });
  await call('submit', { id: 'a' });
  const order = call('watch', { id: 'a' });
  const failure = { action: 'retry', request };
  expect(await call('end', { id: 'a', outcome: { exitCode: 137 }, failure })).toMatchObject({
    action: 'retry',
    cause: 'out-of-memory',
    size: { reduced: false },
  });
  expect(await order).toEqual({ action: 'done' });
  await call('close');

  const local = clientOf('--executor', 'local');
  expect((await local('start', { pipeline: 'p' })).executor.name).toBe('local');
  await local('size', sized);
  await local('submit', { id: 'a' });
  const outcome = await local('execute', { id: 'a', command: 'true' });
  await local('nativeId', { id: 'a' });
  expect(await local('verify', { id: 'a', outcome })).toBeNull();
  expect(await local('end', { id: 'a', outcome })).toEqual({ action: 'done' });
  await local('close', { status: 'completed' });
  expect([...used.values()].sort()).toEqual(engineMethods.toSorted());
});
