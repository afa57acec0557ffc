// Finds the histories that a folder holds at any depth.
import { closeSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { invalid } from '../model/errors.ts';
import { recordsBeside } from './engine-runs.ts';
import { hasJournal } from './journal/read.ts';
import type { FileSource, FolderSource, Warn } from './source.ts';
import { FILE_SOURCES, FOLDER_SOURCES } from './sources.ts';

const MOST_ENTRIES = 200_000;
const SNIFFED_BYTES = 2048;

/** A file, or a folder with the kind of store that it is. */
export interface Found {
  readonly path: string;
  readonly store?: FolderSource;
}

/** The kind of store that a folder with these names in it is. */
export function storeWith(names: readonly string[]): FolderSource | undefined {
  return FOLDER_SOURCES.find(({ marks }) => names.some((name) => marks.test(name)));
}

/** Of what is hidden, only `.allot` is searched. */
export function search(dir: string, warn: Warn): Found[] {
  const unlessUnreadable = <Result>(path: string, read: () => Result): Result | undefined => {
    try {
      return read();
    } catch (error) {
      warn(`passed over ${path}, which cannot be read (${(error as NodeJS.ErrnoException).code}).`);
      return undefined;
    }
  };
  const [files, folders]: [string[], string[]] = [[], [dir]];
  const found = { own: [] as Found[], other: [] as Found[] };
  for (const folder of folders) {
    const entries = unlessUnreadable(folder, () => readdirSync(folder, { withFileTypes: true }));
    const store = storeWith(entries?.map(({ name }) => name) ?? []);
    if (store) found.own.push({ path: folder, store });
    for (const entry of store?.ownsFolder ? [] : (entries ?? [])) {
      if (/^\.(?!allot$)/.test(entry.name) || store?.marks.test(entry.name)) continue;
      const path = join(folder, entry.name);
      if (!entry.isDirectory() && !(entry.isSymbolicLink() && hasJournal(path))) files.push(path);
      else if (!recordsBeside(path)) folders.push(path);
    }
    if (files.length + folders.length > MOST_ENTRIES)
      throw invalid(
        `this has over ${MOST_ENTRIES.toLocaleString('en')} files. Name the folder of the benchmark files, or of the runs.`,
        { file: dir },
      );
  }
  for (const path of files.sort()) {
    const { searched } = unlessUnreadable(path, () => sourceOf(path)) ?? {};
    if (searched) found[searched].push({ path });
  }
  // A workflow's benchmark files tell of the same jobs as the records that allot kept of it.
  return found.other.length > 0 ? found.other : found.own;
}

function sourceOf(file: string): FileSource | undefined {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined;
  const descriptor = openSync(file, 'r');
  try {
    const bytes = Buffer.alloc(SNIFFED_BYTES);
    const start = new TextDecoder().decode(bytes.subarray(0, readSync(descriptor, bytes)));
    return FILE_SOURCES.find((source) => source.searched && source.recognizes(start));
  } finally {
    closeSync(descriptor);
  }
}
