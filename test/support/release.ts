// The last release, as this repository's history has it.
import { execFileSync, spawnSync } from 'node:child_process';
import { describe } from 'vitest';
import { ROOT } from './cli.ts';

const RELEASE = 'a4aaf37';

const git = (...args) => execFileSync('git', args, { cwd: ROOT, maxBuffer: 2 ** 26 });

export const releasedText = (path) => git('show', `${RELEASE}:${path}`).toString();

export function extractReleased(folder, ...paths) {
  execFileSync('tar', ['-x'], { cwd: folder, input: git('archive', RELEASE, ...paths) });
}

/** A shallow clone lacks the release. The tests are then skipped, and a line says so. */
export function describeRelease(what, declare) {
  const isMissing = spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: ROOT }).status !== 0;
  if (isMissing) {
    process.stderr.write(
      `\nNOT RUN: the tests of ${what} of release ${RELEASE}, which this clone lacks. Run: git fetch --unshallow\n`,
    );
  }
  describe.skipIf(isMissing)(`${what} of release ${RELEASE}`, () => {
    declare();
  });
}
