import { GB } from 'allot';
import tower from 'allot/plugins/tower';
import { describe, expect, test } from 'vitest';
import { HOUR, nodes, plugin, testHost } from '../support/hosts.ts';

async function prepared(cluster, resources, task = {}) {
  const { host } = await testHost({
    cluster,
    plugins: [plugin('p', { beforeSubmit: () => ({ resources }) })],
  });
  const attempt = await host.prepare({ name: 't', ...task });
  return { ...attempt, lease: await host.acquire(attempt) };
}

const mixed = (...clusters) => ({ resources: clusters.flatMap(({ resources }) => resources) });
const gpu = (attributes, count = 1) => ({ type: 'gpu', count, attributes });

test("tower's process_high is lowered to a small machine, and the reasons say so", async () => {
  const { host } = await testHost({ cluster: nodes(1, 2, '8 GB'), plugins: [tower()] });
  const { status, attempts } = await host.run({ name: 't', labels: ['process_high'] }, () => {});
  expect([status, attempts[0].cpus, attempts[0].memory]).toEqual(['completed', 2, 8 * GB]);
  expect(attempts[0].reasons.filter(({ plugin: name }) => name === 'fit')).toMatchObject([
    { field: 'cpus', from: 8, to: 2 },
    { field: 'memory', from: 16 * GB, to: 8 * GB },
  ]);
});

test('a task that itself declares too much is refused at once, with the explanation', async () => {
  const { host } = await testHost({ cluster: nodes(1, 2, '8 GB'), plugins: [tower()] });
  expect(await host.run({ name: 't', resources: { memory: '64 GB' } }, () => {})).toMatchObject({
    status: 'failed',
    attempts: [{ status: 'FAILED' }],
    error: {
      code: 'misfit',
      message:
        '"t" asks for 1 node with 64 GB memory, which can never fit. Of 1 node: 1 has under 64 GB free (most: 8 GB).',
    },
  });
});

test.each([
  [{}, { cpus: 4, memory: 64 * GB }],
  [{ cpus: 8 }, { cpus: 32, memory: 16 * GB }],
])(
  'amounts are lowered jointly, keeping memory first, and never below the declared %j',
  async (resources, expected) => {
    const cluster = mixed(nodes(1, 32, '16 GB'), nodes(1, 4, '64 GB'));
    expect(
      (await prepared(cluster, { cpus: 64, memory: '100 GB' }, { resources })).resources,
    ).toEqual(expected);
  },
);

test('a chosen amount of a type that the fleet lacks is passed on, not booked', async () => {
  const { resources, lease } = await prepared(nodes(1, 2), {
    cpus: 4,
    memory: '100 GB',
    accelerator: 1,
  });
  expect(resources).toEqual({ cpus: 2, memory: 100 * GB, accelerator: { count: 1 } });
  expect(lease.allocation.units.map(({ type }) => type)).toEqual(['core', 'core']);
  expect(lease.env).not.toHaveProperty('CUDA_VISIBLE_DEVICES');
});

test("an accelerator's type and memory are required of the device", async () => {
  const cluster = mixed(
    nodes(1, 1, '', gpu({ model: 't4', memory: '16 GB' })),
    nodes(1, 1, '', gpu({ model: 'a100', memory: '80 GB' }, 2)),
  );
  expect(
    (await prepared(cluster, { accelerator: { count: 1, type: 'a100', limit: 9 } })).lease
      .allocation.nodes,
  ).toEqual(['node1']);
  expect(
    (await prepared(cluster, { accelerator: { count: 4, memory: '160 GB' } })).resources
      .accelerator,
  ).toEqual({ count: 2, memory: 80 * GB });
  await expect(prepared(cluster, { accelerator: { count: 1, type: 'h100' } })).rejects.toThrow(
    '2 lack model = h100',
  );
});

describe('queues and time limits', () => {
  const partition = (queue, maxTime) => ({
    ...nodes(1, 1).resources[0],
    attributes: { queue, maxTime },
  });
  const site = { resources: [partition('short', '2h'), partition(['long', 'other'], '48h')] };

  test.each([
    [{ time: '1h' }, undefined, HOUR, 'node0'],
    [{ time: '3h' }, undefined, 3 * HOUR, 'node1'],
    [{ time: '100h' }, undefined, 48 * HOUR, 'node1'],
    [{ time: '100h' }, 'short', 2 * HOUR, 'node0'],
    [{ time: '1h' }, 'other', HOUR, 'node1'],
  ])('%j in the queue %s', async (chosen, queue, time, node) => {
    const { resources, lease } = await prepared(site, chosen, { queue });
    expect([resources.time, lease.allocation.nodes]).toEqual([time, [node]]);
  });

  test('an unknown queue is an error, but only where there are queues', async () => {
    await expect(prepared(site, {}, { queue: 'shrot' })).rejects.toThrow(
      'there is no queue "shrot". Did you mean "short"?',
    );
    await expect(prepared(site, {}, { resources: { time: '3d' } })).rejects.toThrow(
      'The longest time that it may have is 2d.',
    );
    expect((await prepared(nodes(1, 1), {}, { queue: 'any' })).queue).toBe('any');
  });
});

