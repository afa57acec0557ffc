import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadJobspec, runWorkflow } from 'allot/node';
import { vi } from 'vitest';
import { folderWith, rowsOf } from './cli.ts';
import { nodes } from './hosts.ts';

export const eventually = (check, interval = 20) =>
  vi.waitFor(check, { timeout: 120_000, interval });

/** A script that waits until the file is there. */
export const until = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;

/** A folder with `j.yaml`, whose run folder is `run`. `flags` and `env` go to each `allot run`. */
export function projectWith(files, flags = ['--cluster', 'cluster.json'], env = {}) {
  const folder = folderWith({ 'cluster.json': nodes(1, 4, '4 GB'), ...files });
  const path = (name) => join(folder.dir, name);
  const lines = (name) =>
    existsSync(path(name)) ? readFileSync(path(name), 'utf8').split('\n').slice(0, -1) : [];
  const begin = (more = [], moreEnv = {}) =>
    folder.start(['run', 'j.yaml', '--dir', 'run', ...flags, ...more], { ...env, ...moreEnv });
  return {
    ...folder,
    path,
    lines,
    begin,
    run: (...more) => begin(more).ended,
    entries: (wanted) =>
      lines('run/journal.jsonl')
        .map((line) => JSON.parse(line))
        .filter(({ type }) => type === wanted),
    trace: () => rowsOf(folder.read('run/trace.tsv')),
    /** Resumes within this process, which is quicker. */
    resume: (options = {}) =>
      runWorkflow(loadJobspec(path('j.yaml')), {
        dir: path('run'),
        resume: true,
        cluster: nodes(1, 4, '4 GB'),
        warn() {},
        ...options,
      }),
  };
}

export async function crash({ child, ended }, signal = 'SIGKILL') {
  child.kill(signal);
  await ended;
  return child.signalCode;
}
