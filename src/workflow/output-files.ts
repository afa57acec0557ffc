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

/** When an attempt ran, in milliseconds since 1970. */
export interface Period {
  readonly from: number;
  readonly to: number;
}

/**
 * Deletes what a failed attempt left at a path that was empty when it began, and says whether it did.
 * Anything older or newer than the attempt, such as a file that it moved there, saves the whole output:
 * the next attempt then sets it aside.
 */
export function discard(path: string, attempt: Period): boolean {
  try {
    // The attempt may have put a link in the place of a folder above.
    if (locate(path) !== path || !wasMadeIn(attempt, path, lstatSync(dirname(path)).dev))
      return false;
    rmSync(path, { recursive: true });
    return true;
  } catch {
    // There is nothing there, or it cannot be judged, and so stays.
    return false;
  }
}

/** A file system that keeps no dates of birth gives 0, so nothing on it is known to be new. */
function wasMadeIn(period: Period, path: string, device: number): boolean {
  const stats = lstatSync(path);
  const { dev, birthtimeMs, mtimeMs, ctimeMs } = stats;
  if (dev !== device || Math.min(birthtimeMs, mtimeMs) <= period.from) return false;
  if (Math.floor(ctimeMs) > period.to) return false;
  return (
    !stats.isDirectory() ||
    readdirSync(path).every((name) => wasMadeIn(period, join(path, name), device))
  );
}

/** The outputs that do not exist. A link to nothing does not. */
export function missingOf(outputs: readonly string[], dir: string): string[] {
  return outputs.filter((output) => !existsSync(pathFrom(dir, output)));
}

/** As `missingOf`, but gives files that another machine wrote `latency` milliseconds to show up. */
export async function awaitOutputs(
  outputs: readonly string[],
  dir: string,
  latency: number,
): Promise<string[]> {
  let missing = missingOf(outputs, dir);
  for (let waited = 0; missing.length > 0 && waited < latency; waited += LOOK_AGAIN) {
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
