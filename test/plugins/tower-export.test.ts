import { createHost } from 'allot';
import towerExport from 'allot/plugins/tower-export';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { nodes, plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';
import { deadEndpoint } from './endpoint.ts';
import { towerServer } from './tower-server.ts';

const TOKEN = 'plain-token-123';
const retryOnce = plugin('retry', {
  onFailure: ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : 'finish' }),
});

async function hostFor({ endpoint }, options = {}, settings = {}) {
  const warnings = [];
  const host = await createHost({
    plugins: [retryOnce, towerExport({ endpoint, accessToken: TOKEN, ...options })],
    warn: (message) => warnings.push(message),
    ...settings,
  });
  return { host, warnings };
}

const runMany = (host, count) =>
  Promise.all(Array.from({ length: count }, (_, i) => host.run({ name: 'a', tag: i }, () => {})));
const statusesAt = ({ tasks }) => [...tasks.values()].map(({ status }) => status);
const eventually = (read) => expect.poll(read, { timeout: 20_000 });

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

test('a run is created, begun and completed, with a task for each attempt and its accelerator', async () => {
  const server = await towerServer();
  const { host, warnings } = await hostFor(server, { workspaceId: 42 }, { name: 'demo' });
  const resources = { memory: '2 GB', accelerator: { count: 2, type: 'a100' } };
  await host.run({ name: 'train', resources }, ({ number }) => ({
    exitCode: number === 1 ? 137 : 0,
    usage: { peakRss: 2 ** 30, realtime: 1000.4, cpuTime: 500 },
  }));
  await host.close();

  expect([server.violations, warnings]).toEqual([[], []]);
  expect(server.calls.map(({ name, search }) => name + search)).toEqual(
    ['create', 'begin', 'progress', 'complete'].map((name) => `${name}?workspaceId=42`),
  );
  const asked = { accelerator: 2, acceleratorType: 'a100', memory: 2 ** 31, pcpu: 50 };
  expect([...server.tasks.values()]).toMatchObject([
    { ...asked, taskId: 1, attempt: 1, status: 'FAILED', exit: 137, errorAction: 'RETRY' },
    { ...asked, taskId: 2, attempt: 2, status: 'COMPLETED', exit: 0 },
  ]);
  expect(server.calls.at(-1).body).toMatchObject({
    workflow: { projectName: 'demo', success: true, stats: { succeedCount: 1, failedCount: 1 } },
    progress: { running: 0, succeeded: 1, failed: 1, retries: 1, peakMemory: 2 ** 31 },
    metrics: [{ process: 'train', memUsage: { q2: 50, maxLabel: 'train' }, vmem: null }],
  });
});

test('a failed run says which task failed, and why', async () => {
  const server = await towerServer();
  const { host } = await hostFor(server);
  await host.run({ name: 'align' }, () => ({ exitCode: 3, message: 'no index' }));
  await host.close();
  expect(server.calls.at(-1).body.workflow).toMatchObject({
    success: false,
    exitStatus: 3,
    errorMessage: 'align failed: error',
    errorReport: 'no index',
  });
});

test.each([
  [TOKEN, `Basic ${btoa(`@token:${TOKEN}`)}`],
  ['head.claims.signature', 'Bearer head.claims.signature'],
  [btoa('{"tid": 7}.0a1b2c'), `Bearer ${btoa('{"tid": 7}.0a1b2c')}`],
])('the token %s, from the usual variables, is sent as %s', async (token, header) => {
  const { endpoint, calls } = await towerServer();
  vi.stubEnv('TOWER_API_ENDPOINT', `${endpoint}/`);
  vi.stubEnv('TOWER_ACCESS_TOKEN', `${token}\n`);
  vi.stubEnv('TOWER_WORKSPACE_ID', '7');
  await (await createHost({ plugins: [towerExport()] })).close();
  expect(calls.map(({ headers, search }) => [headers.authorization, search])).toEqual(
    Array(3).fill([header, '?workspaceId=7']),
  );
});

