import { createCluster, GB } from 'allot';
import { expect, test } from 'vitest';
import { createRandom } from '../support/random.js';

const node = (names, cores = 2, ...more) => ({
  type: 'node',
  names,
  with: [{ type: 'core', count: cores }, ...more],
});
const rack = (names, ...nodes) => ({ type: 'rack', names, with: nodes });
const cores = (count) => ({ type: 'node', with: { type: 'core', count } });
const pathsOf = (cluster) => cluster.nodes().map(({ path }) => path);

test('an elastic cluster with no nodes is busy, not impossible, and takes what joins', () => {
  const cluster = createCluster({ elastic: true });
  const request = cluster.compile(cores(2));
  expect(cluster.allocate(request)).toBeUndefined();
  expect(cluster.explain(request)).toEqual({
    verdict: 'busy',
    reasons: ['The cluster has no nodes'],
  });
  expect(cluster.add(node('a'))).toEqual(['a']);
  expect(cluster.allocate(request).nodes).toEqual(['a']);
  cluster.remove('a');
  expect([cluster.allocate(request), cluster.usage().resources]).toEqual([undefined, []]);
});

test('nodes may be given as a vertex, a list, a description or text, and go on with the numbering', () => {
  const one = { type: 'node', with: { type: 'core' } };
  const cluster = createCluster({ resources: one });
  const forms = [one, [one], { resources: one }, 'resources: { type: node, with: { type: core } }'];
  expect(forms.flatMap((form) => cluster.add(form))).toEqual(['node1', 'node2', 'node3', 'node4']);
});

test('a known rack gains nodes, and one that has lost all of its own goes too', () => {
  const cluster = createCluster({
    elastic: true,
    resources: [rack('r1', node('a')), rack('r2', node('b'))],
  });
  cluster.add(rack('r2', node('c')));
  cluster.add(rack('r1', node('d')));
  expect(pathsOf(cluster)).toEqual(
    ['r1/a', 'r1/d', 'r2/b', 'r2/c'].map((path) => `/cluster0/${path}`),
  );
  for (const name of ['b', 'c']) cluster.remove(name);
  expect(cluster.allocate({ type: 'rack', count: 2 })).toBeUndefined();
  expect(cluster.allocate({ type: 'rack' }).nodes).toEqual(['a', 'd']);
});

test('a name comes back with other resources, and nothing of the old node is left on it', () => {
  const cluster = createCluster({ elastic: true, resources: node('a,b') });
  const both = cluster.allocate({ ...cores(2), count: 2 });
  cluster.drain('a');
  cluster.remove('a');
  cluster.add(node('a', 8, { type: 'memory', size: '4 GB' }));
  expect(cluster.allocate(cores(8)).nodes).toEqual(['a']);
  expect([both.nodes, cluster.allocate(cores(1))]).toEqual([['a', 'b'], undefined]);
  cluster.release(both);
  expect(cluster.usage().resources).toMatchObject([{ used: 8, free: 2 }, { free: 4 * GB }]);
});

test('a node that joins a rack that is held whole is not part of that allocation', () => {
  const cluster = createCluster({ elastic: true, resources: rack('r', node('a')) });
  const whole = cluster.allocate({ type: 'rack' });
  cluster.add(rack('r', node('b')));
  expect([cluster.allocate(cores(1)), whole.nodes]).toEqual([undefined, ['a']]);
  cluster.release(whole);
  expect(cluster.allocate({ ...cores(2), count: 2 }).nodes).toEqual(['a', 'b']);
});

