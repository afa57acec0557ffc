// Where a project keeps what it remembers, and the records of its runs.
import { readdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { unreadable } from '../model/errors.ts';
import { HISTORY, isHistoryFolder, RECORDS } from './engine-runs.ts';
import { hasLastRun } from './last-run.ts';
import { REMEMBERED_FILE } from './remember.ts';

export interface Places {
  /** As `--remember` names it. */
  readonly remember: string;
  /** As `--records` names it. */
  readonly records?: string;
}

/** A folder of remembered records. An engine has one for each pipeline and profile. */
export interface RememberedFolder {
  readonly dir: string;
  readonly isOfEngine: boolean;
}

/** `dir` is where a pipeline was run, its `.allot`, or else a folder that is remembered in. */
export function placesIn(dir: string): Places {
  const within = (project: string): Places => ({
    remember: join(project, HISTORY),
    records: join(project, RECORDS),
  });
  if (basename(resolve(dir)) === '.allot') return within(join(dir, '..'));
  return namesIn(dir).includes('.allot') ? within(dir) : { remember: dir };
}

/** The folder itself if it has records, and then those of the pipelines in it. */
export function foldersIn(root: string): RememberedFolder[] {
  const isOfEngine = (dir: string): boolean => hasLastRun(dir) || isHistoryFolder(dir);
  const hasRecords = (dir: string): boolean =>
    namesIn(dir).some((name) => REMEMBERED_FILE.test(name));
  const pipelines = namesIn(root)
    .map((name) => join(root, name))
    .filter((dir) => isOfEngine(dir) && hasRecords(dir));
  return [root]
    .filter(hasRecords)
    .concat(pipelines)
    .map((dir) => ({ dir, isOfEngine: isOfEngine(dir) }));
}

/** The files of an engine's runs in which an attempt ended, oldest first. */
export function runFilesIn(records: string): string[] {
  return namesIn(records)
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => join(records, name))
    .filter((file) => statSync(file).size > 0);
}

function namesIn(dir: string): string[] {
  try {
    return readdirSync(dir).sort();
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code!)) return [];
    throw unreadable(dir, error);
  }
}
