// The parts of the executor `kubernetes` that need no cluster. test/services/kubernetes.test.ts has the rest.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster, readJobspec } from 'allot';
import { loadJobspec, runWorkflow } from 'allot/node';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { connect } from '../../src/executors/connect.ts';
import { requiredFor } from '../../src/executors/kubernetes/affinity.ts';
import { outcomeOf } from '../../src/executors/kubernetes/ending.ts';
import { kubernetes } from '../../src/executors/kubernetes/executor.ts';
import { fleetOf } from '../../src/executors/kubernetes/fleet.ts';
import { loadKubeconfig } from '../../src/executors/kubernetes/kubeconfig.ts';
import { LogFile } from '../../src/executors/kubernetes/log-file.ts';
import { kubernetesSchema } from '../../src/executors/kubernetes/options.ts';
import { readQuantity } from '../../src/executors/kubernetes/quantity.ts';
import { folderWith } from '../support/cli.ts';

afterEach(() => void vi.unstubAllEnvs());

function run() {
  const { dir } = folderWith({ 'j.json': { tasks: [{ image: 'debian', command: 'true' }] } });
  return runWorkflow(loadJobspec(join(dir, 'j.json')), {
    dir: join(dir, 'run'),
    executor: 'kubernetes',
  });
}

async function dryRun(task, options = {}) {
  const folder = folderWith({ 'j.json': { tasks: [{ name: 'a', command: 'true', ...task }] } });
  const flag = `kubernetes=${JSON.stringify(options)}`;
  return folder.allot('run', 'j.json', '--executor', flag, '--dry-run', '--json');
}

test('a dry run prints the Job with no cluster, and with no secret in it', async () => {
  const zone = { key: 'zone', operator: 'In', values: ['a'] };
  const required = (...matchExpressions) => ({
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
    },
  });
  const { json } = await dryRun(
    {
      image: 'tool:1',
      command: ['tool', '$(HOME)', 'https://me:hunter2hunter2@example.org/'],
      env: { MODE: 'fast' },
      resources: { cpus: 0.5, memory: '1.5 GB', disk: '10 GB', time: '90s', accelerator: 2 },
      requires: { field: 'ssd', match: true },
      queue: 'research',
      executorOptions: {
        kubernetes: {
          namespace: 'own',
          pod: {
            spec: {
              restartPolicy: 'Always',
              hostname: null,
              containers: [
                { name: 'task', image: 'other', env: [{ name: 'MODE', value: 'slow' }] },
              ],
            },
          },
        },
      },
    },
    {
      namespace: 'all',
      limitCpus: true,
      pod: {
        spec: { hostname: 'h', affinity: required(zone), imagePullSecrets: [{ name: 'registry' }] },
      },
      volumes: { mountPath: '/keys', secret: { secretName: 'my-keys' } },
    },
  );
  const { submission } = json.tasks[0];
  const { metadata, spec } = parse(submission);
  const amounts = {
    cpu: '0.5',
    memory: '1536Mi',
    'ephemeral-storage': '10240Mi',
    'nvidia.com/gpu': '2',
  };
  expect(submission).not.toMatch(/hunter2|fast|slow|hostname/);
  expect(metadata).toMatchObject({
    namespace: 'own',
    labels: { 'kueue.x-k8s.io/queue-name': 'research' },
  });
  expect(spec.template.spec).toMatchObject({
    restartPolicy: 'Never',
    activeDeadlineSeconds: 90,
    imagePullSecrets: [{ name: 'registry' }],
    volumes: [{ secret: { secretName: 'my-keys' } }],
    affinity: required(zone, { key: 'ssd', operator: 'In', values: ['true'] }),
    containers: [
      {
        image: 'tool:1',
        args: ['tool', '$$(HOME)', '$(ALLOT_ARGUMENT_2)'],
        resources: { requests: amounts, limits: amounts },
      },
    ],
  });
});

