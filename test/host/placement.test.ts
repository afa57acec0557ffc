import { createHost, readJobspec } from 'allot';
import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { plugin, testHost } from '../support/hosts.ts';

const node = (names, attributes?) => ({
  type: 'node',
  names,
  attributes,
  with: { type: 'core', count: 2 },
});
const cluster = {
  resources: [
    node('a'),
    node('b', { ssd: true }),
    node('c', { zone: 2 }),
    node('d', { ssd: true, zone: 2 }),
  ],
};
const [ssd, zone] = [
  { field: 'ssd', exists: true },
  { field: 'zone', match: 2 },
];
const patching = (...patches) =>
  patches.map((patch, at) => plugin(`p${at}`, { beforeSubmit: () => patch }));
const nodesOf = ({ attempts }) => attempts.flatMap(({ nodes }) => nodes).join();
const placed = async (count, task, ...patches) => {
  const tasks = Array.from({ length: count }, () => ({ name: 't', ...task }));
  const results = await simulate(tasks, { cluster, plugins: patching(...patches) });
  return results
    .map(({ attempts: [{ nodes, start }] }) => (start > 0 ? 'waits' : nodes.join('+')))
    .join(' ');
};

test("a task's requires and those of every patch all hold, and make it wait", async () => {
  expect(await placed(3, { requires: ssd }, { requires: [zone] })).toBe('d d waits');
  expect(await placed(1, { shape: { type: 'node', count: 2 } }, { requires: ssd })).toBe('b+d');
});

test('requires that no node meets is a misfit that names the term', async () => {
  const { error } = await simulate(
    { name: 't' },
    { cluster, plugins: patching({ requires: { field: 'sdd', exists: true } }) },
  );
  expect(error.message).toMatch(/4 lack sdd.*Did you mean "ssd"/);
});

test('prefers takes the first list that has room, then any node, and never waits', async () => {
  const resources = { cpus: 2 };
  expect(
    await placed(4, {
      resources,
      prefers: [[ssd, zone], zone, { field: 'nothing', exists: true }],
    }),
  ).toBe('d c a b');
});

test("a later plugin's preferences come first, and an earlier one's still count", async () => {
  expect(await placed(4, { resources: { cpus: 2 }, prefers: ssd }, { prefers: zone })).toBe(
    'd c b a',
  );
});

test("an attempt's strategy replaces the host's", async () => {
  expect([await placed(2, {}), await placed(2, {}, { strategy: 'spread' })]).toEqual([
    'a a',
    'a b',
  ]);
});

test('each change has its reason, and annotations and the account reach the failure and the record', async () => {
  const failures = [];
  const plugins = [
    ...patching(
      {
        requires: ssd,
        account: 'lab',
        priority: 2,
        annotations: { b: 2, key: 'x://u:hunter22@h' },
        reason: 'why',
      },
      { executorOptions: { slurm: { qos: 'high' } } },
    ),
    plugin('spy', {
      onFailure: ({ attempt, failure }) => void failures.push([attempt.executorOptions, failure]),
    }),
  ];
  const task = {
    name: 't',
    annotations: { a: 1, b: 1 },
    executorOptions: { slurm: { account: 'x' } },
    outcomes: [1],
  };
  const {
    attempts: [record],
  } = await simulate(task, { cluster, plugins });
  const annotations = { a: 1, b: 2, key: 'x://u:[secure]@h' };
  expect(record).toMatchObject({ account: 'lab', priority: 2, annotations });
  expect(failures).toMatchObject([
    [{ slurm: { account: 'x', qos: 'high' } }, { annotations, nodes: ['b'] }],
  ]);
  expect(record.reasons.map(({ field, reason }) => [field, reason])).toEqual([
    ['priority', 'why'],
    ['requires', 'why'],
    ['account', 'why'],
    ['executorOptions.slurm.qos', undefined],
  ]);
});

test("on a jobspec's task, a list under requires is terms, and text still names software", () => {
  const { tasks, requires } = readJobspec(
    `
    requires: { tools: [{ name: spack, attribute: name, value: bwa }] }
    tasks:
      - { name: a, command: x, requires: [{ field: ssd, exists: true }], prefers: [{ field: zone, match: 2 }], account: lab }
      - { name: b, command: x, requires: tools }`.replaceAll('\n    ', '\n'),
  );
  expect(tasks).toMatchObject([
    { requires: [ssd], prefers: [[zone]], account: 'lab' },
    { name: 'b' },
  ]);
  expect([tasks[1].requires, requires[0][0].name]).toEqual([undefined, 'tools']);
});

test.each(['node-failure', 'error'])(
  'after %s a retry that only prefers another node goes back if nothing else has room',
  async (cause) => {
    const options = {
      plugins: [retry({ retries: 4, otherNode: 'prefer' })],
      cluster: { resources: node('a,b,c') },
    };
    expect(nodesOf(await simulate({ name: 't', outcomes: [cause] }, options))).toBe('a,b,c,a,b');
    const busy = {
      name: 'busy',
      resources: { cpus: 2 },
      requires: { field: 'hostname', not: 'a' },
      needs: { time: '1d' },
    };
    const [, , unlucky] = await simulate(
      [busy, busy, { name: 't', outcomes: [cause, 0] }],
      options,
    );
    expect(nodesOf(unlucky)).toBe('a,a');
  },
);

test('a retry for lack of something stays where it was', async () => {
  const options = { plugins: [retry({ onlyIfMore: false })], cluster };
  expect(nodesOf(await simulate({ name: 't', outcomes: ['timeout', 0] }, options))).toBe('a,a');
});

test('another process avoids the node too, given only the failures', async () => {
  let failures = [];
  const nodes = [];
  while (nodes.length < 3) {
    await using host = await createHost({ cluster, plugins: [retry()] });
    const { attempt, allocation } = await host.acquire(await host.prepare({ name: 't' }, failures));
    nodes.push(...allocation.nodes);
    ({ failures } = JSON.parse(
      JSON.stringify(await host.report(attempt, { cause: 'node-failure' })),
    ));
  }
  expect(nodes).toEqual(['a', 'b', 'c']);
});

test('a CUDA_VISIBLE_DEVICES from a patch is warned of, and has no reason that says it applied', async () => {
  const plugins = patching({ env: { CUDA_VISIBLE_DEVICES: '3', OTHER: '1' } });
  const { host, warnings } = await testHost({ cluster, plugins });
  const { attempts } = await host.run({ name: 't' }, () => {});
  expect(attempts[0].reasons.map(({ field }) => field)).toEqual(['env.OTHER']);
  expect(warnings).toEqual([expect.stringContaining('p0: env.CUDA_VISIBLE_DEVICES has no effect')]);
});
