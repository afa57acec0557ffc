// What the scheduler costs in settings that are hard for it. Prints milliseconds of cpu time.
import { setImmediate as tick } from 'node:timers/promises';
import { createCluster, createHost } from 'allot';
import fairShare from 'allot/plugins/fair-share';
import quota from 'allot/plugins/quota';
import { createRandom } from '../../test/support/random.js';
import { cpuTime } from '../measure.js';

const forever = () => new Promise(() => {});

function nodes(count, cores, memory, gpus) {
  const parts = [
    { type: 'core', count: cores },
    { type: 'memory', size: memory },
  ];
  return { type: 'node', count, with: gpus ? [...parts, { type: 'gpu', count: gpus }] : parts };
}

/** So many tasks of distinct sizes and ten priorities, which end in random order. */
async function distinctSizes(tasks) {
  const random = createRandom(1);
  const host = await createHost({ cluster: { resources: [nodes(10, 16, '64 GB')] } });
  const running = [];
  let done = 0;
  return cpuTime(async () => {
    for (let i = 0; i < tasks; i++) {
      const resources = { memory: `${4000 + i} MB` };
      const task = { name: 't', priority: random.between(0, 9), resources };
      void host.run(task, () => new Promise((end) => running.push(end))).then(() => done++);
    }
    while (done < tasks) {
      await tick();
      running.splice(random.between(0, running.length - 1), 1)[0]?.();
    }
  });
}

/** Tasks that pass 300 waiters for a GPU: the first 15, and 15 after a thousand more. */
async function passing() {
  const host = await createHost({ cluster: { resources: [nodes(100, 32, '256 GB', 4)] } });
  for (let i = 0; i < 400; i++)
    void host.run({ name: 'g', resources: { accelerator: 1 } }, forever);
  for (let i = 0; i < 300; i++)
    void host.run({ name: 'w', resources: { accelerator: 1, memory: `${8000 + i} MB` } }, forever);
  const pass = (count) =>
    cpuTime(async () => {
      for (let i = 0; i < count; i++) await host.run({ name: 'c' }, () => {});
    });
  await pass(1);
  const early = await pass(15);
  await pass(1000);
  return { early: early / 15, late: (await pass(15)) / 15 };
}

/** One end among 5,000 running tasks, while 50 of higher priority wait for a GPU that none of those has. */
async function oneEnd(preemptible) {
  const resources = [nodes(250, 20, '64 GB'), nodes(1, 20, '64 GB', 1)];
  const host = await createHost({ cluster: { resources } });
  const ends = [];
  void host.run({ name: 'gpu', resources: { accelerator: 1 } }, forever);
  for (let i = 0; i < 5000; i++)
    void host.run({ name: 'cpu', preemptible }, () => new Promise((end) => ends.push(end)));
  for (let i = 0; i < 50; i++) {
    const wanted = { accelerator: 1, memory: `${1000 + i} MB` };
    void host.run({ name: 'w', priority: 1, resources: wanted }, forever);
  }
  await tick();
  const time = await cpuTime(async () => {
    for (let i = 0; i < 500; i++) await tick(ends.pop()());
  });
  return time / 500;
}

/** Each of 100,000 waiting tasks of 1,000 accounts, on 64 cores. */
async function accounts(plugins) {
  const host = await createHost({ plugins, cluster: { resources: [nodes(4, 16, '64 GB')] } });
  const round = (length) =>
    Promise.all(
      Array.from({ length }, (_, i) =>
        host.run({ name: 't', account: `a${i % 1000}` }, async () => {}),
      ),
    );
  await round(10_000);
  return (await cpuTime(() => round(100_000))) / 100_000;
}

/** Nodes join one by one, and each is filled from a queue that never empties. */
async function joining(count) {
  const cluster = createCluster({ elastic: true });
  const host = await createHost({ cluster });
  let started = 0;
  const start = () => (started++, forever());
  for (let i = 0; i < 10_000; i++) void host.run({ name: 't', resources: { cpus: 2 } }, start);
  const time = await cpuTime(async () => {
    for (let i = 0; i < count; i++) await tick(cluster.add(nodes(1, 16, '64 GB')));
  });
  if (started !== 8 * count) throw new Error(`${started} tasks started on ${count} nodes.`);
  return time;
}

/**
 * Tasks on 1,000 nodes, whose plugin keeps each off one of 20 nodes or only sets its memory. It times
 * the allocation and release of a patched shape, and then a whole task.
 */
async function patched(isPlaced) {
  const beforeSubmit = ({ task }) => ({
    resources: { memory: 2 ** 30 },
    ...(isPlaced && { requires: { field: 'hostname', not: task.tag } }),
  });
  const cluster = createCluster({ resources: [nodes(1000, 16, '64 GB')] });
  const host = await createHost({ plugins: [{ name: 'place', beforeSubmit }], cluster });
  const tasks = (length) => Array.from({ length }, (_, i) => ({ name: 't', tag: `node${i % 20}` }));
  const attempts = await Promise.all(tasks(20).map((task) => host.prepare(task)));
  const requests = attempts.map(({ shape }) => cluster.compile(shape));
  const fill = () => {
    const taken = Array.from({ length: 14_000 }, (_, i) => cluster.allocate(requests[i % 20]));
    for (const allocation of taken) if (!cluster.release(allocation)) throw new Error('No room.');
  };
  const round = (length) =>
    Promise.all(tasks(length).map((task) => host.run(task, async () => {})));
  fill();
  await round(10_000);
  const allocate = (await cpuTime(() => Array.from({ length: 20 }, fill))) / (20 * 14_000);
  return { allocate, task: (await cpuTime(() => round(50_000))) / 50_000 };
}

const POLICIES = {
  none: () => [],
  fair: () => [fairShare()],
  quota: () => [quota({ default: { cpus: 1 } })],
  borrow: () => [quota({ default: { cpus: 1 }, borrow: true })],
};

const CASES = {
  accounts: async (kind) => ({ time: await accounts(POLICIES[kind]()) }),
  // As in `passing`, the first round is for the compiler.
  joining: async (count) => ({ time: (await joining(100), await joining(Number(count))) }),
  patched: (kind) => patched(kind === 'requires'),
  sizes: async (tasks) => ({ time: await distinctSizes(Number(tasks)) }),
  // The first round only warms the compiler up, which would otherwise favour the late tasks.
  passing: async () => (await passing(), passing()),
  end: async (kind) => ({ time: await oneEnd(kind === 'preemptible') }),
};
console.log(JSON.stringify(await CASES[process.argv[2]](process.argv[3])));