test.each([
  [{ resources: { type: 'node', count: 2, with: { type: 'core' } } }, 'several nodes'],
  [{ resources: { type: 'node' } }, 'a whole node'],
  [{ requires: { field: 'rank', max: 3 } }, 'Name the nodes'],
  [{ queue: ['a', 'b'] }, 'one queue'],
  [{ command: `: ${'x'.repeat(100_000)}` }, 'over 100 kB'],
  [{ executorOptions: { kubernetes: { volumes: [{ mountPath: '/data' }] } } }, 'needs one source'],
])('what no pod can be is refused: %#', async (task, words) => {
  const context = { simulated: true, warn() {} };
  const executor = await connect(kubernetes(), context);
  const [given] = readJobspec(JSON.stringify({ tasks: [{ command: 'true', ...task }] })).tasks;
  expect(() => executor.validate(given)).toThrow(words);
});

test('a task with no image is refused', async () => {
  const { stdout, code } = await dryRun({});
  expect([stdout, code > 0]).toEqual([expect.stringContaining('it has no image'), true]);
});

test('with no kubeconfig, it says so, and asks no server', async () => {
  await expect(run()).rejects.toThrow('no Kubernetes cluster is chosen');
  vi.stubEnv('KUBECONFIG', join(folderWith().dir, 'none'));
  await expect(run()).rejects.toThrow('Set KUBECONFIG');
});

test('of several kubeconfigs, the first to say a thing wins, as in kubectl', async () => {
  const config = (name, port) => ({
    'current-context': name,
    clusters: [{ name: 'same', cluster: { server: `https://127.0.0.1:${port}` } }],
    contexts: [{ name, context: { cluster: 'same', user: 'me' } }],
  });
  const { dir } = folderWith({ a: config('first', 1), b: config('second', 2) });
  vi.stubEnv('KUBECONFIG', ['none', 'a', '', 'b'].map((name) => name && join(dir, name)).join(':'));
  const chosen = await loadKubeconfig();
  expect([chosen.currentContext, chosen.getCurrentCluster().server]).toEqual([
    'first',
    'https://127.0.0.1:1',
  ]);
  expect((await loadKubeconfig('second')).currentContext).toBe('second');
  await expect(loadKubeconfig('secnod')).rejects.toThrow('"second"');
  writeFileSync(join(dir, 'b'), 'users: [\n token: hunter2');
  await expect(loadKubeconfig()).rejects.toThrow(/^(?!.*hunter2).*is not a kubeconfig/s);
});

