// The executor `kubernetes`, on a real control plane. Every test has only the rights that the guide gives.
import { cpSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB, MB } from 'allot';
import { conformanceCases } from 'allot/node';
import retry from 'allot/plugins/retry';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { plugin } from '../support/hosts.ts';
import { crash, projectWith, until } from '../support/runs.ts';
import { attemptsIn, GRANTED, kubernetesWith, soon } from './kubernetes-site.ts';
import { startProxy } from './kubernetes/proxy.js';

const site = kubernetesWith({
  nodes: {
    n1: { cpu: '32', labels: { zone: 'a' } },
    n2: { cpu: '32', labels: { zone: 'b' } },
    gpu: {
      cpu: '3920m',
      memory: '64Gi',
      'nvidia.com/gpu': '2',
      labels: { 'nvidia.com/gpu.product': 'A100', 'nvidia.com/gpu.memory': '40960' },
      taints: [{ key: 'dedicated', value: 'gpu', effect: 'NoSchedule' }],
    },
  },
});
afterEach(() => {
  site.proxy.intercept = undefined;
  vi.unstubAllEnvs();
});

const own = (kubernetes) => ({ executorOptions: { kubernetes } });
const tolerations = [{ key: 'dedicated', operator: 'Exists' }];
/** Holds 2 ^ `power` bytes, and half as much again for a moment. */
const holding = (power) =>
  `awk 'BEGIN { s = "x"; while (length(s) < 2 ^ ${power}) s = s s; system("sleep 1") }'`;
const pick = (attempts, field) =>
  Object.fromEntries(
    Object.entries(attempts).map(([name, all]) => [name, all.map((one) => one[field])]),
  );
const queuedReasons = (reasons) =>
  plugin('spy', { onProgress: (progress) => void reasons.add(JSON.stringify(progress)) });

describe('conformance', () => {
  let space;
  const env = {};
  beforeAll(async () => {
    space = await site.namespace('conformance');
    Object.assign(env, space.env);
    await site.call('POST', '/apis/scheduling.k8s.io/v1/priorityclasses', {
      metadata: { name: 'high' },
      value: 7,
    });
  });
  const jobOf = async (id) =>
    (await space.jobs()).find(({ metadata }) => id.endsWith(metadata.name));

  const cases = conformanceCases({
    executor: 'kubernetes',
    options: {
      image: 'debian',
      volumes: { mountPath: site.shared, hostPath: { path: site.shared } },
      priorityClasses: { high: 100 },
      stuckTimeout: '3s',
      pod: { spec: { terminationGracePeriodSeconds: 2 } },
    },
    env,
    dir: site.shared,
    timeout: 200_000,
    provoke: {
      cancelled: (id) => space.deleteJob(id.split('/')[1]),
      preempted: async (id) => site.preempt(await space.running(id)),
      async 'node-failure'(id) {
        const { nodeName } = (await space.running(id)).spec;
        await site.loseNode(nodeName, { outOfService: false });
        onTestFinished(() => site.restoreNode(nodeName));
      },
    },
    async refuseSubmissions(submit) {
      const lift = await space.limit({ 'count/jobs.batch': '0' });
      await submit().finally(lift);
    },
    priorityOf: async (id) => (await space.running(id)).spec.priority,
    queue: {
      name: 'research',
      of: async (id) => (await jobOf(id)).metadata.labels['kueue.x-k8s.io/queue-name'],
    },
  });
  test.each(cases.map(({ name, run }) => [name, run]))('%s', (_, run) =>
    expect(run()).resolves.toBeUndefined(),
  );
});