test.each([
  [(cluster) => cluster.add(node('a')), 'there is a node a already. Remove it first'],
  [
    (cluster) => [1, 2].map(() => cluster.add(node('new', 1, { type: 'fpga' }))),
    'there is a node new already',
  ],
  [(cluster) => cluster.add({ type: 'core' }), 'only nodes can join, and core'],
  [
    (cluster) => cluster.add({ type: 'node', cuont: 2 }),
    'nodes[0].cuont: unknown key. Did you mean "count"?',
  ],
  [
    (cluster) => cluster.add({ meters: [{ type: 'm', id: 1, capacity: 1 }] }),
    'Declare meters with the cluster',
  ],
  [(cluster) => cluster.remove('aa'), 'there is no node "aa". Did you mean "a"?'],
  [(cluster) => [1, 2].map(() => cluster.remove('a')), '/cluster0/a has been removed already'],
  [(cluster) => cluster.remove(''), 'give the name of a node'],
])('a change that cannot be made is refused: %#', (change, message) => {
  expect(() => change(createCluster({ elastic: true, resources: node('a,b') }))).toThrow(message);
});

test('through random changes, a cluster holds what a plain ledger does, and places where that has room', () => {
  for (let seed = 1; seed <= 12 * Number(process.env.PROPERTY_RUNS ?? 1); seed++) {
    const { between, chance, pick } = createRandom(seed);
    const cluster = createCluster({
      elastic: chance(0.8),
      meters: [{ type: 'seat', id: 1, capacity: 1e4 }],
    });
    const [nodes, held] = [new Map(), []];
    const strategy = pick(['first', 'pack', 'spread', 'tight']);
    for (let step = 0; step < 600; step++) {
      const name = `n${between(1, 150)}`;
      const known = nodes.get(name);
      if (!known && chance(0.6)) {
        const joined = { name, cores: between(1, 8), gpus: pick([0, 0, 1]), zone: between(1, 2) };
        const one = {
          ...node(name, joined.cores, ...(joined.gpus ? [{ type: 'gpu' }] : [])),
          attributes: { zone: joined.zone },
        };
        cluster.add(seed % 3 === 0 ? rack(`r${joined.zone}`, one) : one);
        nodes.set(name, joined);
      } else if (known && chance(0.1)) {
        cluster.remove(name);
        nodes.delete(name);
      } else if (known && chance(0.11)) {
        known.isDrained = !known.isDrained;
        cluster[known.isDrained ? 'drain' : 'undrain'](name);
      } else if (held.length > 0 && chance(0.3)) {
        const [{ allocation, units, on, wanted }] = held.splice(between(0, held.length - 1), 1);
        expect([allocation.units, cluster.release(allocation)]).toEqual([units, true]);
        Object.assign(on, { cores: on.cores + wanted.cores, gpus: on.gpus + wanted.gpus });
      } else {
        const wanted = { cores: between(1, 6), gpus: pick([0, 0, 1]), zone: between(1, 2) };
        const { with: leaves } = node('', wanted.cores, ...(wanted.gpus ? [{ type: 'gpu' }] : []));
        const allocation = cluster.allocate(
          { type: 'node', with: leaves, requires: { field: 'zone', match: wanted.zone } },
          { strategy, consumes: [{ type: 'seat', id: 1, amount: 1 }] },
        );
        const room = [...nodes.values()].filter(
          (one) =>
            !one.isDrained &&
            one.zone === wanted.zone &&
            one.cores >= wanted.cores &&
            one.gpus >= wanted.gpus,
        );
        const on = room.find((one) => one.name === allocation?.nodes[0]);
        expect({ seed, step, placed: !!allocation, rightly: !!on }).toEqual({
          seed,
          step,
          placed: room.length > 0,
          rightly: room.length > 0,
        });
        if (!on) continue;
        Object.assign(on, { cores: on.cores - wanted.cores, gpus: on.gpus - wanted.gpus });
        held.push({ allocation, units: allocation.units, on, wanted });
      }
    }
    expect(cluster.usage().meters[0].used).toBe(held.length);
    for (const { allocation } of held) cluster.release(allocation);
    const { resources, meters } = cluster.usage();
    expect([...resources, ...meters].filter(({ used }) => used > 0)).toEqual([]);
  }
});