describe('shapes', () => {
  const socket = (count) => ({ type: 'socket', count: 2, with: [{ type: 'core', count }] });

  test('are measured per node, and a change is divided over the leaves and rounded up', async () => {
    const shape = { type: 'node', count: 2, with: [socket({ min: 1 })] };
    const {
      declared,
      shape: sized,
      lease,
    } = await prepared(
      {
        resources: { type: 'node', count: 2, with: [socket(4), { type: 'memory', size: '8 GB' }] },
      },
      { cpus: 5, memory: '1 GB' },
      { shape },
    );
    expect(declared).toEqual({ cpus: 2 });
    expect(sized).toEqual({
      type: 'node',
      count: 2,
      with: [socket(3), { type: 'memory', size: GB }],
    });
    expect(lease.env).toMatchObject({
      ALLOT_CPUS: '6',
      ALLOT_MEMORY_MB: '1024',
      ALLOT_NODES: 'node0,node1',
    });
  });

  test('an exclusive node gains no leaves, but must hold the amounts', async () => {
    const { shape, resources, lease } = await prepared(
      mixed(nodes(1, 8, '2 GB'), nodes(1, 4, '8 GB')),
      { memory: '16 GB' },
      { shape: { type: 'node' } },
    );
    expect([shape, resources]).toEqual([{ type: 'node' }, { memory: 8 * GB }]);
    expect([lease.allocation.units, lease.env.ALLOT_CPUS]).toEqual([
      [{ path: '/cluster0/node1', type: 'node', amount: 1 }],
      '4',
    ]);
  });

  test('a whole-node task that grows moves to a node that holds it, also as a copy', async () => {
    const { host } = await testHost({
      cluster: mixed(nodes(1, 8, '8 GB'), nodes(1, 8, '64 GB')),
      plugins: [tower()],
    });
    const task = { name: 't', shape: { type: 'node' }, resources: { memory: '6 GB' } };
    const { attempts } = await host.run(task, () => ({ exitCode: 137 }));
    expect(attempts.flatMap((record) => record.nodes)).toEqual([
      'node0',
      'node1',
      'node1',
      'node1',
    ]);
    const copy = JSON.parse(
      JSON.stringify(await host.prepare({ ...task, resources: { memory: '32 GB' } })),
    );
    expect(host.tryAcquire(copy).allocation.nodes).toEqual(['node1']);
  });

  test('memory that is added to bare cores lies in their node', async () => {
    const { resources, lease } = await prepared(
      nodes(2, 4, '8 GB'),
      { memory: '16 GB' },
      { shape: { type: 'core' } },
    );
    expect([resources.memory, lease.allocation.nodes]).toEqual([8 * GB, ['node0']]);
  });

  test('a node that loses its last leaf stays shared', async () => {
    const { lease } = await prepared(
      nodes(1, 4, '', gpu({})),
      { accelerator: 0 },
      { shape: { type: 'node', with: { type: 'gpu' } } },
    );
    expect(lease.allocation.units).toMatchObject([{ type: 'core' }]);
  });

  test('alternatives are sized apart, and the first that fits is the lease', async () => {
    const { host } = await testHost({ cluster: nodes(1, 4, '', gpu({})) });
    const on = (type, count) => ({ type: 'node', with: { type, count } });
    const task = { name: 't', shape: [on('gpu', 9), on('gpu', 1), on('core', 3)] };
    await expect(host.prepare({ name: 't', shape: [on('gpu', 9), on('core', 9)] })).rejects.toThrow(
      /no alternative fits.*9 gpus.*9 cores/,
    );
    const [first, second] = [await host.prepare(task), await host.prepare(task)];
    expect([first.resources, first.alternatives.map(({ resources }) => resources)]).toEqual([
      { accelerator: { count: 1 } },
      [{ cpus: 3 }],
    ]);
    expect([
      host.tryAcquire(first).attempt.resources,
      host.tryAcquire(second).attempt.resources,
    ]).toEqual([{ accelerator: { count: 1 } }, { cpus: 3 }]);
  });
});

test('maxResources lowers what a plugin chose, and next() sees that', async () => {
  const seen = [];
  const grow = {
    name: 'grow',
    setup: () => ({
      beforeSubmit: ({ number }) => ({ resources: { memory: `${4 * number} GB`, cpus: 2 } }),
      onFailure: async ({ next }) => void seen.push((await next()).resources),
    }),
  };
  const { host } = await testHost({ plugins: [grow] });
  const maxResources = { memory: '3 GB', cpus: 8, time: '1h' };
  const { attempts } = await host.run({ name: 'a', maxResources }, () => ({ exitCode: 137 }));

  expect(seen).toEqual([{ cpus: 2, memory: 3 * GB }]);
  expect(attempts[0].reasons.at(-1)).toEqual({
    plugin: 'fit',
    field: 'memory',
    from: 4 * GB,
    to: 3 * GB,
    reason: "lowered to the task's maxResources",
  });
});

test('the name of a queue reaches the record as it was written', async () => {
  expect((await prepared(nodes(1, 1), {}, { queue: 'mail, slow' })).queue).toBe('mail, slow');
});

test.each([[','], [' '], [[]]])('the queue %j names none, and is refused', async (queue) => {
  await expect(prepared(nodes(1, 1), {}, { queue })).rejects.toThrow('must name a queue');
});