test('tasks get their files, words and nodes, are measured, and leave no secret in a Job and nothing behind', async () => {
  const space = await site.namespace('plain');
  const [token, odd] = ['hunter2-$(HOME)-hunter2', '$$ $(HOME) $(ALLOT_CPUS) "é\n\\'];
  const env = { API_TOKEN: token, odd, empty: '', 'with.dot': 'dotted' };
  const print =
    'printf "%s|" "$@" "$API_TOKEN" "$odd" "${empty-unset}" "$(printenv with.dot)" >words';
  const project = space.project([
    {
      name: 'WF:WORDS (s1)',
      env,
      outputs: 'words',
      command: ['bash', '-c', `${until('go')}; ${print}`, 'bash', odd, `--token=${token}`],
    },
    {
      name: 'talks',
      command: `echo out; echo err >/dev/stderr; ${until('go')}; printf 'a\\377%20000s' z`,
    },
    {
      name: 'works',
      command: `${holding(26)}; timeout 9 sh -c 'ulimit -t 1; while :; do :; done' || true`,
    },
    { name: 'zoned', command: 'true', requires: { not: { field: 'zone', match: 'a' } } },
    {
      name: 'gpu',
      command: 'true',
      resources: { accelerator: { count: 0.5, type: 'A100', memory: '40 GB' } },
      ...own({ tolerations }),
    },
    { name: 'grown', command: 'true', resources: { memory: '1 GB' } },
    { name: 'local', local: true, command: 'echo ${STAND_IN_IMAGE-here}' },
    { name: 'huge', command: 'true', resources: { memory: '65 GB' } },
    {
      name: 'patched',
      image: 'alpine',
      command: 'echo $STAND_IN_IMAGE $EXTRA',
      ...own({
        serviceAccount: 'allot',
        pod: { spec: { containers: [{ name: 'task', env: [{ name: 'EXTRA', value: 'more' }] }] } },
      }),
    },
  ]);
  const grow = plugin('grow', {
    beforeSubmit: ({ task }) =>
      task.name === 'grown' ? { resources: { memory: '1 TB', cpus: 99 } } : undefined,
  });
  const ended = project.here({ plugins: [grow] });

  await space.running('WF:WORDS (s1)');
  expect(JSON.stringify([await space.jobs(), await site.pods('plain')])).not.toMatch(
    /hunter2|dotted/,
  );
  expect(await space.secrets()).toHaveLength(1);
  await soon(() => expect(project.stdoutOf('talks')).toBe('out\nerr\n'));
  expect((await project.allot('logs', 'run', 'talks')).stdout).toContain('  out\n  err\n');
  project.go();

  const { works, zoned, gpu, grown, huge } = await ended;
  expect(project.read('words')).toBe(`${odd}|--token=${token}|${token}|${odd}||dotted|`);
  expect(project.stdoutOf('talks')).toBe(`out\nerr\na\ufffd${'z'.padStart(20_000)}`);
  expect(project.stdoutOf('local')).toBe('here\n');
  expect(project.stdoutOf('patched')).toBe('alpine more\n');
  expect(works[0].peakRss / MB).toSatisfy((peak) => peak >= 64 && peak < 200);
  expect((works[0].pcpu / 100) * works[0].realtime).toSatisfy((time) => time > 900 && time < 5000);
  expect(zoned).toMatchObject([{ status: 'COMPLETED', nodes: ['n2'], image: 'debian' }]);
  expect(gpu).toMatchObject([{ status: 'COMPLETED', nodes: ['gpu'], accelerator: 1 }]);
  expect(grown).toMatchObject([{ status: 'COMPLETED', memory: 15 * GB, cpus: 31 }]);
  expect(huge[0].message).toContain('can never fit');
  await space.expectCleared();
});

test('a pod that is taken away has the right cause, and keeps its log to the last line', async () => {
  const space = await site.namespace('taken');
  const command = `trap 'echo last words; exit 0' TERM; echo ready; ${until('never')}`;
  const endings = {
    drained: site.evict,
    deleted: ({ metadata }) => site.call('DELETE', `${space.core}/pods/${metadata.name}`),
    suspended: ({ metadata }) =>
      space.patchJob(metadata.labels['job-name'], { spec: { suspend: true } }),
    pressed: (pod) =>
      site.evictByKubelet(
        pod,
        'The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. ',
      ),
    full: (pod) =>
      site.evictByKubelet(
        pod,
        'Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ',
      ),
  };
  const project = space.project(Object.keys(endings).map((name) => ({ name, command })));
  const ended = project.here();
  for (const [name, end] of Object.entries(endings)) {
    await soon(() => expect(project.stdoutOf(name)).toBe('ready\n'));
    await end(await space.running(name));
  }
  expect(pick(await ended, 'cause')).toEqual({
    drained: ['preempted'],
    deleted: ['cancelled'],
    suspended: ['preempted'],
    pressed: ['preempted'],
    full: ['out-of-disk'],
  });
  for (const name in endings) expect(project.stdoutOf(name)).toMatch(/last words\n$/);
  await space.expectCleared();
});

