// All that allot ever does to the files at a task's outputs. No function here follows a link to change anything.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalid, messageOf } from '../model/errors.ts';
import { timestamp } from './folder.ts';
import { KEPT } from './inputs.ts';
import { locate, pathFrom } from './output-paths.ts';

const LOOK_AGAIN = 500;

/** Renames whatever is at a path into a new folder beside it, and says where it now is. */
export function setAside(path: string): string | undefined {
  try {
    if (!lstatSync(path, { throwIfNoEntry: false })) return undefined;
    const folder = join(dirname(path), KEPT);
    mkdirSync(folder, { recursive: true });
    const kept = join(mkdtempSync(join(folder, `${timestamp()}-`)), basename(path));
    renameSync(path, kept);
    return kept;
  } catch (error) {
    throw invalid(
      `its output ${path} is there already, and cannot be moved aside: ${messageOf(error)}`,
    );
  }
}

/**
 * Deletes what a failed attempt left at a path that was empty when it began. Anything older, such as a
 * file that the attempt moved there, saves the whole output: the next attempt then sets it aside.
 */
export function discard(path: string, began: number): void {
  try {
    // The attempt may have put a link in the place of a folder above.
    if (locate(path) === path && isNew(path, began, lstatSync(dirname(path)).dev))
      rmSync(path, { recursive: true });
  } catch {
    // There is nothing there, or it cannot be judged, and so stays.
  }
}

/** A file system that keeps no dates of birth gives 0, so nothing on it is known to be new. */
function isNew(path: string, since: number, device: number): boolean {
  const stats = lstatSync(path);
  if (stats.dev !== device || Math.min(stats.birthtimeMs, stats.mtimeMs) < since) return false;
  return (
    !stats.isDirectory() ||
    readdirSync(path).every((name) => isNew(join(path, name), since, device))
  );
}

/** The outputs that do not exist. A link to nothing does not. */
export function missingOf(outputs: readonly string[], dir: string): string[] {
  return outputs.filter((output) => !existsSync(pathFrom(dir, output)));
}

/** As `missingOf`, but gives files that another machine wrote `patience` milliseconds to show up. */
export async function awaitOutputs(
  outputs: readonly string[],
  dir: string,
  patience: number,
): Promise<string[]> {
  let missing = missingOf(outputs, dir);
  for (let waited = 0; missing.length > 0 && waited < patience; waited += LOOK_AGAIN) {
    // On NFS, listing a folder drops what is cached of the files that it lacked.
    for (const output of missing) {
      let folder = dirname(pathFrom(dir, output));
      while (!existsSync(folder)) folder = dirname(folder);
      await readdir(folder).catch(() => {});
    }
    if (waited > 0) await sleep(LOOK_AGAIN);
    missing = missingOf(missing, dir);
  }
  return missing;
}
