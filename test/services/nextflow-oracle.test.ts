// A policy never changes what a pipeline computes. ALLOT_SEED gives another pipeline, and another policy.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { createRandom } from '../support/random.js';
import { IDIOMS, pipelineOf, SLURM_IDIOMS, TYPED } from './nextflow-idioms.ts';
import { describeOnNextflow } from './nextflow.ts';
import { startSlurm } from './slurm.ts';

const SEED = Number(process.env.ALLOT_SEED ?? 1);

/** It starts the sample `a` on the least, and `b` on one of `raises`. All else is left to chance. */
const hostile = (
  raises,
) => `import { createRandom } from '${pathToFileURL(join(ROOT, 'test/support/random.js'))}';
const RAISES = ${JSON.stringify(raises)};
const LEAST = { cpus: 1, memory: '1 GB' };
const CUTS = [LEAST, { memory: '2.6 GB' }, { memory: '4.3 GB', cpus: 3 }, { cpus: 2 }];
const chanceFor = (hook, { task, number }) =>
  createRandom([...hook + task.name + task.tag + number].reduce((hash, letter) => (hash * 31 + letter.charCodeAt()) | 0, ${SEED}));
const deferred = new Set();
export default { name: 'hostile', setup: () => ({
  beforeSubmit(attempt) {
    const first = attempt.number === 1 && { a: [LEAST], b: RAISES }[attempt.task.tag];
    return { resources: chanceFor('size', attempt).pick(first || [...CUTS, ...RAISES, {}]) };
  },
  beforeAcquire(attempt) {
    if (deferred.has(attempt.id) || !chanceFor('defer', attempt).chance(0.2)) return undefined;
    deferred.add(attempt.id);
    return { defer: 300, reason: 'a whim' };
  },
  onRunning({ attempt, stop }) {
    if (attempt.task.tag === 'c' && chanceFor('stop', attempt).chance(0.4)) stop({ cause: 'timeout', message: 'a whim' });
  },
  onFailure: ({ attempt }) => ({ action: chanceFor('fail', attempt).pick(['retry', 'ignore', 'finish', 'terminate']) }),
}) }`;

function resultsOf({ dir, read }) {
  const names = readdirSync(join(dir, 'out'), { recursive: true }).filter((name) =>
    name.includes('/'),
  );
  return Object.fromEntries(names.map((name) => [name, read('out', name)]));
}

/** Runs the pipeline plainly, then under the policy, and then resumes that without allot. */
async function compare(pipelineWith, idioms, { files, env, args = () => [] }) {
  const [plain, sized] = [pipelineWith(files, env), pipelineWith(files, env)];
  const runs = await Promise.all([
    plain.nextflow(['run', 'main.nf', ...args('plain')]),
    sized.run(['--plugin', './hostile.js'], ...args('sized')),
  ]);
  for (const { code, output } of runs) expect(code, output.slice(-4000)).toBe(0);
  const expected = resultsOf(plain);
  expect(Object.keys(expected).length).toBeGreaterThanOrEqual(3 * Object.keys(idioms).length);
  expect(resultsOf(sized)).toEqual(expected);

  // The policy got its way wherever that was safe.
  const cuts = Object.keys(idioms).map((name) => {
    const { reasons } = sized.records(name).find(({ tag }) => tag.startsWith('a'));
    const isKept = (field) => {
      const changes = reasons.filter((one) => one.field === field && !/job array/.test(one.reason));
      return changes.at(-1)?.plugin !== 'hostile';
    };
    return [name, ['memory', 'cpus'].filter(isKept)];
  });
  expect(Object.fromEntries(cuts)).toEqual(
    Object.fromEntries(Object.entries(idioms).map(([name, { kept = [] }]) => [name, kept])),
  );

  rmSync(join(sized.dir, 'out'), { recursive: true });
  const resumed = await sized.nextflow(['run', 'main.nf', '-resume', ...args('sized')]);
  expect([resumed.code, resumed.output.match(/.*Submitted process.*/g)]).toEqual([0, null]);
  expect(resultsOf(sized)).toEqual(expected);
  return sized.records();
}

describeOnNextflow((pipelineWith) => {
  test('a hostile policy changes no result', async () => {
    expect(Object.keys(IDIOMS).length).toBeGreaterThanOrEqual(25);
    const raises = [
      { memory: '12.3 GB' },
      { cpus: 8 },
      { cpus: 6, memory: '900 GB' },
      { accelerator: 1 },
    ];
    const settings = `process { cpus = 4\nmemory = 8.GB }\nexecutor { cpus = 32\nmemory = 128.GB }`;
    const typed = (await hasTypes(pipelineWith)) && typedModule();
    const files = {
      ...pipelineOf(IDIOMS, createRandom(SEED), { settings, typed }),
      'hostile.js': hostile(raises),
    };
    const records = await compare(pipelineWith, IDIOMS, { files });
    expect(records).toContainEqual(expect.objectContaining({ exit: 0, cause: 'out-of-memory' }));
    expect(records).toContainEqual(expect.objectContaining({ message: 'a whim' }));
  }, 1_800_000);

  test('nor does it on Slurm, which refuses some of what it asks for', async () => {
    const slurm = await startSlurm();
    onTestFinished(() => slurm.close());
    const settings = `process { executor = 'slurm'\ncpus = 2\nmemory = 4.GB }
      executor { pollInterval = '1s'\nqueueStatInterval = '2s'\nexitReadTimeout = '10s' }`;
    const files = {
      ...pipelineOf(SLURM_IDIOMS, createRandom(SEED), { settings }),
      'hostile.js': hostile([{ memory: '900 GB' }]),
    };
    // Nextflow's script for an array breaks on a space in the path, which the test's folder has.
    const args = (name) => ['-work-dir', `${slurm.dir}/${name}`];
    const records = await compare(pipelineWith, SLURM_IDIOMS, { files, env: slurm.env, args });
    for (const process of ['HEAP_IN_PIPE', 'IN_AN_ARRAY'])
      expect(records).toContainEqual(expect.objectContaining({ process, cause: 'submit-error' }));
  }, 1_800_000);
});

/** Nextflow 26.04 cannot include a module from the test's folder, whose name has a space and an accent. */
function typedModule() {
  const dir = mkdtempSync(join(tmpdir(), 'allot-typed-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'typed.nf'), TYPED);
  return join(dir, 'typed.nf');
}

async function hasTypes(pipelineWith) {
  const { stdout } = await pipelineWith({}).nextflow(['-v']);
  return /\d\d\.\d\d/.exec(stdout)[0] >= '26.04' && process.env.NXF_SYNTAX_PARSER !== 'v1';
}
