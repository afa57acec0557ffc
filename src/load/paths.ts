// Where a path really leads, and the folders that allot keeps among a user's files.
import { chmodSync, lstatSync, mkdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { orUndefined } from '../lib/or-undefined.ts';

/** Holds what stood in the way of outputs. */
export const KEPT = '.allot-kept';
/** Holds which runs have written which outputs. */
export const CLAIMS = '.allot-outputs';

/** As on Linux, so many links in a row are taken for a loop. */
const MOST_LINKS = 40;

/** `resolve` would drop `link/..`, where the system goes through the link. */
export function pathFrom(dir: string, path: string): string {
  return isAbsolute(path) ? path : `${dir}/${path}`;
}

/** A path with all its links resolved, though it or their targets may not exist yet. */
export function realPathOf(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = realPathOf(dirname(path), links);
    const near = join(parent, basename(path));
    const isLink = links < MOST_LINKS && kindOf(near) === 'link';
    return isLink ? realPathOf(pathFrom(parent, readlinkSync(near)), links + 1) : near;
  }
}

/** The entry that a path names: links are resolved in its folders, and not in its last part. */
export function locate(
  path: string,
  realFolderOf: (folder: string) => string = realPathOf,
): string {
  return join(realFolderOf(dirname(path)), basename(path));
}

/** Locates many paths from `dir`, while nothing changes, with one look at each folder. */
export function createLocator(dir: string): (path: string) => string {
  const folders = new Map<string, string>();
  const realFolderOf = (folder: string): string =>
    folders.get(folder) ?? folders.set(folder, realPathOf(folder)).get(folder)!;
  return (path) => locate(pathFrom(dir, path), realFolderOf);
}

export function kindOf(path: string): 'none' | 'link' | 'folder' | 'file' | 'special' {
  const stats = orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));
  if (!stats) return 'none';
  if (stats.isSymbolicLink()) return 'link';
  return stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : 'special';
}

/** True of a link to nothing too. */
export function isPresent(path: string): boolean {
  return kindOf(path) !== 'none';
}

/** Whether one absolute path is the other, or a folder above it. */
export function holds(outer: string, inner: string): boolean {
  return inner.startsWith(outer) && (outer === '/' || (inner[outer.length] ?? '/') === '/');
}

/** Of an absolute path: the nearest first, and without the root. */
export function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1))
    folders.push(path.slice(0, end));
  return folders;
}

/** Makes a folder that is open to whoever may use the folder above it, if it is not there. */
export function makeSharedFolder(path: string): void {
  if (mkdirSync(path, { recursive: true })) chmodSync(path, statSync(dirname(path)).mode & 0o7777);
}