test('waiting and running tasks show, silence brings a heartbeat, and what is withdrawn is aborted', async () => {
  const server = await towerServer();
  const { host } = await hostFor(server, { heartbeat: 50 }, { cluster: nodes(1, 1) });
  const lease = await host.acquire(await host.prepare({ name: 'first' }));
  const controller = new AbortController();
  const wait = host.acquire(await host.prepare({ name: 'second' }), controller).catch(() => {});
  await eventually(() => statusesAt(server)).toEqual(['RUNNING', 'NEW']);
  await eventually(() => server.calls.at(-1)).toMatchObject({
    name: 'heartbeat',
    body: { progress: { running: 1, pending: 1, loadCpus: 1 } },
  });

  controller.abort();
  await wait;
  await eventually(() => statusesAt(server)).toEqual(['RUNNING', 'ABORTED']);
  lease.release();
  await host.report(lease.attempt, {});
  await host.close();
  expect([statusesAt(server), server.violations]).toEqual([['COMPLETED', 'ABORTED'], []]);
});

test('250 tasks arrive in batches of 100, through two 503s', async () => {
  let refusals = 0;
  const server = await towerServer(
    ({ name }, response) => name === 'progress' && refusals++ < 2 && response.writeHead(503).end(),
  );
  const { host, warnings } = await hostFor(server);
  await runMany(host, 250);
  await host.close();
  expect([server.violations, warnings, refusals]).toEqual([[], [], 5]);
  expect(server.calls.flatMap(({ body }) => body.tasks?.length ?? [])).toEqual([100, 100, 50]);
  expect(statusesAt(server)).toEqual(Array(250).fill('COMPLETED'));
});

test('long text is cut to the limits, between characters, with a warning', async () => {
  const server = await towerServer();
  const long = '🧬'.repeat(400);
  const { host, warnings } = await hostFor(server, {}, { name: long });
  const outcome = { exitCode: 1, nativeId: long, workdir: long };
  await host.run({ name: long, tag: long, queue: long }, () => outcome);
  await host.close();
  expect(server.violations).toEqual([]);
  expect(server.tasks.get(1)).toMatchObject({ name: '🧬'.repeat(127), queue: '🧬'.repeat(50) });
  expect(warnings).toContain(
    'tower-export: a workdir was cut to the 512 characters that the server takes.',
  );
});

describe('every task completes, and close says what was lost, when the endpoint', () => {
  const lost = (why) =>
    `plugin "tower-export" in onClose: 30 of 30 records did not arrive${why}. \`allot export\` can send a run folder again.`;
  const warningsWith = async (server) => {
    const { host, warnings } = await hostFor(server, { flushTimeout: '1s' });
    expect((await runMany(host, 30)).filter(({ status }) => status !== 'completed')).toEqual([]);
    await host.close();
    return warnings;
  };

  test('is dead', async () => {
    const { url, port } = await deadEndpoint();
    expect(await warningsWith({ endpoint: url })).toEqual([
      lost(` (connect ECONNREFUSED 127.0.0.1:${port})`),
    ]);
  });

  test('hangs', async () => {
    const server = await towerServer(({ name }) => name === 'progress');
    expect(await warningsWith(server)).toEqual([lost(' (it did not answer)')]);
  });

  test('refuses the token, which is tried once', async () => {
    let tries = 0;
    const server = await towerServer((_, response) => ++tries && response.writeHead(401).end());
    expect(await warningsWith(server)).toEqual([
      'tower-export: the endpoint refused the credentials (HTTP 401), so nothing more is sent. Check the token.',
      lost(''),
    ]);
    expect(tries).toBe(1);
  });

  test('rejects the run, with the token in its answer', async () => {
    const server = await towerServer(({ headers }, response) =>
      response.writeHead(400).end(`bad ${TOKEN}\nin ${headers.authorization}`),
    );
    expect(await warningsWith(server)).toEqual([
      'tower-export: the endpoint rejected a request (HTTP 400 bad [secure] in Basic [secure]).',
      lost(''),
    ]);
  });
});

