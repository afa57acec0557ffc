import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { describe, expect, test, vi } from 'vitest';
import { requestOf } from '../../src/analysis/replay/job.ts';
import { deviceTimes } from '../../src/report/usage.ts';
import { attemptsOf, HOUR, mostAtOnce, nodes, plugin, testHost } from '../support/hosts.ts';

const withGpus = (count, more?) => nodes(1, 8, '64 GB', { type: 'gpu', count, ...more });
const task = (accelerator, more?) => ({
  name: 't',
  resources: { cpus: 0.5, accelerator },
  ...more,
});
const leaseOf = async (host, given, options?) => host.acquire(await host.prepare(given), options);
const told = ({ env }) => [
  env.ALLOT_CPUS,
  env.ALLOT_GPUS,
  env.CUDA_VISIBLE_DEVICES,
  env.ALLOT_GPU_SHARE,
];

test('a command is told of whole numbers, of its devices with the shared one last, and of its share', async () => {
  const { host } = await testHost({ cluster: withGpus(4) });
  expect(told(await leaseOf(host, task(0.25)))).toEqual(['1', '1', '0', '0.25']);
  expect(told(await leaseOf(host, task(2.5)))).toEqual(['1', '3', '1,2,0', '0.5']);
  expect(told(await leaseOf(host, task(1)))).toEqual(['1', '1', '3', undefined]);
});

test('shares run together, and their records, replay and the report have the fraction', async () => {
  const { host, lasting, records, inUse } = await testHost({ cluster: withGpus(1) });
  await Promise.all(Array.from({ length: 6 }, () => host.run(task(0.25), lasting(HOUR))));
  expect([mostAtOnce(records), inUse()]).toEqual([4, []]);
  expect(records[0]).toMatchObject({ cpus: 0.5, accelerator: 0.25, acceleratorIds: ['0'] });
  expect(requestOf(records[0])).toEqual({ cpus: 0.5, accelerator: { count: 0.25 } });
  expect(deviceTimes(records)).toEqual([['node0 gpu 0', 1.5 * HOUR]]);
});

test('fit lowers what a plugin chose as far as the declared share', async () => {
  const greedy = plugin('greedy', {
    beforeSubmit: () => ({ resources: { cpus: 12.5, accelerator: 1.5 } }),
  });
  const { host } = await testHost({ cluster: withGpus(1), plugins: [greedy] });
  expect((await host.prepare(task(0.25))).resources).toEqual({
    cpus: 8,
    accelerator: { count: 1 },
  });
  const capped = await host.prepare(task(0.25, { maxResources: { cpus: 0.75, accelerator: 0.5 } }));
  expect(capped.resources).toEqual({ cpus: 0.75, accelerator: { count: 0.5 } });
});

test("a change to a shape's shares is divided over them in thousandths", async () => {
  const doubling = plugin('double', {
    beforeSubmit: ({ resources }) => ({ resources: { cpus: 2 * resources.cpus } }),
  });
  const { host, inUse } = await testHost({ cluster: withGpus(1), plugins: [doubling] });
  const shape = {
    type: 'node',
    with: { type: 'slot', count: 3, with: { type: 'core', count: 0.1 } },
  };
  const { attempt } = await leaseOf(host, { name: 't', shape });
  expect([attempt.declared.cpus, inUse()[0].used]).toEqual([0.3, 0.6]);
});

test('a group that holds a share has only that for its tasks', async () => {
  const { host, lasting, records, inUse } = await testHost({ cluster: withGpus(2) });
  await leaseOf(host, task(1));
  const group = await host.acquireGroup({ name: 'g', resources: { cpus: 4, accelerator: 0.5 } });
  const run = (share) => host.run(task(share), lasting(HOUR), { group });
  await Promise.all([run(0.25), run(0.25), run(0.25)]);
  expect([mostAtOnce(records), records[0].acceleratorIds]).toEqual([2, ['1']]);
  expect((await run(0.75)).error.message).toContain('no gpu with 0.75 free (most: 0.5)');
  group.release();
  expect(inUse().find(({ type }) => type === 'gpu').used).toBe(1);
});

test('preemption stops only as many shares as it must', async () => {
  const { host, lasting, records } = await testHost({ cluster: withGpus(1) });
  const low = Array.from({ length: 4 }, () =>
    host.run(task(0.25, { preemptible: true }), lasting(HOUR)),
  );
  await host.run({ name: 'pause' }, lasting(1));
  await Promise.all([...low, host.run(task(0.5, { priority: 1 }), lasting(1))]);
  expect(records.filter(({ status }) => status === 'ABORTED')).toHaveLength(2);
});

