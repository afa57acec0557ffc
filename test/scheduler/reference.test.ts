import { createCluster, createHost, GB } from 'allot';
import quota from 'allot/plugins/quota';
import { expect, test, vi } from 'vitest';
import { VirtualClock } from '../../src/simulation/clock.ts';
import { createRandom } from '../support/random.js';
import { ReferenceQueue } from '../support/reference-queue.js';

// At the real counts, a scenario would need thousands of tasks before anyone reserved, or a queue took several scans.
vi.mock('../../src/scheduler/tuning.ts', async (original) => ({
  ...(await original()),
  OVERTAKINGS_BEFORE_RESERVING: 3,
  OVERTAKINGS_PER_DOUBLING: 2,
  TICKETS_PER_SCAN: 4,
}));

const SCENARIOS = 100 * Number(process.env.PROPERTY_RUNS ?? 1);
/** Times are drawn from so many values that no two events fall together. */
const SPAN = 1e9;

function randomScenario(seed) {
  const { between, chance, pick } = createRandom(seed);
  const list = (length, make) => Array.from({ length }, (_, i) => make(i));
  const often = () => pick([0, 0.3, 0.9]);
  const nodes = list(between(1, 4), (i) => ({
    cores: pick([2, 4, 4, 8]),
    memory: pick([8, 16]),
    gpus: i === 0 ? between(1, 2) : between(0, 2),
  }));
  const rates = { limit: pick([0, 0.7, 1, 1]), forecast: often(), meter: often(), stop: often() };
  const [isHonest, priorities] = [chance(0.6), pick([0, 0, 3])];
  const orders = list(2, () => chance(0.25));
  const groups = list(pick([0, 0, 1, 2]), (i) => ({
    name: `group${i}`,
    nodes: 1,
    cores: 2,
    memory: 4,
    meters: chance(0.5) ? { a: 20 } : {},
  }));

  const jobs = list(between(20, 60), (i) => {
    const group = groups.length > 0 && (i < groups.length || chance(0.25)) ? i % groups.length : -1;
    const like = group < 0 ? pick(nodes) : { cores: 2, memory: 4, gpus: 0 };
    const isBig = chance(0.25);
    const size =
      group < 0 && chance(0.1)
        ? { whole: true }
        : {
            cores: isBig ? between(1, like.cores) : 1,
            memory: chance(0.7) ? between(1, isBig ? like.memory : 2) : 0,
            gpus: chance(0.3) ? between(0, like.gpus) : 0,
          };
    const room = nodes.filter((node) =>
      ['cores', 'memory', 'gpus'].every((type) => node[type] >= (size[type] ?? 0)),
    );
    const runtime = between(SPAN / 100, pick([SPAN / 20, SPAN / 3]));
    const guess = () => between(isHonest ? runtime + 1 : Math.ceil(runtime / 3), 2 * runtime);
    const meters = ['a', 'b'].filter(() => chance(rates.meter / 2));
    const host = between(0, 1);
    return {
      name: `job${i}`,
      host,
      shortFirst: orders[group < 0 ? host : 0],
      group,
      at: between(1, SPAN),
      runtime,
      lag: between(1, SPAN / 100),
      nodes: group < 0 && isBig ? between(1, room.length) : 1,
      ...size,
      meters: Object.fromEntries(meters.map((id) => [id, pick([10, 30, 60])])),
      priority: between(0, priorities),
      preemptible: chance(rates.stop),
      time: chance(rates.limit) ? guess() : undefined,
      expectedTime: chance(rates.forecast) ? guess() : undefined,
    };
  });
  const drains = nodes.flatMap((_, node) => {
    const from = between(1, SPAN);
    const isPlanned = chance(0.6);
    return chance(0.3) ? { node, from, to: from + between(1, SPAN / 2), isPlanned } : [];
  });
  const scenario = { nodes, groups, jobs, drains, orders, isHonest };
  return seed % 2 === 0 ? scenario : withChanges(scenario, createRandom(-seed));
}

/** Nodes join late, or leave and are replaced. Plugins defer some jobs, and stop others. */
function withChanges({ nodes, jobs, ...rest }, { between, chance }) {
  const mayChange = (node) =>
    rest.groups.length === 0 && !rest.drains.some((one) => one.node === node);
  const leaving = nodes.filter((_, node) => mayChange(node) && chance(0.6));
  for (const node of leaving) node.leaves = between(1, SPAN);
  const joining = [...leaving, ...nodes.filter(() => chance(0.3))]
    .map((node) => ({ ...node, joins: between(1, SPAN), leaves: undefined }))
    .sort((a, b) => a.joins - b.joins);
  const opening = between(1, SPAN);
  for (const job of jobs) {
    if (chance(0.15)) job.notBefore = job.at + between(1, SPAN / 4);
    else if (chance(0.3) && job.at < opening) job.notBefore = opening;
    if (chance(0.15)) job.stopAfter = between(1, job.runtime);
  }
  const isHonest =
    rest.isHonest &&
    jobs.every(({ stopAfter = -Infinity, lag, runtime }) => stopAfter + lag < runtime);
  return { ...rest, nodes: [...nodes, ...joining], jobs, isHonest, isElastic: true };
}

