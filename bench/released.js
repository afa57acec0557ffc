// The last release, built from this repository's history, as a peer to measure against.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { scratchFolder } from './measure.js';

export const RELEASE = '454f79d';
const ROOT = join(import.meta.dirname, '..');

let folder;

/** A temporary folder that holds the release, built. Its command is `dist/node/src/cli/main.js`. */
export function releasedBuild() {
  if (folder) return folder;
  folder = scratchFolder();
  const archive = join(folder, 'release.tar');
  execFileSync('git', ['archive', '--output', archive, RELEASE], { cwd: ROOT });
  execFileSync('tar', ['-xf', archive], { cwd: folder });
  // It has dependencies of its own, and is built as they are installed.
  execFileSync('npm', ['ci'], { cwd: folder, stdio: ['ignore', 'ignore', 'inherit'] });
  return folder;
}
