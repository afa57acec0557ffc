import { posix } from 'node:path';
import picomatch from 'picomatch';
import { globSync } from 'tinyglobby';

/** The files and folders that a normalized glob matches, links to folders included, as paths from `cwd`. */
export function findMatches(glob: string, cwd: string, ignore: string[] = []): string[] {
  const isMatch = picomatch(glob, { posix: true });
  const options = { cwd, ignore, onlyFiles: false, expandDirectories: false };
  // tinyglobby never lists a link to a folder, but it does list what that holds.
  const paths = globSync([glob, `${glob}/*`, `${glob}/.*`], options)
    .map((path) => path.replace(/\/$/, ''))
    .flatMap((path) => [path, posix.dirname(path)]);
  return [...new Set(paths)].filter((path) => isMatch(path));
}
