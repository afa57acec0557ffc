// The commands that the manual and `--help` show, as their reader would type them.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { createProgram } from '../../src/cli/usage/program.ts';
import { CLI, folderWith, ROOT } from './cli.ts';

/** A folder with these files, as it would be after installing allot and zod. */
export function installedIn(files = {}) {
  const folder = folderWith({
    'package.json': { type: 'module' },
    'bin/allot': `#!/bin/sh\nexec node '${CLI}' "$@"`,
    'bin/npx': '#!/bin/sh\nexec "$@"',
    ...files,
  });
  const { dir } = folder;
  mkdirSync(join(dir, 'node_modules'));
  symlinkSync(ROOT, join(dir, 'node_modules/allot'));
  symlinkSync(join(ROOT, 'examples'), join(dir, 'examples'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(dir, 'node_modules/zod'));
  const env = { ...process.env, PATH: `${dir}/bin:${process.env.PATH}` };
  const shell = (command) => spawnSync('sh', ['-ec', command], { cwd: dir, env, encoding: 'utf8' });
  return { ...folder, shell };
}

/** What each command prints, or writes to a file, when it has done its job. */
const RESULTS = {
  run: /^Run completed: \d+ tasks?, \d+ completed|^Dry run: /m,
  status: /completed/,
  logs: /completed/,
  cancel: /ended/,
  clean: /^This run has .* set aside\.$/m,
  match: /node/,
  export: /took [1-9]\d* records?\./,
  preview: /^attempt 1: /m,
  history: /^Nothing is remembered|^  next  /m,
  check: /findings?\. Probed: /,
  replay: /^recorded +[1-9]|^<!doctype html>/im,
  advise: /withName|#SBATCH|set-resources|plugins:/,
  tools: /"peak": [1-9]/,
  report: /^<!doctype html>.*<\/html>/ims,
  serve: /"result"/,
  help: /^Usage: allot/,
  '--help': /^Usage: allot/,
  '--test': /^(#|ℹ) pass [1-9]/m,
};

/** Runs `allot COMMAND` or `node --test`, which must do its job with no warning. */
export function expectResult({ dir, shell }, command) {
  const before = timesIn(dir);
  const { status, stdout, stderr } = shell(command);
  const written = [...timesIn(dir)]
    .filter(([file, time]) => before.get(file) !== time)
    .map(([file]) => readFileSync(file, 'utf8'));
  const [, name] = /\b(?:allot|node) (\S+)/.exec(command);

  expect(Object.keys(RESULTS), `${command}: show its output in a console block`).toContain(name);
  expect(stderr, command).not.toMatch(/^(warning|error):/m);
  expect([stdout, stderr, ...written].join('\n'), command).toMatch(RESULTS[name]);
  expect(status, command).toBe(name === 'check' && !stdout.startsWith('No findings') ? 1 : 0);
}

function timesIn(dir) {
  const files = readdirSync(dir, { withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(files.map(({ name }) => [join(dir, name), statSync(join(dir, name)).mtimeMs]));
}

/** Runs nothing, and throws unless allot has this command, with these flags and arguments. */
export function parseCommand(line) {
  const words = line.match(/(?:'[^']*'|"[^"]*"|\S)+/g);
  const end = words.findIndex((word) => /^(\d?[<>]|[|#&;])/.test(word));
  const args = words.slice(1, end < 0 ? undefined : end).map((word) => word.replace(/['"]/g, ''));
  const program = createProgram();
  const silent = { writeOut() {}, writeErr() {} };
  for (const command of [program, ...program.commands]) command.configureOutput(silent);
  for (const command of program.commands.flatMap((one) => [one, ...one.commands]))
    command.action(() => {});
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    if (error.exitCode !== 0) throw new Error(`${line}: ${error.message}`, { cause: error });
  }
}