/** Accounts have quotas, which they may borrow beyond, and which may change. A plugin rejects some jobs. */
function withQuotas(scenario, { between, chance, pick }) {
  const [borrow, changes] = [chance(0.5), pick([0, 2])];
  for (const job of scenario.jobs) {
    job.account = pick(job.whole ? ['green', 'free'] : ['red', 'red', 'blue', 'green', 'free']);
    job.isRejected = job.group < 0 && chance(0.05);
    // Two hosts cannot change their policies at one instant.
    if (changes) [job.host, job.shortFirst] = [0, scenario.orders[0]];
  }
  const largestOf = (account) =>
    Math.max(
      1,
      ...scenario.jobs.map((job) => (job.account === account ? job.nodes * job.cores : 0)),
    );
  const policies = Array.from({ length: 1 + changes }, (_, i) => ({
    at: i && between(1, SPAN),
    borrow,
    accounts: {
      red: { cpus: largestOf('red') + between(0, 2) },
      blue: { cpus: largestOf('blue'), tasks: between(1, 3) },
      green: { tasks: between(1, 2) },
    },
  }));
  return { ...scenario, policies };
}

function leavesOf({ cores, memory, gpus }) {
  return [
    { type: 'core', count: cores },
    ...(memory ? [{ type: 'memory', size: memory * GB }] : []),
    ...(gpus ? [{ type: 'gpu', count: gpus }] : []),
  ];
}

function taskOf(job) {
  const { name, nodes, whole, meters, time, expectedTime, priority, preemptible } = job;
  return {
    name,
    account: job.account,
    shape: { type: 'node', count: nodes, ...(!whole && { with: leavesOf(job) }) },
    resources: { time },
    consumes: Object.entries(meters).map(([id, level]) => ({ type: 'meter', id, level })),
    expectedTime,
    priority,
    preemptible,
  };
}

function byReference({ nodes, groups, jobs, drains, policies }, backfill) {
  const queue = new ReferenceQueue(nodes, { before: 3, between: 2 }, backfill);
  const held = groups.map((group) => queue.holdGroup(group));
  const kept = jobs.filter(({ group }) => group < 0 || held[group]);
  queue.run(
    kept.map((job) => ({ ...job, group: held[job.group] })),
    drains,
    policies,
  );
  return { queue, jobs: kept };
}

async function byScheduler(
  { nodes, groups, drains, orders, isElastic, policies = [] },
  jobs,
  backfill,
  isWatched,
) {
  const clock = new VirtualClock();
  const described = (node) => ({ type: 'node', with: leavesOf(node) });
  const resources = nodes.filter(({ joins }) => !joins).map(described);
  const cluster = createCluster({ elastic: isElastic, resources });
  for (const [at, node] of nodes.entries()) {
    if (node.joins) clock.after(node.joins, () => cluster.add(described(node)));
    if (node.leaves) clock.after(node.leaves, () => cluster.remove(`node${at}`));
  }
  const jobOf = ({ task }) => jobs.find(({ name }) => name === task.name);
  const meddler = {
    name: 'meddler',
    beforeAcquire(attempt) {
      if (jobOf(attempt).isRejected) return { reject: 'not this one.' };
      const defer = jobOf(attempt).notBefore - clock.now();
      return defer > 0 ? { defer } : undefined;
    },
    onRunning({ attempt, stop }) {
      if (jobOf(attempt).stopAfter) clock.after(jobOf(attempt).stopAfter, stop);
    },
  };
  const [starts, promises, hosts, held] = [[], [], [], []];
  const onProgress = ({ attempt, waitingFor, expectedStart }) => {
    if (expectedStart !== undefined && !waitingFor.startsWith('meddler'))
      promises.push({ name: attempt.task.name, time: clock.now(), expectedStart });
  };
  const onRunning = ({ attempt, nodes: names }) => {
    const numbers = names.map((node) => Number(node.slice(4)));
    starts.push({ name: attempt.task.name, time: clock.now(), nodes: numbers });
  };
  // Promises are worked out only when someone needs them, which must make no difference.
  const watchers = [{ name: 'starts', onRunning }, isWatched && { name: 'promises', onProgress }];
  const pluginsFor = ({ at, ...options }) => [...watchers, meddler, quota(options)];
  for (const policy of policies.slice(1))
    clock.after(policy.at, () => clock.pauseFor(hosts[0].setPlugins(pluginsFor(policy))));
  for (const shortFirst of policies.length > 1 ? orders.slice(0, 1) : orders) {
    const host = await createHost({
      cluster,
      clock,
      backfill,
      plugins: policies[0] ? pluginsFor(policies[0]) : [...watchers, isElastic && meddler],
      order: shortFirst ? 'short-first' : 'arrival',
    });
    hosts.push(host);
  }
  const members = (group) => jobs.filter((job) => job.group === group);
  for (const [i, group] of groups.entries())
    if (members(i).length > 0) held[i] = await hosts[0].acquireGroup(taskOf(group));
  for (const { node, from, to, isPlanned } of drains) {
    if (isPlanned) {
      cluster.drain(`node${node}`, { from, until: to });
      continue;
    }
    clock.after(from, () => cluster.drain(`node${node}`));
    clock.after(to, () => cluster.undrain(`node${node}`));
  }

  const run = async (job) => {
    await clock.sleep(job.at);
    const execute = async (_, { signal }) =>
      (await clock.sleep(job.runtime, signal))
        ? {}
        : (await clock.sleep(job.lag), { exitCode: 143 });
    await hosts[job.host].run(taskOf(job), execute, { group: held[job.group] });
  };
  const runGroup = async (group, i) => {
    await Promise.all(members(i).map(run));
    clock.after(1, group.release);
  };
  void Promise.all([...members(-1).map(run), ...held.map(runGroup)]);
  await new Promise((resolve) => clock.whenIdle(resolve));
  return { starts, promises, cluster };
}

