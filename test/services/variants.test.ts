// The example workflow, over the real bwa, samtools and bcftools.
import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { projectWith } from '../support/runs.ts';

const after = (sample, ...first) => [
  ...[...first, 'sort'].map((name) => `${name} ${sample}`),
  ...[1, 2, 3].map((region) => `call ${sample} chr${region}`),
  `gather ${sample}`,
  'merge',
];

test('each change to the variants example runs again exactly what it must', async () => {
  const project = projectWith({});
  const example = join(ROOT, 'examples/variants');
  cpSync(join(example, 'jobspec.yaml'), project.path('j.yaml'));
  for (const file of ['samples.csv', 'make-data.mjs'])
    cpSync(join(example, file), project.path(file));
  const makeData = (...samples) =>
    execFileSync('node', [project.path('make-data.mjs'), ...samples]);
  const ran = async (wanted = 'completed') => {
    const { json } = await project.run('--resume', '--keep-going', '--json');
    expect(json.status).toBe(wanted);
    return json.tasks
      .filter(({ cached, status }) => !cached && status === 'completed')
      .map(({ name, tag = '' }) => `${name} ${tag}`.trim());
  };
  const expectVariantsOf = (...numbers) => {
    const query = ['query', '-f', '%CHROM:%POS\n', project.path('results/all.vcf')];
    expect(execFileSync('bcftools', query, { encoding: 'utf8' }).trim().split('\n')).toEqual(
      [1, 2, 3].flatMap((region) => numbers.map((number) => `chr${region}:${number}00`)),
    );
  };

  makeData();
  expect(await ran()).toHaveLength(38);
  expectVariantsOf(1, 2, 3, 4, 5, 6);
  expect(await ran()).toEqual([]);

  makeData('S2');
  expect(await ran()).toEqual(after('S2', 'align'));
  rmSync(project.path('results/S3.bam'));
  expect(await ran()).toEqual(after('S3'));
  rmSync(project.path('results/all.vcf'));
  expect(await ran()).toEqual(['merge']);
  makeData('S7');
  appendFileSync(project.path('samples.csv'), 'S7,data/S7.fq\n');
  expect(await ran()).toEqual(after('S7', 'align'));
  expectVariantsOf(1, 2, 3, 4, 5, 6, 7);

  writeFileSync(project.path('data/S1.fq'), '');
  makeData('S5');
  expect(await ran('failed')).toEqual(after('S5', 'align'));
  expectVariantsOf(2, 3, 4, 5, 6, 7);
});
