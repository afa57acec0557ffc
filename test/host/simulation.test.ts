import { createCluster, createHost, GB } from 'allot';
import quota from 'allot/plugins/quota';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/simulation/clock.ts';
import { nodes, plugin } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';

const TASKS = Number(process.env.SIMULATED_TASKS ?? 4000);
/** Quotas keep the queue long, which doubles a task's cost. So a long run has them only at its start. */
const LAST_CHANGE_OF_POLICY = 10_100;
const NODES = 8;
const [NODE] = nodes(1, 8, '32 GB', { type: 'gpu' }).resources;

/** Accounts of its own, kept from what executors are given, which fail as soon as anything is overbooked. */
function createAuditor(violations) {
  const used = new Map();
  const limitOf = (key) =>
    key.includes('memory')
      ? 32 * GB
      : key === 'license matlab'
        ? 3
        : key.startsWith('link')
          ? 100 + 1e-9
          : 1;
  const partsOf = ({ path, type, amount }) =>
    type === 'node'
      ? [
          ...Array.from({ length: 8 }, (_, i) => [`${path}/core${i}`, 1]),
          [`${path}/gpu0`, 1],
          [`${path}/memory0`, 32 * GB],
        ]
      : [[path, amount]];
  return ({ allocation, attempt }, sign) => {
    const meters = attempt.consumes.map(({ type, id, level, amount }) => [
      `${type} ${id}`,
      level ?? amount,
    ]);
    for (const [key, amount] of [...allocation.units.flatMap(partsOf), ...meters]) {
      used.set(key, (used.get(key) ?? 0) + sign * amount);
      if (used.get(key) > limitOf(key)) violations.push(`${key} is overbooked`);
    }
  };
}

/** Quotas for two accounts: strict, or with borrowing, or none. */
function randomQuotas(random) {
  const limits = () => ({ cpus: random.between(8, 24), tasks: random.between(4, 12) });
  const options = { accounts: { red: limits(), blue: limits() }, borrow: random.chance(0.3) };
  return random.chance(0.85) ? options : undefined;
}

function randomTask(random, id) {
  const resources = {
    cpus: random.pick([1, 1, 1, 2, 4, 8]),
    memory: random.between(1, 12) * GB,
    accelerator: Number(random.chance(0.1)),
  };
  const consumes = [
    ...(random.chance(0.2)
      ? [{ type: 'link', id: random.between(1, 4), level: 100 / random.between(1, 5) }]
      : []),
    ...(random.chance(0.1)
      ? [{ type: 'license', id: 'matlab', amount: random.between(1, 2) }]
      : []),
  ];
  const isWhole = random.chance(0.02);
  const size = isWhole ? { shape: [{ type: 'node', count: 2 }, { type: 'node' }] } : { resources };
  return {
    name: 'task',
    id: `${id}`,
    ...size,
    account: isWhole ? 'free' : random.pick(['red', 'red', 'blue', 'free']),
    consumes,
    priority: random.between(0, 3),
    preemptible: random.chance(0.5),
  };
}