const SETTINGS = [
  { depth: Infinity, interval: SPAN / 50 },
  { depth: 3, interval: 0 },
  { depth: Infinity, interval: 0 },
  { depth: 1, interval: SPAN / 50 },
  { depth: 1, interval: 0 },
];

const QUOTA_RULES = ['rejection', 'quota', 'loan', 'change'];

test.each(SETTINGS)(
  'at a depth of $depth and an interval of $interval, the scheduler starts what the reference does, when and where it does, and keeps its promises',
  { timeout: 600_000 },
  async (backfill) => {
    const used = { promisesKept: 0 };
    for (let at = 0; at < SCENARIOS; at++) {
      // Each setting has its own hundreds of seeds, and a longer run begins with the same.
      const hundred = SETTINGS.indexOf(backfill) + SETTINGS.length * Math.floor(at / 100);
      const seed = 100 * hundred + (at % 100) + 1;
      const scenario = randomScenario(seed);
      const { queue, jobs } = byReference(scenario, backfill);
      const { starts, promises, cluster } = await byScheduler(scenario, jobs, backfill, seed % 3);
      expect({ seed, starts }).toEqual({ seed, starts: queue.starts });
      expect(new Set(starts.map(({ name }) => name)).size).toBe(jobs.length);
      const { resources, meters } = cluster.usage();
      expect([resources.filter(({ used }) => used > 0), meters]).toEqual([[], []]);
      for (const rule in queue.used) used[rule] = (used[rule] ?? 0) + queue.used[rule];

      const made = new Set(queue.promises.map(({ name, expectedStart }) => name + expectedStart));
      const unknown = promises.filter(({ name, expectedStart }) => !made.has(name + expectedStart));
      expect({ seed, unknown }).toEqual({ seed, unknown: [] });

      const areFirm = scenario.isHonest && (backfill.depth === 1 || backfill.interval === 0);
      for (const { name, time, expectedStart } of areFirm ? queue.promises : []) {
        const start = starts.find((one) => one.name === name && one.time >= time).time;
        const meanwhile = (moment) => time <= moment && moment <= start;
        const isVoid =
          queue.unpromised.some((one) => one.name === name && meanwhile(one.time)) ||
          scenario.drains.some(({ from, isPlanned }) => !isPlanned && meanwhile(from)) ||
          scenario.nodes.some(({ leaves }) => meanwhile(leaves));
        if (isVoid) continue;
        expect({ seed, name, late: start > expectedStart }).toEqual({ seed, name, late: false });
        used.promisesKept++;
      }
    }
    const unused = [
      ...QUOTA_RULES,
      ...(backfill.depth === 1 ? ['deep'] : []),
      ...(backfill.depth === 1 || backfill.interval > 0 ? ['earlier'] : []),
      ...(backfill.interval > 0 ? ['later'] : ['round']),
      ...(backfill.depth > 1 && backfill.interval > 0 ? ['promisesKept'] : []),
    ];
    const rare = Object.entries(used).filter(
      ([rule, count]) => count < 20 && !unused.includes(rule),
    );
    expect(rare).toEqual([]);
  },
);

test(
  'with quotas, borrowing, rejections and changes of policy, it still starts what the reference does',
  { timeout: 600_000 },
  async () => {
    const used = {};
    for (const backfill of SETTINGS)
      for (let seed = 1; seed <= 0.3 * SCENARIOS; seed++) {
        if (seed % 5 >= 2) continue;
        const scenario = withQuotas(randomScenario(seed), createRandom(seed + SPAN));
        const { queue, jobs } = byReference(scenario, backfill);
        const { starts, cluster } = await byScheduler(scenario, jobs, backfill, seed % 3);
        expect({ backfill, seed, starts }).toEqual({ backfill, seed, starts: queue.starts });
        const admitted = jobs.filter(({ isRejected }) => !isRejected);
        expect(new Set(starts.map(({ name }) => name)).size).toBe(admitted.length);
        const { resources, meters } = cluster.usage();
        expect([resources.filter(({ used }) => used > 0), meters]).toEqual([[], []]);
        for (const rule of QUOTA_RULES) used[rule] = (used[rule] ?? 0) + queue.used[rule];
      }
    expect(QUOTA_RULES.filter((rule) => used[rule] < 20)).toEqual([]);
  },
);