test('a pod that cannot start says why, and is given up, while one that waits for room is not', async () => {
  const space = await site.namespace('stuck', { listsNodes: false });
  await space.limit({ 'requests.nvidia.com/gpu': '1' });
  const onGpu = {
    requires: { field: 'hostname', match: 'gpu' },
    resources: { cpus: 3 },
    ...own({ tolerations }),
  };
  const volumes = { mountPath: '/data', persistentVolumeClaim: { claimName: 'none' } };
  const doomed = {
    missing: [{ image: 'missing:1' }, 'invalid', 'missing:1: not found'],
    misnamed: [{ image: 'Debian' }, 'invalid', 'InvalidImageName'],
    unreachable: [{ image: 'unreachable/debian' }, 'submit-error', 'i/o timeout'],
    distroless: [{ image: 'distroless' }, 'invalid', 'needs /bin/sh'],
    large: [{ resources: { cpus: 500 } }, 'invalid', 'Insufficient cpu'],
    nowhere: [{ requires: { field: 'zone', match: 'z' } }, 'invalid', "didn't match"],
    unclaimed: [own({ volumes }), 'invalid', '"none" not found'],
    nobody: [own({ serviceAccount: 'nobody' }), 'invalid', '"nobody" not found'],
    quota: [{ resources: { accelerator: 2 } }, 'invalid', 'exceeded quota'],
    misspelt: [own({ pod: { spec: { nodeSelecter: {} } } }), 'invalid', 'nodeSelecter'],
    foreign: [own({ namespace: 'default' }), 'invalid', 'has the role'],
  };
  const project = space.project(
    [
      ...['first', 'second'].map((name) => ({ name, command: until('go'), ...onGpu })),
      ...Object.entries(doomed).map(([name, [task]]) => ({ name, command: 'true', ...task })),
    ],
    { stuckTimeout: '3s' },
  );
  const reasons = new Set();
  const ended = project.here({ plugins: [queuedReasons(reasons)] });
  await soon(() => expect(project.entries('record')).toHaveLength(Object.keys(doomed).length));
  expect((await project.allot('status', 'run')).stdout).toContain('Insufficient cpu');
  project.go();

  const attempts = await ended;
  for (const [name, [, cause, words]] of Object.entries(doomed))
    expect(attempts[name], name).toMatchObject([
      { cause, message: expect.stringContaining(words) },
    ]);
  expect(pick(attempts, 'status')).toMatchObject({ first: ['COMPLETED'], second: ['COMPLETED'] });
  expect([...reasons].join()).toContain('i/o timeout');
  await space.expectCleared();
});

test('a task is not lost to a size that a plugin chose and the namespace forbids, and is measured under any PATH', async () => {
  const space = await site.namespace('ranged');
  const limits = [{ type: 'Container', min: { memory: '200Mi' }, max: { memory: '1Gi' } }];
  await site.call('POST', `${space.core}/limitranges`, {
    metadata: { name: 'range' },
    spec: { limits },
  });
  const sizes = { raised: '2 GB', lowered: '100 MB' };
  const task = {
    command: ['/bin/sleep', '1'],
    env: { PATH: '/opt' },
    resources: { memory: '500 MB' },
  };
  const project = space.project(Object.keys(sizes).map((name) => ({ name, ...task })));
  const beforeSubmit = ({ task: { name } }) => ({ resources: { memory: sizes[name] } });
  const attempts = await project.here({ plugins: [plugin('sizer', { beforeSubmit })] });
  const wanted = [{ cause: 'submit-error' }, { status: 'COMPLETED', peakRss: expect.any(Number) }];
  expect(attempts).toMatchObject({ raised: wanted, lowered: wanted });
});

