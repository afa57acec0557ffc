// What a glob matches. tinyglobby never lists a link to a folder, but it does list what that holds.
import { isAbsolute, posix } from 'node:path';
import picomatch from 'picomatch';
import { type GlobOptions, globSync } from 'tinyglobby';

const WITH_FOLDERS = { onlyFiles: false, expandDirectories: false };

/** The files and folders that a normalized glob matches, as paths from `cwd`. */
export function findMatches(glob: string, cwd: string, ignore: string[]): string[] {
  const isMatch = picomatch(glob, { posix: true });
  const paths = globSync([glob, ...withinMatches(glob)], { cwd, ignore, ...WITH_FOLDERS })
    .map((path) => path.replace(/\/$/, ''))
    .flatMap((path) => [path, posix.dirname(path)]);
  return [...new Set(paths)].filter((path) => isMatch(path));
}

/** The items of an `each` glob. A folder ends in `/`. */
export function itemsOf(glob: string, cwd: string): string[] {
  const options: GlobOptions = { cwd, absolute: isAbsolute(glob), ...WITH_FOLDERS };
  const folders = globSync(withinMatches(glob), options).map((path) => `${posix.dirname(path)}/`);
  return [...new Set([...globSync(glob, options), ...folders])].filter((item) => item !== './');
}

function withinMatches(glob: string): string[] {
  return ['*', '.*'].map((name) => posix.join(glob, name));
}