test(
  `through ${TASKS} tasks and every mishap, nothing is overbooked, lost or left`,
  { timeout: 2_400_000 },
  async () => {
    const random = createRandom(2026);
    const clock = new VirtualClock();
    const cluster = createCluster({
      elastic: true,
      resources: { ...NODE, count: NODES },
      meters: [{ type: 'license', id: 'matlab', capacity: 3 }],
    });
    const start = cluster.usage();
    const [violations, attempted, recorded, tally] = [[], new Set(), [], {}];
    const audit = createAuditor(violations);
    const seen = new Set();

    const flaky = (tap) => (input) => {
      if (random.chance(0.005)) throw new Error('flaky');
      return random.chance(0.2) ? Promise.resolve(tap(input)) : tap(input);
    };
    const reserved = new Set();
    const reserver = () =>
      plugin('reserver', {
        beforeAcquire: flaky(({ id }) => {
          if (reserved.has(id)) violations.push('an attempt has two reservations');
          reserved.add(id);
          return {
            release({ started }) {
              if (!reserved.delete(id)) violations.push('a reservation came back twice');
              seen.add(started ? 'used' : 'unused');
            },
          };
        }),
      });
    const policy = plugin('policy', {
      beforeSubmit: flaky(({ declared, number }) => ({
        resources: { memory: (declared.memory ?? GB) * number + random.between(0, 1) * GB },
      })),
      beforeAcquire: flaky(() =>
        random.chance(0.05)
          ? random.pick([{ defer: random.between(0, 30) }, { reject: 'no' }])
          : undefined,
      ),
      onRunning: flaky(({ stop }) => {
        if (random.chance(0.03))
          clock.after(random.between(0, 80), () => stop({ cause: 'timeout' }));
      }),
      onFailure: flaky(({ attempt }) =>
        attempt.number < 3
          ? { action: 'retry', delay: random.between(0, 50) }
          : { action: 'ignore' },
      ),
      onTrace: flaky(() => {}),
    });
    const pluginsFor = (options) => [reserver(), policy, options && quota(options)];
    /** While the policy changes, an attempt may start under either. */
    let quotas = [randomQuotas(random)];
    const host = await createHost({
      cluster,
      fleet: { resources: { ...NODE, count: NODES } },
      clock,
      plugins: pluginsFor(quotas[0]),
      strategy: 'pack',
      warn() {},
    });
    host.hooks.beforeSubmit.tap('spy', ({ id }) => void attempted.add(id));
    host.hooks.onProgress.tap('spy', ({ attempt }) => attempted.add(attempt.id));
    host.hooks.onTrace.tap('spy', ({ id, status, cause = '' }) => {
      recorded.push(id);
      tally[`${status} ${cause}`] = true;
    });

    const [running, losses, gone] = [new Set(), new WeakMap(), new Set()];
    const checkQuota = ({ account }) => {
      const own = [...running].filter(({ attempt }) => attempt.account === account);
      const cpus = own.reduce((sum, { attempt }) => sum + attempt.resources.cpus, 0);
      const isWithin = (limits) => !limits || (cpus <= limits.cpus && own.length <= limits.tasks);
      const kept = quotas.filter((options) => isWithin(options?.accounts[account]));
      if (kept.length > 0) return;
      if (quotas.some(({ borrow }) => borrow)) seen.add('borrowed');
      else violations.push(`${account} has passed its quota`);
    };
    const execute = (_, lease) =>
      new Promise((resolve) => {
        const held = { attempt: lease.attempt, allocation: lease.allocation.toJSON() };
        if (held.allocation.nodes.some((node) => gone.has(node))) violations.push('a node is gone');
        audit(held, 1);
        running.add(lease);
        checkQuota(lease.attempt);
        const end = (outcome) => (
          running.delete(lease) && audit(held, -1),
          lease.signal.removeEventListener('abort', stop),
          resolve(outcome)
        );
        const cancel = clock.after(random.between(1, 100), () =>
          end({ exitCode: random.pick([0, 0, 0, 0, 0, 0, 1, 137]) }),
        );
        const stop = () => (
          cancel(),
          clock.after(random.between(0, 10), () => end({ signal: 'SIGTERM' }))
        );
        lease.signal.addEventListener('abort', stop);
        // What ran on a node that left holds nothing more, though its executor may not answer yet.
        losses.set(lease, () => running.delete(lease) && audit(held, -1));
      });

    const runs = [];
    for (let id = 0; id < TASKS; id++) {
      // Bursts overload the cluster, and the lulls between them let the queue drain.
      await clock.sleep(id % 500 === 0 ? 2000 : random.between(0, 4));
      if (id % 200 === 100 && id <= LAST_CHANGE_OF_POLICY) {
        const next = id < LAST_CHANGE_OF_POLICY ? randomQuotas(random) : undefined;
        quotas.push(next);
        await host.setPlugins(pluginsFor(next));
        await clock.sleep(1);
        quotas = [next];
      }
      const controller = new AbortController();
      if (random.chance(0.05)) clock.after(random.between(0, 200), () => controller.abort());
      const node = `node${random.between(0, NODES - 1)}`;
      const mishap = !gone.has(node) && random.chance(0.02) && random.pick(['drain', 'leave']);
      if (mishap === 'drain') {
        cluster.drain(node);
        clock.after(random.between(1, 500), () => gone.has(node) || cluster.undrain(node));
      } else if (mishap === 'leave') {
        for (const lease of running) if (lease.allocation.nodes.includes(node)) losses.get(lease)();
        cluster.remove(node);
        gone.add(node);
        clock.after(
          random.between(0, 300),
          () => gone.delete(node) && cluster.add({ ...NODE, names: node }),
        );
      }
      runs.push(host.run(randomTask(random, id), execute, { signal: controller.signal }));
    }
    const results = await Promise.all(runs);
    await clock.sleep(500);
    await host.close();

    expect(violations).toEqual([]);
    expect([[...reserved], [...seen].sort()]).toEqual([[], ['borrowed', 'unused', 'used']]);
    expect(results.some(({ error }) => error?.code === 'rejected')).toBe(true);
    expect(cluster.usage()).toEqual(start);
    expect(new Set(recorded).size).toBe(recorded.length);
    expect([...attempted.values()].sort()).toEqual(
      recorded.filter((id) => attempted.has(id)).sort(),
    );
    expect(results.flatMap(({ attempts }) => attempts.map(({ id }) => id)).sort()).toEqual(
      recorded.sort(),
    );
    expect([...new Set(results.map(({ status }) => status))].sort()).toEqual([
      'cancelled',
      'completed',
      'failed',
      'ignored',
    ]);
    expect(Object.keys(tally).sort()).toEqual([
      'ABORTED cancelled',
      'ABORTED preempted',
      'COMPLETED ',
      'FAILED error',
      'FAILED node-failure',
      'FAILED out-of-memory',
      'FAILED timeout',
    ]);
  },
);
