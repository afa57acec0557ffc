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

const examples = (page, start) =>
  [...readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/^```yaml\n(.*?)^```$/gms)]
    .map(([, code]) => code)
    .filter((code) => start.test(code));
const FLUX = `version: 1
resources: [{ type: node, count: { min: 1, max: 4 }, with: [{ type: slot, label: a, count: 2, with: [{ type: core, count: 1 }] }] }]
tasks: [{ command: [x], slot: a, count: { per_slot: 1 } }]
attributes: { system: { duration: 60, constraints: { or: [{ hostlist: ['n[1-2]'] }, { ranks: ['0-1'], properties: [^a] }] } } }`;
const R =
  '{"version": 1, "execution": {"R_lite": [{"rank": "0-1", "children": {"core": "0-3"}}], "nodelist": ["n[0-1]"], "properties": {"a": "1"}}}';
const JOBSPECS = [
  FLUX,
  ...examples('jobspecs.md', /^(tasks|groups):/m),
  ...examples('sweeps.md', /^tasks:/),
];
const CLUSTERS = [R, ...examples('shapes.md', /^resources:/m)];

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
  ['misbuilt clusters', createCluster, CLUSTERS, misbuilt],
])('%s end in a result or an AllotError', async (_, read, samples, damage) => {
  const random = createRandom(11);
  const ends = new Set();
  for (let run = 0; run < RUNS; run++) {
    let text = damage(random.pick(samples), random);
    while (damage === mistyped && random.chance(0.4)) text = mistyped(text, random);
    try {
      await read(text);
      ends.add('a result');
    } catch (error) {
      ends.add(error instanceof AllotError ? 'an AllotError' : `${error.stack} from ${text}`);
    }
  }
  expect([...ends].sort().slice(0, 4)).toEqual(['a result', 'an AllotError']);
});
