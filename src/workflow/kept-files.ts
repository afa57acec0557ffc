// What a run has set aside, which of it has been replaced, and the only code that deletes a user's files.
import { existsSync, lstatSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { orUndefined } from '../lib/or-undefined.ts';
import type { Entry } from '../history/journal/entries.ts';
import { holdersOf, keptPathOf } from './kept.ts';
import { createLocator, foldersAbove, isPresent, KEPT, kindOf, realPathOf } from '../load/paths.ts';

/** A file, a link or an empty folder in `.allot-kept`. */
export interface KeptFile {
  readonly path: string;
  readonly bytes: number;
  /** Whether a later attempt completed, and made a file in its place. If not, it may be the only copy. */
  readonly isReplaced: boolean;
}

/** `starts` are in the journal's order, and `completed` has the ids of attempts. */
export function findKeptFiles(
  dir: string,
  starts: readonly Entry<'start'>[],
  completed: ReadonlySet<string> = new Set(),
): KeptFile[] {
  if (!starts.some(({ keptIn, leftIn }) => keptIn ?? leftIn)) return [];
  const project = realPathOf(dir);
  const locate = createLocator(project);
  const files = new Map<string, KeptFile>();
  // Going back in time: for each output, where the work of the attempt at hand is now,
  const places = new Map<string, string>();
  // and where that of the next one to complete is.
  const results = new Map<string, string>();

  for (const { attempt, outputs = [], keptIn, leftIn } of starts.toReversed()) {
    for (const path of new Set(outputs.map(locate))) {
      if (completed.has(attempt.id)) results.set(path, places.get(path) ?? path);
      for (const kept of [leftIn, keptIn].flatMap(
        (folder) => copyOf(path, project, folder) ?? [],
      )) {
        places.set(path, kept);
        for (const file of filesIn(kept, results.get(path))) files.set(file.path, file);
      }
    }
  }
  return [...files.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** A path that leads through a link which was set aside is no copy, but the file itself. */
function copyOf(path: string, project: string, folder?: string): string | undefined {
  if (folder === undefined) return undefined;
  return holdersOf(path, project)
    .map((holder) => keptPathOf(path, holder, folder))
    .find((copy) => isPresent(copy) && realPathOf(dirname(copy)) === dirname(copy));
}

function filesIn(path: string, replacement?: string): KeptFile[] {
  const stats = lstatSync(path);
  const names = stats.isDirectory() ? namesIn(path) : [];
  if (names.length > 0)
    return names.flatMap((name) =>
      filesIn(join(path, name), replacement && join(replacement, name)),
    );
  const isReplaced = replacement !== undefined && existsSync(replacement);
  return [{ path, bytes: stats.isDirectory() ? 0 : stats.size, isReplaced }];
}

/** A folder that cannot be read is no reason for a run to fail, and `deleteKept` cannot empty it. */
export function namesIn(folder: string): string[] {
  return orUndefined(() => readdirSync(folder)) ?? [];
}

/** Deletes it, and the folders that this leaves empty, up to `.allot-kept` itself. */
export function deleteKept({ path }: KeptFile): void {
  if (kindOf(path) === 'folder') rmdirSync(path);
  else rmSync(path);
  for (const folder of foldersAbove(path)) {
    try {
      rmdirSync(folder);
    } catch {
      return;
    }
    if (basename(folder) === KEPT) return;
  }
}

export function bytesOf(files: readonly KeptFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}
