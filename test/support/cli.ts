import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const ROOT = join(import.meta.dirname, '../..');
export const CLI = join(ROOT, 'dist/lib/bin.js');

/** A temporary folder with these files, in which the built CLI can be run. Objects are saved as JSON. */
export function folderWith(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'allot test é-')));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(
      join(dir, name),
      typeof content === 'string' ? content : JSON.stringify(content),
      { mode: 0o755 },
    );
  }

  const start = (args, env = {}) => {
    const child = spawn(process.execPath, [CLI, ...args], {
      cwd: dir,
      env: { ...process.env, HOME: dir, CUDA_VISIBLE_DEVICES: undefined, ...env },
    });
    const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]).then(
      ([stdout, stderr, [code]]) => ({
        stdout,
        stderr,
        code,
        json: args.includes('--json') && stdout ? JSON.parse(stdout) : undefined,
      }),
    );
    return { child, ended };
  };
  const read = (...path) => readFileSync(join(dir, ...path), 'utf8');
  return { dir, start, read, allot: (...args) => start(args).ended };
}

export function rowsOf(tsv) {
  const [header, ...lines] = tsv
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => line.split('\t'));
  return lines.map((cells) => Object.fromEntries(header.map((name, i) => [name, cells[i]])));
}

/** A command that fills so many MB, and holds them for a while. */
export const holding = (megabytes, time = 700) => [
  process.execPath,
  '-e',
  `globalThis.held = Buffer.alloc(${megabytes} * 2 ** 20, 1); setTimeout(() => {}, ${time})`,
];

/** A zombie has ended too, though its pid is still taken. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
