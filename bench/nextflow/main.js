// What allot adds to a Nextflow run of trivial tasks. NEXTFLOW names a launcher; the default is Maven Central's.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { centralNextflow } from '../../scripts/maven.js';
import { atMost, CLI, figure, medians, printTable, scratchFolder } from '../measure.js';

const TASKS = Number(process.env.NEXTFLOW_TASKS ?? 2000);
const ROUNDS = Number(process.env.NEXTFLOW_ROUNDS ?? 3);

const PIPELINE = `process TRIVIAL {
    memory 1.GB
    input:
    val n
    script:
    "true"
}
workflow { TRIVIAL(channel.of(1..(params.tasks as int))) }
`;

export default function benchNextflow() {
  const home = scratchFolder();
  mkdirSync(join(home, 'bin'));
  symlinkSync(resolve(process.env.NEXTFLOW ?? centralNextflow()), join(home, 'bin/nextflow'));
  writeFileSync(join(home, 'main.nf'), PIPELINE);
  const env = {
    ...process.env,
    PATH: `${home}/bin:${process.env.PATH}`,
    NXF_HOME: home,
    NXF_OFFLINE: 'true',
    NXF_DISABLE_CHECK_LATEST: 'true',
  };

  const timed = ([program, ...args], { flags = [], tasks = TASKS } = {}) => {
    const cwd = mkdtempSync(join(home, 'run-'));
    const all = [...args, 'run', '../main.nf', '--tasks', String(tasks), ...flags];
    const start = performance.now();
    execFileSync(program, all, { cwd, env, stdio: 'ignore' });
    const seconds = (performance.now() - start) / 1000;
    rmSync(cwd, { recursive: true });
    return { seconds };
  };
  const allot = [process.execPath, CLI, 'nextflow', '--plugin', 'learn', '--'];
  // The plugin is compiled once, and that is not timed.
  timed(allot, { tasks: 1 });

  const [ours, plain, traced] = medians(
    ROUNDS,
    () => timed(allot),
    () => timed(['nextflow']),
    () => timed(['nextflow'], { flags: ['-with-trace'] }),
  );
  const seconds = (run) => `${figure(run.seconds)} s`;
  printTable(
    `${figure(TASKS)} trivial tasks in Nextflow, which allot measures and sizes with learn`,
    ['Plain Nextflow', 'With allot', 'Without', 'Ratio', 'Target'],
    [
      [
        'With no metrics',
        seconds(ours),
        seconds(plain),
        ...atMost(ours.seconds / plain.seconds, 1.5),
      ],
      [
        'With its metrics',
        seconds(ours),
        seconds(traced),
        ...atMost(ours.seconds / traced.seconds, 1),
      ],
    ],
  );
}