test('an affinity chooses the nodes that its terms do', () => {
  const nodes = [undefined, 'a', 'false'].flatMap((zone) =>
    [undefined, '0', '2', '3'].map((size) => ({
      metadata: { name: `n-${zone}-${size}`, labels: JSON.parse(JSON.stringify({ zone, size })) },
      status: { allocatable: { cpu: '1' } },
    })),
  );
  const cluster = createCluster(fleetOf(nodes, kubernetesSchema.parse({})));
  const OPERATORS = {
    In: (value, values) => values.includes(value),
    NotIn: (value, values) => !values.includes(value),
    Exists: (value) => value !== undefined,
    DoesNotExist: (value) => value === undefined,
    Gt: (value, [bound]) => Number(value) > Number(bound),
    Lt: (value, [bound]) => Number(value) < Number(bound),
  };
  const meets = ({ name, labels }, { matchExpressions = [], matchFields = [] }) =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every(({ key, operator, values }) =>
      OPERATORS[operator](labels[key], values),
    ) &&
    matchFields.every(
      ({ operator, values }) => values.length === 1 && OPERATORS[operator](name, values),
    );

  const simple = fc.constantFrom(
    ...[true, false].map((exists) => ({ field: 'zone', exists })),
    ...['match', 'not'].flatMap((key) => [
      { field: 'zone', [key]: ['a', 'b'] },
      { field: 'hostname', [key]: ['n-a-2', 'n-false-0'] },
    ]),
    ...[0, 2, 2.5].flatMap((bound) => [
      { field: 'size', min: bound },
      { field: 'size', max: bound, not: 0 },
    ]),
  );
  const around = (inner) =>
    fc.oneof(
      inner,
      fc
        .tuple(fc.constantFrom('and', 'or', 'not'), inner, inner)
        .map(([key, ...terms]) => ({ [key]: terms })),
    );
  fc.assert(
    fc.property(around(around(simple)), (term) => {
      const choices = requiredFor([term]);
      for (const { metadata } of nodes) {
        const shape = {
          type: 'node',
          requires: [term, { field: 'hostname', match: metadata.name }],
        };
        expect(choices.some((choice) => meets(metadata, choice))).toBe(
          cluster.explain(shape).verdict === 'fits',
        );
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});

test('a log that is cut anywhere, and read again by another driver, is in the file once', async () => {
  const lines = [
    ['00.100000000', 'one\n'],
    ['01.200000000', '\n'],
    ['01.200000000', '2020-01-01T00:00:00Z looks like a stamp\n'],
    ['01.200000000', 'caf\xc3\xa9\r\n'],
    ['01.200000001', 'five\n'],
    ['02.000000000', 'no end'],
  ].map(([second, text]) => [`2030-01-01T01:00:${second}+01:00`, text]);
  const logFrom = (since = '2000') =>
    lines
      .filter(([stamp]) => Date.parse(stamp) >= Date.parse(since))
      .map((line) => line.join(' '))
      .join('');
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.nat(300), { maxLength: 4 }),
      fc.integer({ min: 1, max: 90 }),
      async (cuts, size) => {
        const { dir, read } = folderWith();
        for (const cut of [...cuts, Infinity, Infinity]) {
          const file = new LogFile(dir);
          await file.append(
            logFrom(file.since)
              .slice(0, cut)
              .match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [],
          );
        }
        expect(read('stdout')).toBe(
          Buffer.from(lines.map(([, text]) => text).join(''), 'latin1').toString(),
        );
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});

test.each([
  ['a Job that completed', undefined, { type: 'Complete' }, { exitCode: 0 }],
  [
    'a Job that failed',
    undefined,
    {
      type: 'Failed',
      message:
        'Container task for pod a/b failed with exit code 3 matching FailJob rule at index 1',
    },
    { exitCode: 3 },
  ],
  [
    'a pod whose node rebooted',
    {
      containerStatuses: [
        {
          name: 'task',
          state: {
            terminated: { exitCode: 255, reason: 'Unknown', startedAt: '2020-01-01T00:00:00Z' },
          },
        },
      ],
    },
    undefined,
    { cause: 'node-failure' },
  ],
  [
    'a pod that its kubelet turned away',
    { reason: 'OutOfcpu' },
    undefined,
    { cause: 'submit-error' },
  ],
  [
    'a pod whose node was deleted',
    { conditions: [{ type: 'DisruptionTarget', status: 'True', reason: 'DeletionByPodGC' }] },
    undefined,
    { cause: 'node-failure' },
  ],
  [
    'a command that exited 0 after one of its processes was killed for memory',
    {
      containerStatuses: [
        {
          name: 'task',
          state: {
            terminated: {
              exitCode: 0,
              reason: 'OOMKilled',
              startedAt: '2020-01-01T00:00:00Z',
              message: '10\n2048\n',
            },
          },
        },
      ],
    },
    undefined,
    { cause: 'out-of-memory', usage: { peakRss: 2 ** 21 } },
  ],
])('the outcome of %s', (_, status, condition, outcome) => {
  const pod = status && {
    metadata: {},
    spec: { containers: [{}] },
    status: { phase: 'Failed', ...status },
  };
  const job = { status: { conditions: condition && [{ status: 'True', ...condition }] } };
  expect(outcomeOf({ pod, job }, 0)).toMatchObject(outcome);
});

test('quantities are read in each of their forms', () => {
  const texts = ['3920m', '4', '16Gi', '1181116006400m', '2k', '1e3', '1E', '65536Ki', undefined];
  expect(texts.map(readQuantity)).toEqual([
    3.92,
    4,
    2 ** 34,
    1_181_116_006.4,
    2000,
    1000,
    1e18,
    2 ** 26,
    0,
  ]);
});
