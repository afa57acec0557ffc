// Clusters, jobs, and scenarios that every engine runs alike. A scenario has a `setup`, which is not
// timed, and `moves`. A move is a jobspec's text, or the index of an earlier move to release.
// Fluxion makes only the first `peerMoves`, where all are alike and each takes it long.
import { stringify } from 'yaml';
import { createRandom } from '../../test/support/random.js';

const socket = [
  { type: 'core', count: 18 },
  { type: 'gpu' },
  { type: 'memory', count: 4, size: '32 GB' },
];

/** Racks of 32, where `kindOf` gives each node's description. Neighbours of one kind share an entry. */
function racks(nodes, kindOf) {
  const resources = [];
  for (let node = 0; node < nodes; node++) {
    if (node % 32 === 0) resources.push({ type: 'rack', with: [] });
    const entries = resources.at(-1).with;
    if (node % 32 > 0 && kindOf(node) === kindOf(node - 1)) entries.at(-1).count++;
    else entries.push({ type: 'node', count: 1, ...kindOf(node) });
  }
  return { resources };
}

const plain = { with: [{ type: 'socket', count: 2, with: socket }] };
const rare = { ...plain, attributes: { rare: '' } };

export const referenceCluster = (nodes) =>
  racks(nodes, (node) => (node % 100 === 99 ? rare : plain));

const flat = (cores, pools) => ({
  with: [
    { type: 'core', count: cores },
    { type: 'memory', count: pools, size: '32 GB' },
  ],
});
const [cpuRich, memoryRich] = [flat(64, 4), flat(16, 32)];

const of = (type, count, ...inside) => ({
  type,
  count,
  ...(inside.length > 0 && { with: inside }),
});
const slot = (...inside) => ({ ...of('slot', 1, ...inside), label: 'task' });
const inSocket = (...inside) => of('node', 1, of('socket', 1, slot(...inside)));

function jobspec(resources, constraints) {
  return JSON.stringify({
    version: 1,
    resources: [resources],
    tasks: [{ command: ['app'], slot: 'task', count: { per_slot: 1 } }],
    attributes: { system: { duration: 3600, constraints } },
  });
}

const b = inSocket(of('core', 4), of('gpu', 1), of('memory', 16));

export const JOBS = {
  a: jobspec(slot(of('core', 1), of('memory', 2))),
  b: jobspec(b),
  c: jobspec({ ...of('node', 16, slot(of('socket', 1, of('core', 1)))), exclusive: true }),
  d: jobspec(b, { properties: ['rare'] }),
  'b in YAML': stringify(JSON.parse(jobspec(b))),
};

/** How many of each job a node holds. Fluxion takes a memory pool whole, so a node holds 8 of a. */
const PER_NODE = { a: 8, b: 2, c: 1 / 16, d: 2 / 100, 'b in YAML': 2 };

const repeat = (times, ...moves) => Array.from({ length: Math.floor(times) }, () => moves).flat();

export function fill(job, nodes) {
  return {
    cluster: referenceCluster(nodes),
    setup: [],
    moves: repeat(0.9 * nodes * PER_NODE[job], JOBS[job]),
  };
}

export function refuseFull(nodes) {
  return {
    cluster: referenceCluster(nodes),
    setup: repeat(2 * nodes, JOBS.b),
    moves: repeat(200, JOBS.b),
    peerMoves: 20,
    refused: true,
  };
}

/** Each node is left with cores in one socket and a GPU in the other. */
export function refuseSplit(nodes) {
  const setup = repeat(
    nodes,
    jobspec(inSocket(of('core', 18))),
    jobspec(inSocket(of('core', 1), of('gpu', 1))),
  );
  return { cluster: referenceCluster(nodes), setup, moves: repeat(200, JOBS.b), refused: true };
}

/** Fills the cluster, then by turns releases a random job and asks for a random one. */
function churn(cluster, jobs, live) {
  const random = createRandom(1);
  const setup = Array.from({ length: Math.floor(live) }, () => random.pick(jobs));
  const held = setup.map((_, index) => index);
  const moves = [];
  while (moves.length < 8 * Math.min(live, 10_000)) {
    const at = random.between(0, held.length - 1);
    moves.push(held[at], random.pick(jobs));
    held[at] = setup.length + moves.length - 1;
  }
  return { cluster, setup, moves, mayRefuse: true };
}

const sizes = (count, sizeAt) => Array.from({ length: count }, (_, i) => sizeAt(i));
const onNode = (cores, memory) =>
  jobspec(of('node', 1, slot(of('core', cores), of('memory', memory))));

export function alternatingChurn(nodes) {
  const jobs = sizes(512, (i) => onNode(1 + (i % 32), 8 * (1 + (i >> 5))));
  return churn(
    racks(nodes, (node) => (node % 2 ? memoryRich : cpuRich)),
    jobs,
    1.5 * nodes,
  );
}

/** Small, large and GPU jobs and the odd whole node, at about four fifths of the cores. */
export function mixedChurn(nodes) {
  const small = sizes(12, (i) =>
    jobspec(slot(of('core', 2 ** (i % 4)), of('memory', 4 * 2 ** (i >> 2)))),
  );
  const large = [16, 32].map((cores) => jobspec(slot(of('core', cores), of('memory', 4 * cores))));
  return churn(
    referenceCluster(nodes),
    [...small, ...large, JOBS.b, jobspec(slot(of('node', 1)))],
    3.6 * nodes,
  );
}
