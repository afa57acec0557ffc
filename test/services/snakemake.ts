// The newest Snakemake, with integrations/python installed beside it by pip.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { CLI, folderWith, ROOT } from '../support/cli.ts';
import { composed, FLAGS, hostile } from './snakemake-idioms.ts';

let path;
/** A PATH on which the virtual environment comes first. The first call may have to make that. */
export const pythonPath = () =>
  (path ??= execFileSync(join(ROOT, 'scripts/python-env.sh'), ['printenv', 'PATH'], {
    encoding: 'utf8',
  }).trim());

/** A folder with a `Snakefile`. `run` is Snakemake under allot, and `plain` is Snakemake alone. */
export function workflowWith(files, more = {}) {
  const folder = folderWith({ 'bin/allot': `#!/bin/sh\nexec node '${CLI}' "$@"`, ...files });
  const { dir, read } = folder;
  const env = { ...process.env, ...more, PATH: `${dir}/bin:${pythonPath()}`, PYTHONPATH: '' };
  const start = (...args) => {
    // It has a process group of its own, as under a shell.
    const child = spawn('snakemake', args, { cwd: dir, env, detached: true });
    const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { child, ended: ended.then(([out, error, [code]]) => ({ code, log: out + error })) };
  };
  const begin = (...args) => start('--executor', 'allot', '--jobs', '8', ...args);
  const lines = (name) => (existsSync(join(dir, name)) ? read(name).split('\n').slice(0, -1) : []);
  const runs = () => readdirSync(join(dir, '.allot/runs')).filter((one) => one.endsWith('.jsonl'));
  const recordFile = () => `.allot/runs/${runs().sort().at(-1)}`;
  return {
    ...folder,
    begin,
    lines,
    recordFile,
    has: (name) => existsSync(join(dir, name)),
    run: (...args) => begin(...args).ended,
    plain: (...args) => start('--cores', '2', ...args).ended,
    /** Of the last run: all, or those of one rule. */
    records: (rule) =>
      lines(recordFile())
        .map((line) => JSON.parse(line))
        .filter(({ process }) => !rule || process === rule),
  };
}

/** Gives the log of a run, which must have ended with this status. */
export async function logOf(run, status = 0) {
  const { code, log } = await run;
  expect(code, log).toBe(status);
  return log;
}

/** Runs a workflow of these idioms plainly and under a hostile policy, which must give the same outputs. */
export async function againstPlain(seed, idioms, config, env?) {
  const files = {
    ...composed(seed, idioms),
    'hostile.mjs': hostile(seed),
    'allot.config.json': { ...config, plugins: ['./hostile.mjs'] },
  };
  const [plain, under] = [workflowWith(files), workflowWith(files, env)];
  const [, log] = await Promise.all([logOf(plain.plain(...FLAGS)), logOf(under.run(...FLAGS))]);
  const outputsOf = ({ dir, read }) =>
    readdirSync(join(dir, 'out'), { recursive: true })
      .map((name) => join('out', name))
      .filter((path) => statSync(join(dir, path)).isFile())
      .sort()
      .map((path) => [path, read(path)]);
  expect(outputsOf(plain)).not.toEqual([]);
  expect(outputsOf(under), log).toEqual(outputsOf(plain));
  return { log, records: under.records() };
}

/** Rules that each make the file of their name, after one that wants them all. */
export function snakefileOf(rules) {
  const each = Object.entries(rules).map(([name, [directives, shell]]) =>
    [
      `rule ${name}:`,
      `output: "${name}.out"`,
      ...directives.split('; ').filter(Boolean),
      `shell: ${JSON.stringify(`${shell}; touch {output}`)}`,
    ].join('\n    '),
  );
  const outputs = Object.keys(rules).map((name) => `"${name}.out"`);
  return `rule all:\n    input: ${outputs.join(', ')}\n${each.join('\n')}\n`;
}

export const filling = (megabytes, seconds) =>
  `python -c 'import time; held = b"x" * (${megabytes} << 20); time.sleep(${seconds})'`;

/** The first exits as if it were killed. The second is, while it has half of an output. */
export const GROWING = {
  told: [
    'threads: 2; resources: mem_mb=1024',
    'echo {threads} {resources.mem_mb} $(printenv SLURM_MEM_PER_NODE) >> told.seen; [ {resources.mem_mb} -ge 4000 ] || exit 137',
  ],
  killed: [
    'resources: mem_mb=400',
    `echo {resources.mem_mb} $(ls killed.out) >> killed.seen; echo half > {output}; ` +
      `if [ {resources.mem_mb} = 400 ]; then ${filling(500, 200)}; else ${filling(500, 0)}; fi`,
  ],
};
