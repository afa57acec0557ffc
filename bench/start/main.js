import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atMost, CLI, figure, medians, printTable, scratchFolder } from '../measure.js';

const ROOT = join(import.meta.dirname, '../..');
const PLUGIN = `
import { definePlugin } from 'allot';
import { z } from 'zod';
export default definePlugin({
  name: 'mine',
  options: z.object({ cpus: z.int().default(2) }),
  setup: ({ cpus }) => ({ beforeSubmit: () => ({ resources: { cpus } }) }),
});`;

export default function benchStart() {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/allot'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(cwd, 'node_modules/zod'));
  for (const file of ['mine.mjs', 'mine.ts']) writeFileSync(join(cwd, file), PLUGIN);
  // Node reads extra certificates as it starts, which can more than double its time and flatter the ratio.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  const timed = (args) => () => {
    const start = performance.now();
    const { status, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
    if (status !== 0) throw new Error(stderr);
    return { time: performance.now() - start };
  };
  const commands = [
    '--help',
    ...['tower', './mine.mjs', './mine.ts'].map((name) => `preview --plugin ${name}`),
  ];
  const [bare, ...ours] = medians(
    31,
    timed(['-e', '0']),
    ...commands.map((command) => timed([CLI, ...command.split(' ')])),
  );
  const rows = ours.map(({ time }, i) => [
    `allot ${commands[i]}`,
    `${figure(time)} ms`,
    `${figure(bare.time)} ms`,
    ...atMost(time / bare.time, 7),
  ]);
  printTable('Starting', ['Command', 'allot', 'node -e 0', 'Ratio', 'Target'], rows);
}
