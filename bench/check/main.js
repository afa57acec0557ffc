// `check` against one `preview`, on a made-up config of sarek's size, or on the one in NEXTFLOW_CONFIG.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { atMost, CLI, figure, medians, printTable, scratchFolder } from '../measure.js';

const [LABELS, SIZED, UNSIZED] = [10, 30, 400];

const blocks = (count, blockOf) =>
  Array.from({ length: count }, (_, i) => blockOf(i + 1)).join('\n');
const sizes = (i) => `cpus = { ${i} * task.attempt }; memory = { ${i}.GB * task.attempt }`;

const CONFIG = `params { outdir = 'results'; tools = '' }
process {
  ${sizes(1)}; time = { 4.h * task.attempt }
  errorStrategy = { task.exitStatus in ((130..145) + 104) ? 'retry' : 'finish' }
  maxRetries = 1
  ${blocks(LABELS, (i) => `withLabel: size_${i} { ${sizes(i)} }`)}
  ${blocks(SIZED, (i) => `withName: 'SIZED_${i}' { ${sizes(i)} }`)}
  ${blocks(
    UNSIZED,
    (i) => `withName: '.*:TOOL_${i}' {
    ext.args = { params.tools.contains('tool${i}') ? "--sample \${meta.id}" : '' }
    publishDir = [path: { "\${params.outdir}/\${meta.id}" }, saveAs: { name -> name == 'versions.yml' ? null : name }]
  }`,
  )}
}`;

export default function benchCheck() {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'nextflow.config'), CONFIG);
  const given = process.env.NEXTFLOW_CONFIG;
  const config = given ? resolve(given) : 'nextflow.config';
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  const timed = (command) => () => {
    const start = performance.now();
    const args = [CLI, command, '--nextflow-config', config];
    const { status, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
    // A finding gives 1, and is an answer too.
    if (status !== 0 && status !== 1) throw new Error(stderr);
    return { time: performance.now() - start };
  };
  const [check, preview] = medians(7, timed('check'), timed('preview'));
  const times = [check, preview].map(({ time }) => `${figure(time)} ms`);
  printTable(
    'Checking a Nextflow config',
    ['Config', 'check', 'preview', 'Ratio', 'Target'],
    [
      [
        given ?? `${LABELS + SIZED + UNSIZED} selectors`,
        ...times,
        ...atMost(check.time / preview.time, 5),
      ],
    ],
  );
}
