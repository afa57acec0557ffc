// Real Nextflows: the one on Maven Central, and any that NEXTFLOW names, with colons between launchers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, onTestFailed } from 'vitest';
import { centralNextflow } from '../../scripts/maven.js';
import { folderWith, ROOT } from '../support/cli.ts';

function launchers() {
  const named = (process.env.NEXTFLOW?.match(/[^:]+/g) ?? []).map((path) => resolve(path));
  try {
    return [centralNextflow(), ...named];
  } catch (error) {
    if (!error.unserved) throw error;
    process.stderr.write(
      `\nNOT RUN: the tests on the Nextflow of Maven Central. ${error.message}\n`,
    );
    return named;
  }
}

/** Declares the same tests for each Nextflow. `declare` gets a `pipelineWith` for it. */
export function describeOnNextflow(declare) {
  const all = launchers();
  describe.skipIf(all.length === 0).each(all.length > 0 ? all : ['no Nextflow'])(
    'on %s',
    (launcher) => {
      declare((files, env) => pipelineWith(launcher, files, env));
    },
  );
}

/** A folder with these files, where `nextflow` is this one. NXF_SYNTAX_PARSER is passed on. */
function pipelineWith(launcher, files, given = {}) {
  const folder = folderWith(files);
  const { dir, read } = folder;
  mkdirSync(join(dir, 'path'));
  symlinkSync(launcher, join(dir, 'path/nextflow'));
  const env = {
    ...given,
    PATH: `${dir}/path:${given.PATH ?? process.env.PATH}`,
    LC_ALL: 'C.UTF-8',
    // Tests share it, so that the plugin is compiled once.
    NXF_HOME: given.NXF_HOME ?? join(ROOT, 'build/nextflow-home'),
    NXF_OFFLINE: 'true',
    NXF_DISABLE_CHECK_LATEST: 'true',
    NXF_ANSI_LOG: 'false',
  };
  let last = '';
  onTestFailed(() => void process.stderr.write(`The last run printed:\n${last.slice(-4000)}\n`));
  const withOutput = ({ stdout, stderr, code }) => ({
    stdout,
    code,
    output: (last = stdout + stderr),
  });
  const start = (args, more = {}) => {
    const { child, ended } = folder.start(args, { ...env, ...more });
    return { child, ended: ended.then(withOutput) };
  };

  return {
    dir,
    read,
    env,
    start,
    allot: (...args) => start(args).ended,
    /** Runs main.nf under these flags of `allot nextflow`. */
    run: (flags, ...args) => start(['nextflow', ...flags, '--', 'run', 'main.nf', ...args]).ended,
    /** Runs Nextflow by itself. */
    async nextflow(args, more = {}) {
      const child = spawn('nextflow', args, {
        cwd: dir,
        env: { ...process.env, HOME: dir, ...env, ...more },
      });
      const ends = [text(child.stdout), text(child.stderr), once(child, 'close')];
      const [stdout, stderr, [code]] = await Promise.all(ends);
      return withOutput({ stdout, stderr, code });
    },
    /** The lines of a file; none if it is missing. */
    lines: (name) => (existsSync(join(dir, name)) ? (read(name).match(/.+/g) ?? []) : []),
    /** What allot recorded of the last run, or of one process in it. */
    records(process) {
      const last = readdirSync(join(dir, '.allot/runs')).sort().at(-1);
      const records = (read('.allot/runs', last).match(/.+/g) ?? []).map((line) =>
        JSON.parse(line),
      );
      return records.filter((record) => !process || record.process === process);
    },
  };
}

/**
 * A process that takes no input. Each attempt adds a line to the file NAME.seen: by default, the
 * memory that its script was told of. It then runs `script`.
 */
export function processOf(name, directives, script = '', seen = '${task.memory}') {
  return `process ${name} {
    ${directives.replaceAll('; ', '\n    ')}
    script:
    """
    echo "${seen}" >> '\${projectDir}/${name}.seen'
    ${script}
    """
}
`;
}

/** A script that calls each of these processes once. */
export function scriptOf(...processes) {
  const calls = processes.map((text) => `${/process (\w+)/.exec(text)[1]}()`);
  return `${processes.join('\n')}\nworkflow {\n${calls.join('\n')}\n}\n`;
}

/** Shell text that exits as the kernel's killer does, with under so many GB. */
export const needing = (gigabytes, exit = 137) =>
  `[ \${task.memory.toMega()} -ge ${gigabytes * 1024} ] || exit ${exit}`;

/** Shell text that hangs in the first attempt of a `processOf`. */
export const hangingOnce = (name) =>
  `[ \\$(wc -l < '\${projectDir}/${name}.seen') -gt 1 ] || sleep 600`;

/** The local executor enforces no memory, so it may be told of more than the machine has. */
export const ROOMY = 'executor.cpus = 8\nexecutor.memory = 64.GB\n';

/** Defers DEFERRED twice, and stops the first attempt of HANGS once its script has begun. */
export const WATCHDOG = `import { existsSync } from 'node:fs';
let turns = 0;
export default { name: 'watchdog', setup: () => ({
  beforeAcquire: ({ task }) => (task.name === 'DEFERRED' && ++turns < 3 ? { defer: 500, reason: 'the night' } : undefined),
  onRunning({ attempt, signal, stop }) {
    if (attempt.task.name !== 'HANGS' || attempt.number > 1) return;
    const timer = setInterval(() => existsSync('HANGS.seen') && stop({ cause: 'timeout', message: 'it hangs' }), 200);
    signal.addEventListener('abort', () => clearInterval(timer));
  },
}) }`;
