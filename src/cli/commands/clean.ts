import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { counted } from '../../lib/counted.ts';
import { AllotError, messageOf } from '../../model/errors.ts';
import { formatSize } from '../../model/units.ts';
import { shortestPath } from '../../workflow/folder.ts';
import { JournalState } from '../../history/journal/state.ts';
import { bytesOf, deleteKept, findKeptFiles, type KeptFile } from '../../workflow/kept-files.ts';
import { liveDriverOf } from '../../workflow/lock.ts';
import { hideSecretsOfRun } from '../../workflow/mask-file.ts';
import { printLines, printWarning } from '../print.ts';
import { section } from '../text/summary.ts';

export default async function clean(
  dir: string,
  { force = false, dryRun = false }: { force?: boolean; dryRun?: boolean },
): Promise<number> {
  const { run, starts, records } = await JournalState.read(dir);
  hideSecretsOfRun(dir);
  const driver = liveDriverOf(dir);
  if (driver && !dryRun)
    throw new AllotError('run-folder', `this run is being driven by ${driver}. Let it end first.`, {
      file: dir,
    });
  const completed = records.filter(({ status }) => status === 'COMPLETED').map(({ id }) => id);
  const project = resolve(realpathSync(dir), run?.project ?? '.');
  const files = findKeptFiles(project, starts, new Set(completed));
  const doomed = files.filter(({ isReplaced }) => force || isReplaced);
  const spared = files.filter(({ isReplaced }) => !force && !isReplaced);
  printLines([
    `This run has ${amountOf(files)} set aside.`,
    ...section('To delete', doomed.map(lineOf)),
    ...section('To keep, since no completed attempt has replaced them', spared.map(lineOf)),
  ]);
  if (dryRun || files.length === 0) return 0;

  const deleted = doomed.filter(tryToDelete);
  const hint = ` Kept ${amountOf(spared)}, which may be the only copy; --force deletes that too.`;
  printLines(['', `Deleted ${amountOf(deleted)}.${spared.length > 0 ? hint : ''}`]);
  return deleted.length === doomed.length ? 0 : 1;
}

function tryToDelete(file: KeptFile): boolean {
  try {
    deleteKept(file);
    return true;
  } catch (error) {
    printWarning(messageOf(error));
    return false;
  }
}

function lineOf({ path, bytes }: KeptFile): string {
  return `${shortestPath(path)} (${formatSize(bytes)})`;
}

function amountOf(files: readonly KeptFile[]): string {
  if (files.length === 0) return 'nothing';
  return `${counted(files.length, 'file')} (${formatSize(bytesOf(files))})`;
}
