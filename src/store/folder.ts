// A store in a folder. It takes no lock, so a killed writer holds up nobody. docs/reference/store.md has the format.
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makePrivateFolder, privateMode, withExecute } from '../executors/private-files.ts';
import { invalid, messageOf } from '../model/errors.ts';
import type { StoreBackend, Stored } from '../plugin/store.ts';

const FORMAT = 1;
const HEAD = '.head';
const VALUE = '.json';
/** A listing may miss a head that is being renamed, but not so many times in a row. */
const MOST_MISSES = 100;

export function folderStore(dir: string): StoreBackend {
  let isChecked = false;
  const inFolderOf = async <Result>(
    key: string,
    use: (folder: string) => Promise<Result>,
  ): Promise<Result> => {
    try {
      if (!isChecked) await checkFormat(dir);
      isChecked = true;
      return await use(join(dir, `store-v${FORMAT}`, nameOf(key)));
    } catch (error) {
      throw invalid(`cannot be used as a store: ${messageOf(error)}`, { file: dir });
    }
  };
  return {
    read: (key) => inFolderOf(key, read),
    swap: (key, { version }, text) =>
      inFolderOf(key, (folder) =>
        version ? replace(folder, version, text) : create(folder, text),
      ),
  };
}

async function checkFormat(dir: string): Promise<void> {
  const names = (await ifPresent(readdir(dir))) ?? [];
  if (names.some((name) => Number(/^store-v(\d+)$/.exec(name)?.[1]) > FORMAT))
    throw new Error('a later release of allot has written it. Upgrade allot.');
}

/** The start is for people. The digest tells keys apart, whatever their length and case. */
function nameOf(key: string): string {
  const digest = createHash('sha256').update(key).digest('hex');
  return `${key.replace(/\W+/g, '_').slice(0, 60)}-${digest.slice(0, 20)}`;
}

async function read(folder: string): Promise<Stored> {
  let [missed, misses] = ['', 0];
  while (misses < MOST_MISSES) {
    const names = await ifPresent(readdir(folder));
    if (!names) return { text: '' };
    const version = names.find((name) => name.endsWith(HEAD))?.slice(0, -HEAD.length) ?? '';
    const text = await ifPresent(readFile(join(folder, version + VALUE), 'utf8'));
    if (text !== undefined) return { text: text.replace(/^\uFEFF/, ''), version };
    [missed, misses] = [version, version === missed ? misses + 1 : 0];
  }
  throw new Error(
    `${folder} lacks its ${HEAD} file, or the value that it names. Restore or remove it.`,
  );
}

/** Of two writers, only one can rename its draft to the key's folder. */
async function create(folder: string, text: string): Promise<boolean> {
  makePrivateFolder(dirname(folder));
  const [draft, version] = [`${folder}.${randomUUID()}.tmp`, `1-${randomUUID()}`];
  try {
    await mkdir(draft, { mode: withExecute(privateMode(dirname(folder))) });
    await write(join(draft, version + VALUE), text);
    await write(join(draft, version + HEAD), '');
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (['ENOTEMPTY', 'EEXIST'].includes((error as NodeJS.ErrnoException).code!)) return false;
    throw error;
  }
  await flush(dirname(folder));
  return true;
}

/** Of two writers, only one can rename the head that both have read. No name is ever used twice. */
async function replace(folder: string, last: string, text: string): Promise<boolean> {
  const number = Number.parseInt(last) + 1;
  const version = `${number}-${randomUUID()}`;
  await write(join(folder, version + VALUE), text);
  const renaming = rename(join(folder, last + HEAD), join(folder, version + HEAD));
  if (!(await ifPresent(renaming.then(() => true)))) {
    await rm(join(folder, version + VALUE), { force: true });
    return false;
  }
  await flush(folder);
  // That also clears what killed writers have left.
  for (const name of await readdir(folder))
    if (name.endsWith(VALUE) && Number.parseInt(name) < number)
      await rm(join(folder, name), { force: true });
  return true;
}

function write(file: string, text: string): Promise<void> {
  return writeFile(file, text, { flush: true, mode: privateMode(dirname(file)) });
}

/** Makes a rename survive a power cut. */
async function flush(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

async function ifPresent<Result>(work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
