import { spawnSync } from 'node:child_process';
import { atMost, CLI, figure, medians, printTable, scratchFolder } from '../measure.js';

export default function benchStart() {
  const cwd = scratchFolder();
  // Node reads extra certificates as it starts, which can more than double its time and flatter the ratio.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  const timed = (args) => () => {
    const start = performance.now();
    const { status, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
    if (status !== 0) throw new Error(stderr);
    return { time: performance.now() - start };
  };
  const commands = ['--help', 'preview --plugin tower'];
  const [bare, ...ours] = medians(
    31,
    timed(['-e', '0']),
    ...commands.map((command) => timed([CLI, ...command.split(' ')])),
  );
  const rows = ours.map(({ time }, i) => [
    `allot ${commands[i]}`,
    `${figure(time)} ms`,
    `${figure(bare.time)} ms`,
    ...atMost(time / bare.time, 4),
  ]);
  printTable('Starting', ['Command', 'allot', 'node -e 0', 'Ratio', 'Target'], rows);
}