test('under retry, scale and learn, a workflow outlives a memory kill, an eviction and its driver, with each effect once', async () => {
  const space = await site.namespace('workflow');
  const effect = (name) => `echo ${name} >>effects`;
  const project = space.project(
    [
      { name: 'hog', command: `${holding(27)}; ${effect('hog')}`, resources: { memory: '100 MB' } },
      { name: 'evicted', command: `${until('go')}; ${effect('evicted')}` },
      { name: 'unseen', command: `${until('go')}; ${effect('unseen')}` },
      { name: 'adopted', command: `echo one; ${until('go')}; echo two; ${effect('adopted')}` },
      {
        name: 'small',
        each: [1, 2],
        // With an input, `learn` does not take so brief a task for a trial run.
        inputs: 'j.yaml',
        command: `${holding(22)}; ${effect('small$item')}`,
        resources: { memory: '8 GB' },
        depends_on: 'hog',
      },
    ],
    {},
    { plugins: ['retry', 'scale', 'learn'], remember: 'history' },
  );
  const driver = project.begin();
  await site.evict(await space.running('evicted'));
  await soon(() => expect(project.lines('effects')).toHaveLength(3));
  await soon(() =>
    expect(project.entries('start').filter(({ name }) => name === 'evicted')).toHaveLength(2),
  );
  const unseen = await space.running('unseen');
  await crash(driver);
  await site.evict(unseen);
  await soon(async () =>
    expect(JSON.stringify(await site.pods('workflow'))).not.toContain(unseen.metadata.name),
  );
  project.go();

  expect((await project.run('--resume')).json.status).toBe('completed');
  expect(project.lines('effects').sort()).toEqual([
    'adopted',
    'evicted',
    'hog',
    'small1',
    'small2',
    'unseen',
  ]);
  const records = project.entries('record').map(({ record }) => record);
  const of = (name) => records.filter(({ process }) => process === name);
  expect(of('hog')[0]).toMatchObject({ cause: 'out-of-memory', memory: 100 * MB });
  expect(of('hog').at(-1).memory).toBeGreaterThan(128 * MB);
  for (const name of ['evicted', 'unseen'])
    expect(of(name).map(({ cause }) => cause)).toEqual(['preempted', undefined]);
  expect(of('adopted')).toHaveLength(1);
  expect(project.stdoutOf('adopted')).toBe('one\ntwo\n');
  await space.expectCleared();

  const { json } = await project.allot('run', 'j.yaml', '--dry-run', '--json');
  expect(json.tasks.find(({ name }) => name === 'small').resources.memory).toBeLessThan(4 * GB);
  expect((await project.allot('advise', 'run')).stdout).toContain('small');
});

test('with a quota of 2 Jobs, ten tasks complete and no attempt is spent, though answers are lost', async () => {
  const space = await site.namespace('quota');
  await space.limit({ 'count/jobs.batch': '2' });
  let posts = 0;
  site.proxy.intercept = (right) => right === 'create jobs' && ++posts <= 10 && 'lose the answer';
  const project = space.project([
    { name: 'a', replicas: 10, env: { KEY: 'value' }, command: 'echo $ALLOT_ATTEMPT_ID >>effects' },
  ]);
  const reasons = new Set();
  await project.here({ plugins: [queuedReasons(reasons)] });
  const records = project.entries('record').map(({ record }) => [record.status, record.attempt]);
  expect(records).toEqual(Array(10).fill(['COMPLETED', 1]));
  expect([project.lines('effects').length, new Set(project.lines('effects')).size]).toEqual([
    10, 10,
  ]);
  expect([...reasons].join()).toContain('exceeded quota');
  await space.expectCleared();
});

test('a task whose Job was deleted before its record was written does not run again, nor one whose Job has vanished', async () => {
  const space = await site.namespace('vanished');
  const project = space.project([
    { name: 'done', command: 'echo done >>effects' },
    { name: 'vanished', command: `echo vanished >>effects; ${until('never')}` },
  ]);
  const driver = project.begin();
  await soon(() =>
    expect([project.entries('record').length, project.lines('effects').length]).toEqual([1, 2]),
  );
  const { metadata } = await space.running('vanished');
  await crash(driver);
  await space.deleteJob(metadata.labels['job-name']);
  const kept = project
    .lines('run/journal.jsonl')
    .filter((line) => !['record', 'task'].includes(JSON.parse(line).type));
  writeFileSync(project.path('run/journal.jsonl'), `${kept.join('\n')}\n`);
  rmSync(project.path('run/trace.tsv'));

  const { json, stdout, stderr } = await project.run('--resume', '--keep-going');
  expect(attemptsIn(json).done).toMatchObject([{ status: 'COMPLETED' }]);
  expect(stdout + stderr).toMatch(/has no Job vanished\/allot-\w+\. The attempt stays open/);
  expect(project.lines('effects')).toHaveLength(2);
});