test('a share backfills beside a running one only if it ends before a whole device is due', async () => {
  const { host, lasting, records } = await testHost({ cluster: withGpus(1) });
  const run = (name, accelerator, hours) =>
    host.run({ name, resources: { accelerator, time: hours * HOUR } }, lasting(hours * HOUR - 1));
  await Promise.all([
    run('running', 0.5, 2),
    run('whole', 1, 1),
    run('long', 0.25, 5),
    run('short', 0.25, 1),
  ]);
  expect(records.map(({ name }) => name)).toEqual(['short', 'running', 'whole', 'long']);
});

test('after a restart, a share is booked again on the same device', async () => {
  const before = await testHost({ cluster: withGpus(2) });
  await leaseOf(before.host, task(1));
  const { attempt, allocation } = await leaseOf(before.host, task(0.3));
  const { host, cluster } = await testHost({ cluster: withGpus(2) });
  const [held, adopt] = JSON.parse(JSON.stringify([allocation.units, attempt]));
  const seen = [];
  await host.run(
    task(0.3),
    (_, lease) => (seen.push(told(lease), cluster.usage().resources[2].used), {}),
    { adopt, held },
  );
  expect(seen).toEqual([['1', '1', '1', '0.3'], 0.3]);
});

test('scale gives a share its whole device before it asks for a larger one', async () => {
  const gpu = (memory) => ({ type: 'gpu', attributes: { memory } });
  const options = {
    cluster: nodes(1, 8, '64 GB', gpu('16 GB'), gpu('80 GB')),
    plugins: [retry(), scale()],
  };
  const short = { cause: 'out-of-gpu-memory' };
  const { attempts } = await attemptsOf(options, task(0.25), short, short, {});
  expect(
    attempts.map(({ accelerator, acceleratorIds }) => `${accelerator} of ${acceleratorIds[0]}`),
  ).toEqual(['0.25 of 0', '1 of 0', '1 of 1']);
});

test("tight learns from what the host starts, and from none of the host's questions", async () => {
  const { host, cluster, lasting } = await testHost({ cluster: withGpus(1), strategy: 'tight' });
  const lessons = vi.spyOn(cluster.lessons, 'add');
  host.explain(await host.prepare(task(0.5)));
  await Promise.all(Array.from({ length: 6 }, () => host.run(task(0.25), lasting(1))));
  expect(lessons).toHaveBeenCalledTimes(6);
  expect(new Set(lessons.mock.calls.map(([{ key }]) => key)).size).toBe(1);
});

describe('devices as people describe them', () => {
  test('a gpu with a sized part gives its id, and the share of it that was taken', async () => {
    const vram = (size) => ({ with: { type: 'vram', size } });
    const { host, warnings } = await testHost({ cluster: withGpus(3, vram('80 GB')) });
    const asking = (size) => ({
      name: 't',
      shape: { type: 'node', with: [{ type: 'core' }, { type: 'gpu', ...vram(size) }] },
    });
    expect(told(await leaseOf(host, asking('60 GB')))).toEqual(['1', '1', '0', '0.75']);
    expect(told(await leaseOf(host, asking('40 GB')))).toEqual(['1', '1', '1', '0.5']);
    expect(told(await leaseOf(host, task(0.5)))).toEqual(['1', '1', '2', undefined]);
    expect(warnings).toEqual([]);
  });

  test.each([
    [{ size: '80 GB' }, 'attributes: { memory: 80 GB }'],
    [{ size: 4 }, 'a gpu cannot have a size'],
    [{ with: { type: 'memory', size: '80 GB' } }, 'with: { type: vram, size: 80 GB }'],
  ])('a gpu with %j is refused, with what to write', async (gpu, message) => {
    await expect(testHost({ cluster: withGpus(2, gpu) })).rejects.toThrow(message);
  });

  test('so is a gpu with a size in JGF, unless that is 1', async () => {
    const vertex = (type, containment, more) => ({
      metadata: { type, paths: { containment }, ...more },
    });
    const withSize = (size) => ({
      graph: {
        nodes: [
          vertex('node', '/n0'),
          vertex('core', '/n0/core0'),
          vertex('gpu', '/n0/gpu0', { size, unit: 'count' }),
        ],
      },
    });
    await expect(testHost({ cluster: withSize(2) })).rejects.toThrow(
      /nodes\[2\].*cannot have a size/,
    );
    const { host } = await testHost({ cluster: withSize(1) });
    expect((await leaseOf(host, task(0.5))).env.ALLOT_GPU_SHARE).toBe('0.5');
  });
});
