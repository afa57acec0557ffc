// Whether a task's outputs exist.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathFrom } from '../load/paths.ts';

const LOOK_AGAIN = 500;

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
