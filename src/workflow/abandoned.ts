// What a task left unfinished before it went out of the jobspec. A gather would take it for a result.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { exitIn } from '../executors/workdir.ts';
import { isPresent, locate, pathFrom } from '../load/paths.ts';
import { invalid } from '../model/errors.ts';
import { isGlobRow } from '../model/row.ts';
import { titleOf } from '../model/task.ts';
import type { Claims } from './claims.ts';
import type { Fingerprints } from './fingerprints.ts';
import { shortestPath } from './folder.ts';
import type { TaskHistory } from '../history/journal/state.ts';
import type { OutputPaths } from './output-paths.ts';

interface Parts {
  readonly fingerprints: Fingerprints;
  readonly outputs: OutputPaths;
  readonly claims: Claims;
}

/** By how many milliseconds a file's date may differ from this machine's clock. */
const SLACK = 2000;

/** The outputs that hold the work of a task's last attempt, and that no other task will replace. */
export function leftBy(
  { start, open, attempts }: TaskHistory,
  { fingerprints, outputs, claims }: Parts,
): string[] {
  const end = open ? Infinity : attempts.at(-1)!.complete;
  const isItsWork = (path: string): boolean => {
    const { mtimeMs, ctimeMs } = lstatSync(path);
    const isInTime = ctimeMs >= start.time - SLACK && mtimeMs <= end + SLACK;
    return isInTime && !claims.laterOn(path, start.time);
  };
  return (start.outputs ?? [])
    .map((output) => locate(pathFrom(fingerprints.dir, output)))
    .filter((path) => isPresent(path) && outputs.isFree(path) && isItsWork(path));
}

/** A task such as `gzip` removes the file of its row, so nobody may have meant that row to go. */
export function refuseLostRows(
  abandoned: readonly TaskHistory[],
  runFolder: string,
  parts: Parts,
): void {
  for (const task of abandoned) {
    const { row, workdir } = task.start;
    if (!row || !isGlobRow(row) || isPresent(pathFrom(parts.fingerprints.dir, row.item!))) continue;
    if (task.open && exitIn(join(runFolder, workdir))?.code === 0) continue;
    const left = leftBy(task, parts).map(shortestPath).join(', ');
    const fix = task.open ? 'If it still runs, let it end' : `If ${left} is whole, touch it`;
    if (left)
      throw invalid(
        `${titleOf(task.start)} has not completed, and ${row.item} has gone, so it cannot run again. Nothing was run or moved. ${fix}. Or put ${row.item} back, or move ${left} away to go on without it.`,
      );
  }
}