test('a Job whose id was never written is not run twice, though the context names another namespace or cluster', async () => {
  const [space, other] = [await site.namespace('before'), await site.namespace('after')];
  const project = space.project([{ name: 'a', command: `echo a >>effects; ${until('go')}` }]);
  const driver = project.begin();
  await soon(() => expect(project.lines('effects')).toEqual(['a']));
  await crash(driver);
  const kept = project.lines('run/journal.jsonl').filter((line) => !line.includes('"submitted"'));
  writeFileSync(project.path('run/journal.jsonl'), `${kept.join('\n')}\n`);

  // To allot, a server at another address that lacks the Job is another cluster.
  const elsewhere = await startProxy(site);
  onTestFinished(() => elsewhere.close());
  elsewhere.intercept = (right, response) =>
    right === 'get jobs' && response.writeHead(404).end('{"code":404}');
  const there = { KUBECONFIG: site.kubeconfig({ token: space.token, url: elsewhere.url }) };
  const resumed = await project.begin(['--resume'], there).ended;
  const cancelled = await project.start(['cancel', 'run'], there).ended;
  for (const { stdout, stderr } of [resumed, cancelled])
    expect(stdout + stderr).toContain(`it was sent to ${site.proxy.url}, but the kubeconfig`);
  expect(elsewhere.requests).not.toContain('create jobs');

  project.go();
  const KUBECONFIG = site.kubeconfig({
    token: space.token,
    url: site.proxy.url,
    namespace: 'after',
  });
  const { json } = await project.begin(['--resume'], { KUBECONFIG }).ended;
  expect(attemptsIn(json).a).toMatchObject([
    { status: 'COMPLETED', nativeId: expect.stringMatching(/^before\//) },
  ]);
  expect(project.lines('effects')).toEqual(['a']);
  await Promise.all([space.expectCleared(), other.expectCleared()]);
});

test('what release 0.3 saved of its Jobs is read, where the journal has only their starts', async () => {
  const space = await site.namespace('released');
  const project = projectWith({}, ['--json'], space.env);
  cpSync(join(ROOT, 'test/released/0.3-kubernetes'), project.dir, { recursive: true });
  utimesSync(project.path('run/drivers/1'), 1_700_000_000, 1_700_000_000);
  const kept = project.lines('run/journal.jsonl').slice(0, 3);
  writeFileSync(project.path('run/journal.jsonl'), `${kept.join('\n')}\n`);

  const { json, stdout, stderr } = await project.run('--resume', '--keep-going');
  expect(attemptsIn(json).ended).toMatchObject([
    { exit: 3, message: 'ending with 3', nativeId: 'released/allot-886b91537a710' },
  ]);
  expect(stdout + stderr).toContain('it was sent to https://127.0.0.1:43719');
  expect(project.entries('start')).toHaveLength(2);
});

test('a run outlives broken watches, a stale version, 429 and a restart of the API server, and its log has each line once', async () => {
  const space = await site.namespace('outage');
  const project = space.project([
    {
      name: 'counts',
      command: `i=0; until [ -e go ]; do echo $((i += 1)); sleep 0.05; done; echo $i >count`,
    },
    { name: 'unseen', command: `${until('stale')}; echo >ended; exit 3` },
    { name: 'during', command: until('down') },
    { name: 'after', command: 'true', depends_on: 'during' },
  ]);
  const refused = new Set();
  site.proxy.intercept = (right, response) => {
    if (right !== 'list nodes' && refused.size < refused.add(right).size)
      response.writeHead(429, { 'retry-after': '0' }).end('Too many requests');
  };
  const ended = project.here({ plugins: [retry({ retries: { error: 0 } })] });
  await Promise.all(['counts', 'unseen', 'during'].map(space.running));
  const throttle = site.proxy.intercept;

  const expired = {
    type: 'ERROR',
    object: { code: 410, reason: 'Expired', message: 'too old resource version' },
  };
  site.proxy.intercept = (right, response) =>
    right.startsWith('watch') && response.end(`${JSON.stringify(expired)}\n`);
  site.proxy.cut();
  project.go('stale');
  await soon(() => expect(project.entries('record')).toHaveLength(1));
  site.proxy.intercept = throttle;

  await site.stopApiServer();
  project.go('down');
  await site.startApiServer();
  await soon(() => expect(project.entries('record')).toHaveLength(3));
  project.go();

  expect(pick(await ended, 'exit')).toEqual({ counts: [0], unseen: [3], during: [0], after: [0] });
  const lines = Array.from({ length: Number(project.read('count')) }, (_, at) => `${at + 1}\n`);
  expect(project.stdoutOf('counts')).toBe(lines.join(''));
  expect([...refused]).toEqual(
    expect.arrayContaining(['create jobs', 'watch pods', 'get pods/log', 'delete jobs']),
  );
  await space.expectCleared();
});

test('the tests before this used every right that the guide gives, and no other', () => {
  expect([...new Set(site.proxy.requests)].sort()).toEqual(GRANTED.toSorted());
});
