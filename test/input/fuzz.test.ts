// Damages good input at seeded places. The trace reader and the Nextflow parser have their own fuzzing.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AllotError,
  createCluster,
  createHost,
  parseDuration,
  parseSize,
  readJobspec,
} from 'allot';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseHostlist } from '../../src/model/hostlist.ts';
import { parseIdset } from '../../src/model/idset.ts';
import { ROOT } from '../support/cli.ts';
import { createRandom } from '../support/random.js';

const RUNS = 1500 * Number(process.env.PROPERTY_RUNS ?? 1);
const SCRAPS = [
  ...Array.from('0179.,-+:[]{}|*&!"\' \t\n#eEdé'),
  '1e999',
  '99999999999999999999',
  '__proto__',
  'null',
  ' GB',
  '{{item}}',
];
const VALUES = [
  null,
  true,
  0,
  -1,
  1.5,
  1e300,
  '',
  'x',
  '2-',
  '1+',
  'node',
  'slot',
  'constructor',
  [],
  [[]],
  [null],
  {},
  { type: 'core' },
  { min: 2 },
  { not: [] },
];

function examples(page, start) {
  const found = [
    ...readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/^```yaml\n(.*?)^```$/gms),
  ]
    .map(([, code]) => code)
    .filter((code) => start.test(code));
  if (found.length === 0) throw new Error(`${page} has no YAML block that matches ${start}.`);
  return found;
}

const FLUX = `version: 1
resources: [{ type: node, count: { min: 1, max: 4 }, with: [{ type: slot, label: a, count: 2, with: [{ type: core, count: 1 }] }] }]
tasks: [{ command: [x], slot: a, count: { per_slot: 1 } }]
attributes: { system: { duration: 60, constraints: { or: [{ hostlist: ['n[1-2]'] }, { ranks: ['0-1'], properties: [^a] }] } } }`;
const R =
  '{"version": 1, "execution": {"R_lite": [{"rank": "0-1", "children": {"core": "0-3"}}], "nodelist": ["n[0-1]"], "properties": {"a": "1"}}}';
const JOBSPECS = [
  FLUX,
  ...examples('reference/jobspecs.md', /^(tasks|groups):/m),
  ...examples('guides/sweeps.md', /^tasks:/),
];
const DESCRIPTIONS = [
  `resources:
  - type: node
    names: gpu[01-03]
    attributes: { queue: [long, gpu], maxTime: 48h, unknown: [os] }
    with:
      - { type: core, count: 4 }
      - { type: memory, size: 16 GB }
      - { type: gpu, count: 2, attributes: { model: a100, memory: 80 GB } }
meters:
  - { type: licence, id: matlab, capacity: 4 }
  - { type: quota, id: lab, resource: cpus, capacity: 8 }`,
  `resources:
  type: rack
  count: 2
  with:
    - { type: bandwidth, size: 100, unit: Gbps }
    - type: node
      count: 2
      with:
        - { type: socket, count: 2, with: [{ type: core, count: 2 }, { type: memory, count: 8, unit: GB }] }
        - { type: gpu, with: { type: vram, size: 40 GB } }`,
];
const jgfVertex = (id, type, containment, more) => ({
  id,
  metadata: { type, paths: { containment }, ...more },
});
const JGF = JSON.stringify({
  graph: {
    nodes: [
      jgfVertex('0', 'cluster', '/c0'),
      jgfVertex('1', 'node', '/c0/n0', { id: 0, rank: 0, properties: { a: '' } }),
      jgfVertex('2', 'core', '/c0/n0/core0', { id: 0, name: 'core0' }),
      jgfVertex('3', 'memory', '/c0/n0/memory0', { size: 2, unit: 'GB' }),
    ],
    edges: [{ source: '0', target: '1' }],
  },
});

function mistyped(text, random) {
  const at = random.between(0, text.length);
  return (
    text.slice(0, at) +
    (random.chance(0.8) ? random.pick(SCRAPS) : '') +
    text.slice(at + random.between(0, 2))
  );
}

/** Still valid JSON, with one value replaced, so that it gets past the parser. */
function misbuilt(text, random) {
  const root = parse(text);
  let [parent, key] = [root, random.pick(Object.keys(root))];
  while (typeof parent[key] === 'object' && random.chance(0.85)) {
    parent = parent[key];
    key = random.pick(Object.keys(parent));
  }
  parent[key] = random.pick(VALUES);
  return JSON.stringify(root);
}

const host = await createHost({
  cluster: { resources: { type: 'node', count: 4, with: { type: 'core', count: 4 } } },
});
const readAndFit = (text) => host.prepare(readJobspec(text).tasks[0]);
/** A cluster that is accepted must also work. */
function buildAndUse(text) {
  const cluster = createCluster(text);
  const start = cluster.usage();
  for (const { capacity } of start.resources) expect(capacity).toSatisfy(Number.isFinite);
  const shape = { type: 'node', with: { type: 'core', count: 0.5 } };
  const allocation = cluster.allocate(shape, { strategy: 'tight' });
  if (allocation) cluster.release(allocation);
  else expect(cluster.explain(shape).reasons).not.toEqual([]);
  expect(cluster.usage()).toEqual(start);
}
const finite = (read) => (text) =>
  expect(read(text)).toSatisfy((amount) => Number.isFinite(amount) && amount >= 0);

test.each([
  ['sizes', finite(parseSize), ['4 GB', '1.5Gi', '4000M', '123'], mistyped],
  ['durations', finite(parseDuration), ['2h 30m', '01:30:00', '2-12:00:00', '1.5d'], mistyped],
  [
    'host lists',
    (text) => parseHostlist(text).names(),
    ['gpu[01-32],login', 'n[1,3-5]-ib'],
    mistyped,
  ],
  ['id sets', parseIdset, ['0-3,8', '[1,2]'], mistyped],
  ['mistyped jobspecs', readAndFit, JOBSPECS, mistyped],
  ['misbuilt jobspecs', readAndFit, JOBSPECS, misbuilt],
  ['mistyped descriptions of clusters', buildAndUse, DESCRIPTIONS, mistyped],
  ['misbuilt descriptions of clusters', buildAndUse, DESCRIPTIONS, misbuilt],
  ["misbuilt clusters in Flux's formats", buildAndUse, [R, JGF], misbuilt],
])('%s end in a result or an AllotError', async (_, read, samples, damage) => {
  if (read === buildAndUse) samples.forEach(read);
  const random = createRandom(11);
  const ends = new Set();
  for (let run = 0; run < RUNS; run++) {
    let text = damage(random.pick(samples), random);
    while (damage === mistyped && random.chance(0.4)) text = mistyped(text, random);
    try {
      await Promise.resolve(read(text));
      ends.add('a result');
    } catch (error) {
      ends.add(error instanceof AllotError ? 'an AllotError' : `${error.stack} from ${text}`);
    }
  }
  expect([...ends].sort().slice(0, 4)).toEqual(['a result', 'an AllotError']);
});
