// What the oracle cannot show: a run that is killed, groups that are, and advice beside a workflow's profile.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'allot';
import { beforeAll, expect, test } from 'vitest';
import { nodes } from '../support/hosts.ts';
import { eventually } from '../support/runs.ts';
import { composed } from './snakemake-idioms.ts';
import { filling, logOf, pythonPath, workflowWith } from './snakemake.ts';

beforeAll(pythonPath, 600_000);

test('what a reduced attempt left is never taken for complete, though the run is killed', async () => {
  const { begin, plain, read, records } = workflowWith({
    ...composed(1, ['a heap on the left of a pipe']),
    'stall.mjs': `export default { name: 'stall',
      beforeSubmit: () => ({ resources: { memory: '1 GB' } }),
      beforeAcquire: ({ number }) => (number > 1 ? { defer: '1h' } : undefined) }`,
  });
  const { child, ended } = begin('--nolock', '--allot-plugins', './stall.mjs');
  const caught = { exit: 0, status: 'FAILED', cause: 'out-of-memory' };
  await eventually(() => expect(records()).toMatchObject([caught]));
  child.kill('SIGKILL');
  await ended;
  expect(read('out/mixed0')).not.toContain('last');
  await logOf(plain('--rerun-incomplete'));
  expect(read('out/mixed0')).toContain('last');
});

test('a script that may branch on its size is not told of more after a failure that a policy caused', async () => {
  const { run, read, records } = workflowWith({
    ...composed(1, ['script_file']),
    'allot.config.json': { cluster: nodes(1, 4, '32 GB'), plugins: ['./stop.mjs'] },
    'stop.mjs': `export default { name: 'stop',
      beforeSubmit: () => ({ resources: { memory: '8 GB' } }),
      onRunning: ({ attempt, stop }) => void (attempt.number === 1 && stop({ cause: 'out-of-memory' })),
      onFailure: () => ({ action: 'retry' }) }`,
  });
  await logOf(run('--cores', '4'));
  expect(records().map(({ memory }) => memory / MB)).toEqual([8192, 8192]);
  expect(read('out/script_file')).toBe('True');
});

test('a group gets what a rule computes from a file that the group makes, and a killed one says why', async () => {
  const group = (name, made, memory, command) => `
rule ${name}2:
    input: mid="${name}.mid"
    output: "${name}.out"
    group: "${name}"
    resources: mem_mb=lambda wildcards, input: ${memory}
    shell: ${JSON.stringify(`${command}; touch {output}`)}
rule ${name}1:
    output: "${name}.mid"
    group: "${name}"
    resources: mem_mb=300
    shell: "truncate -s ${made} {output}"`;
  const { run, records, has } = workflowWith({
    'allot.config.json': { cluster: nodes(1, 4, '32 GB') },
    Snakefile: [
      'import os\nrule all:\n    input: "known.out", "grown.out", "lost.out"',
      group('known', '1', 'int(1500 + input.size_mb)', filling(400, 1)),
      group('grown', '500M', '300 + os.path.getsize(input.mid) // 2**20', filling(400, 3)),
      group('lost', '1', '300', filling(400, 200)),
    ].join('\n'),
  });
  const log = await logOf(run('--keep-going'), 1);
  const sizesOf = (name) => records(`${name}1+${name}2`).map(({ memory }) => memory / MB);
  expect(['known', 'grown', 'lost'].map(sizesOf), log).toEqual([[1500], [300, 800], [300]]);
  expect(['known.out', 'grown.out', 'lost.out'].map(has)).toEqual([true, true, false]);
  expect(log).toMatch(/lost1\+lost2 failed with .*mem_mb=300: out-of-memory/);
});

test("advice is used beside a workflow's own profile, or says how to", async () => {
  const { dir, plain, allot } = workflowWith({
    'profiles/default/config.yaml': 'set-resources:\n  other:\n    mem_mb: 700\n',
    Snakefile: `rule work:
    input: "other"
    output: "out"
    benchmark: "benchmarks/work/x.tsv"
    resources: mem_mb=16000
    shell: "sleep 1; touch {output}"
rule other:
    output: touch("other")
    shell: "true"`,
  });
  await logOf(plain('--benchmark-extended'));
  const { stdout, stderr } = await allot('advise', 'benchmarks');
  expect(stderr).toContain('--workflow-profile');
  mkdirSync(join(dir, 'advice'));
  writeFileSync(join(dir, 'advice/config.yaml'), stdout);
  expect(await logOf(plain('-nF', '--profile', 'advice'), 1)).toContain('--workflow-profile');
  const log = await logOf(plain('-nF', '--workflow-profile', 'advice'));
  expect(log.match(/mem_mb=\d+/g)).toEqual(['mem_mb=700', 'mem_mb=1024']);
});