test('it says where to watch the run', async () => {
  const said = vi.spyOn(console, 'error').mockImplementation(() => {});
  const server = await towerServer((_, response) =>
    response.end('{"workflowId": "wf1", "watchUrl": "https://example.org/watch/wf1"}'),
  );
  await (await hostFor(server)).host.close();
  expect(said.mock.calls).toEqual([['Watch this run at https://example.org/watch/wf1']]);
});

test('bad settings are refused by name, and a bad token is not shown', async () => {
  const { url: endpoint } = await deadEndpoint();
  const start = async (options) => createHost({ plugins: [towerExport({ endpoint, ...options })] });
  vi.stubEnv('TOWER_ACCESS_TOKEN', '');
  await expect(start({})).rejects.toThrow('needs a token. Set TOWER_ACCESS_TOKEN');
  await expect(start({ accessToken: 'two\nlines' })).rejects.toThrow(/no space in it\.$/);
  await expect(start({ endpoint: 'tower/api' })).rejects.toThrow('must be a URL');
  await expect(start({ endpoint: endpoint.replace('//', '//a:b@') })).rejects.toThrow('password');
  vi.stubEnv('TOWER_WORKSPACE_ID', 'org/lab');
  await expect(start({ accessToken: TOKEN })).rejects.toThrow(
    "TOWER_WORKSPACE_ID must be the workspace's number",
  );
});

test("begin has all of a jobspec's names, live and from allot export", async () => {
  const tasks = ['a', 'b', 'c'].map((name, at, names) => ({
    name,
    depends_on: names.slice(0, at),
    command: name === 'b' ? 'false' : 'true',
  }));
  const project = projectWith({ 'j.yaml': { tasks } });
  const [live, later] = [await towerServer(), await towerServer()];
  const optionsFor = ({ endpoint }) => ({ endpoint, accessToken: TOKEN });
  await project.resume({ plugins: [towerExport(optionsFor(live))] });
  await project.allot(
    'export',
    'run',
    '--plugin',
    `tower-export=${JSON.stringify(optionsFor(later))}`,
  );
  for (const { calls, violations } of [live, later]) {
    expect([calls[1].body.processNames, violations]).toEqual([['a', 'b', 'c'], []]);
    expect(calls.at(-1).body.progress.processes).toMatchObject([
      { name: 'a', index: 0, succeeded: 1 },
      { name: 'b', index: 1, failed: 1 },
      { name: 'c', index: 2 },
    ]);
  }
});

describe('an expired token', () => {
  /** Each token is good for one call, and each refresh token for one trade. `refusals` answer the first trades. */
  async function expiringServer(refusals = []) {
    let [issued, valid] = [0, undefined];
    return towerServer(({ route, headers, body }, response) => {
      if (route !== 'POST /api/oauth/access_token') {
        const isValid = headers.authorization === valid;
        valid = undefined;
        return !isValid && response.writeHead(401).end();
      }
      if (refusals.length > 0) return response.writeHead(refusals.shift()).end();
      if (`${body}` !== `grant_type=refresh_token&refresh_token=refresh-${issued}`)
        return response.writeHead(400).end();
      valid = `Bearer access-${++issued}`;
      const cookies = [
        `JWT_REFRESH_TOKEN=refresh-${issued}; Path=/`,
        `JWT=access-${issued}; HttpOnly`,
      ];
      return response.writeHead(200, { 'set-cookie': cookies }).end();
    });
  }

  test('is refreshed as often as it takes, even through an outage', async () => {
    vi.stubEnv('TOWER_REFRESH_TOKEN', 'refresh-0');
    const server = await expiringServer([503]);
    const { host, warnings } = await hostFor(server);
    await runMany(host, 1);
    await host.close();
    expect([statusesAt(server), server.calls.at(-1).name, warnings]).toEqual([
      ['COMPLETED'],
      'complete',
      [],
    ]);
  });

  test('ends the export if its refresh token is refused too', async () => {
    const server = await expiringServer();
    const { host, warnings } = await hostFor(server, { refreshToken: 'revoked' });
    await host.close();
    expect([server.calls, warnings[0]]).toEqual([
      [],
      expect.stringMatching(/refused the credentials/),
    ]);
  });
});
