// How a sweep with a glob for each row grows. Run it alone with `node bench/runs/globs.js [rows]`.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { atMost, CLI, figure, medians, printTable, scratchFolder } from '../measure.js';

const each = 'samples.csv';
const reading = (inputs) => ({
  each,
  inputs,
  outputs: 'out/{{sample}}',
  command: ': > out/$sample',
});
const making = { name: 'make', each, command: ': > made/${sample}_1.fq; : > made/${sample}_2.fq' };

const SWEEPS = {
  'Files that exist': [reading('reads/{{sample}}_*.fq')],
  'Files that exist, with the cell last': [reading('*/*{{sample}}_1.fq')],
  'Files that an earlier step makes': [
    making,
    { ...reading('made/{{sample}}_*.fq'), depends_on: 'make' },
  ],
};

export default function benchGlobs(rows = 500, rounds = 3) {
  const table = Object.entries(SWEEPS).flatMap(([title, tasks]) => {
    const [large, small] = medians(rounds, sweep(tasks, 10 * rows), sweep(tasks, rows));
    return Object.entries({ run: 's', resume: 's', disk: 'MB' }).map(([key, unit]) => [
      `${title}: ${key}`,
      `${figure(large[key])} ${unit}`,
      `${figure(small[key])} ${unit}`,
      ...atMost(large[key] / small[key], 12),
    ]);
  });
  printTable(
    'A glob for each row',
    ['Measure', `${figure(10 * rows)} rows`, `${figure(rows)} rows`, 'Ratio', 'Target'],
    table,
  );
}

function sweep(tasks, rows) {
  const cwd = scratchFolder();
  const samples = Array.from({ length: rows }, (_, index) => `S${index}`);
  mkdirSync(join(cwd, 'reads'));
  for (const sample of samples)
    for (const mate of [1, 2]) writeFileSync(join(cwd, `reads/${sample}_${mate}.fq`), '');
  writeFileSync(join(cwd, each), `sample\n${samples.join('\n')}\n`);
  writeFileSync(join(cwd, 'jobspec.json'), JSON.stringify({ tasks }));

  return () => {
    for (const name of ['run', 'out', 'made', '.allot-outputs'])
      rmSync(join(cwd, name), { recursive: true, force: true });
    for (const name of ['out', 'made']) mkdirSync(join(cwd, name));
    const [run, resume] = [secondsIn(cwd), secondsIn(cwd)];
    const usage = execFileSync('du', ['-skc', 'run', '.allot-outputs'], { cwd, encoding: 'utf8' });
    return { run, resume, disk: Number(/(\d+)\s+total/.exec(usage)[1]) / 1024 };
  };
}

function secondsIn(cwd) {
  const args = [CLI, 'run', 'jobspec.json', '--dir', 'run', '--resume'];
  const start = performance.now();
  const { status, stdout } = spawnSync(process.execPath, args, {
    cwd,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  if (status !== 0) throw new Error(`The run failed: ${stdout}`);
  return (performance.now() - start) / 1000;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  benchGlobs(...process.argv.slice(2).map(Number));
