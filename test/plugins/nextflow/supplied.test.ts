import { GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { checkPolicy } from '../../../src/analysis/check/check.ts';
import { folderWith } from '../../support/cli.ts';
import { firstOn, pluginOn, runOn } from '../../support/nextflow.ts';
import { traceText } from '../../support/traces.ts';

const cpus = (code) => `process.cpus = { ${code} }`;

async function check(config) {
  const warnings = [];
  const wanted = { labels: [], names: [], tasks: [{ name: 'a' }] };
  const { findings } = await checkPolicy({ plugins: [pluginOn(config)] }, wanted, (text) =>
    warnings.push(text),
  );
  return { kinds: findings.map(({ kind }) => kind), warnings };
}

test.each([
  ['meta.n', {}, { inputs: { meta: { n: 3 } } }],
  ['meta.n', { data: { meta: { n: 3 } } }, { inputs: { meta: { n: 5 } } }],
  ['bam.size() / 2**30', {}, { inputs: { bam: '3 GB' } }],
  ['reads*.size().sum() / 2**30', {}, { inputs: { reads: ['1 GB', '2gb'] } }],
  ['reads.size() + 1', { inputSize: GB }, { inputs: { reads: ['1 GB', '2 GB'] } }],
  ['bam.size() > 2.GB ? 3 : 1', { inputSize: 3 * GB }, {}],
  ['reads.collect { it.size() }.sum() / 2**30', { inputSize: 3 * GB }, {}],
  ['reads[0].size() / 2**30', { inputSize: 3 * GB }, {}],
  [
    "'nproc --all'.execute().text.trim() as int",
    {},
    { commands: { nproc: '9', 'nproc --all': '3' } },
  ],
  ["['sh', '-c', 'nproc'].execute().in.text as int", {}, { commands: { nproc: '3' } }],
])('%s gives 3 cpus for the task %j and the options %j', async (code, task, options) => {
  expect((await firstOn(cpus(code), task, options)).cpus).toBe(3);
});

describe('what only the user can supply', () => {
  test.each([
    [cpus('Math.ceil(meta.size / 1e9)'), '--input meta.size=VALUE'],
    [cpus('bam.size()'), 'bam=4GB'],
    [cpus('2 * threads'), '--input threads=VALUE'],
    [cpus('params.n * task.attempt'), '--param n=VALUE'],
    [
      `params.n = null; params.m = params.n; ${cpus('def n = params.a.b; n + 1')}`,
      '--param a=VALUE',
    ],
    ['process.memory = { "${params.gb} GB" }', '--param gb=VALUE'],
    [cpus("env('N').toInteger()"), '--nextflow-env N=VALUE'],
    [cpus("['/bin/bash', '-c', 'nproc | cat'].execute().text"), "--command-output 'nproc=TEXT'"],
  ])('is no finding in %s, and the error names %s', async (config, flag) => {
    expect((await runOn(config)).error.message).toContain(flag);
    expect(await check(config)).toEqual({ kinds: [], warnings: [expect.stringContaining(flag)] });
  });

  test('is warned of where null will do', async () => {
    const { attempts, warnings } = await runOn(cpus('meta?.big ? 8 : 2'));
    expect([attempts[0].cpus, warnings]).toEqual([2, [expect.stringContaining('reads meta')]]);
  });

  test.each(['tsak.attempt', '2 * attempt', '(params.n ?: 1) * task.previousTrace.cpus'])(
    'does not excuse the mistake in %s',
    async (code) => expect((await check(cpus(code))).kinds).toEqual(['plugin-failed']),
  );
});

describe('the flags', () => {
  const files = {
    'a.config': `params.maxCpus = 1
      process.cpus = params.maxCpus + params.more.cpus
      process.memory = { reads*.size().sum() * (meta.paired ? 2 : 1) }
      process.queue = "\${env('SITE')}-\${'hostname -s'.execute().text}-\${params.id}"`,
    'params.yaml': 'maxCpus: 9\nmore: { cpus: 2 }',
    'list.yaml': '- 1',
  };
  const preview = (flags) =>
    folderWith(files).allot(
      'preview',
      '--json',
      '--nextflow-config',
      'a.config',
      ...flags.split(' '),
    );

  test('supply each with no JSON', async () => {
    const { json } = await preview(
      '--params-file params.yaml --param max-cpus=4 --param id=007 --input reads=[1GB,2GB] --input meta.paired=true --nextflow-env SITE=a=b --command-output hostname=n1',
    );
    expect(json).toMatchObject([{ cpus: 6, memory: 6 * GB, queue: 'a=b-n1-007' }]);
  });

  test('supply a config that replay is given with --vs', async () => {
    const { allot } = folderWith({
      'rival.config': 'process { withName: A { memory = "${params.gb} GB" } }',
      'trace.txt': traceText([{ process: 'A', memory: 8 * GB, peakRss: GB }]),
    });
    const { json } = await allot(
      ...'replay trace.txt --json --vs rival.config --param gb=2'.split(' '),
    );
    expect(json.policies[0].total.memory.reserved).toBe(json.recorded.total.memory.reserved / 4);
  });

  test.each([
    ['--param maxCpus', 'write it as NAME=VALUE'],
    ['--params-file list.yaml', 'list.yaml: this must be a map'],
  ])('%s is bad usage', async (flags, message) => {
    expect(await preview(flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});
