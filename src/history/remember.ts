// A folder of records that outlives runs. docs/reference/remember.md describes the format.
import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { privateMode } from '../executors/private-files.ts';
import { parsedJson } from '../lib/plain.ts';
import { invalid, messageOf } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { normalize, type Plugin } from '../plugin/define.ts';

const VERSION = 1;
export const REMEMBERED_FILE = /^v(\d+)-\w+(\.open|\.tmp)?\.jsonl$/;
const FORGOTTEN_FILE = /^v1-\w+\.forgotten$/;

export const MOST_OF_A_PROCESS = 500;
export const MOST_RECORDS = 50_000;
const LONGEST_MESSAGE = 1000;
/** A long run merges after so many records, which bounds the folder while it goes on. */
const RECORDS_BETWEEN_MERGES = 20_000;
/** A file that has not grown for so long is taken to be a dead run's. A live one starts it anew. */
const ABANDONED_AFTER = 3_600_000;

const amount = z.number().min(0).optional();
/** The fields that a plugin computes with. The rest pass as they are. */
const storedSchema = z.object({
  id: z.string(),
  process: z.string(),
  status: z.string(),
  complete: z.number(),
  labels: z.array(z.string()),
  reasons: z.array(z.object({})),
  memory: amount,
  peakRss: amount,
  realtime: amount,
  inputSize: amount,
});

/** The records in a folder, oldest first. One that does not exist yet has none. */
export function recall(dir: string, warn: (message: string) => void): TraceRecord[] {
  return latest(unforgottenIn(dir, warn));
}

/**
 * Has `recall` pass over the records that these processes have now, and gives the file that lists them.
 * No record is rewritten, so no run that appends or merges meanwhile can lose one or bring one back.
 */
export function forgetIn(dir: string, processes: readonly string[]): string {
  const records = unforgottenIn(dir, () => {}).filter(({ process }) => processes.includes(process));
  const file = join(dir, newName().replace(/jsonl$/, 'forgotten'));
  try {
    const text = records.map(({ id }) => `${id}\n`).join('');
    writeFileSync(file, text, { flush: true, mode: privateMode(dir) });
  } catch (error) {
    throw invalid(`nothing can be forgotten here: ${messageOf(error)}.`, { file: dir });
  }
  return file;
}

/** Whether a run seems to be adding to the folder. */
export function isBeingWritten(dir: string): boolean {
  return !filesIn(dir).every((name) => isIdle(join(dir, name)));
}

function unforgottenIn(dir: string, warn: (message: string) => void): TraceRecord[] {
  try {
    const lists = filesIn(dir, FORGOTTEN_FILE).map((name) =>
      ifPresent(() => readFileSync(join(dir, name), 'utf8')),
    );
    // A last line with no end may be the start of another id.
    const forgotten = new Set(lists.flatMap((text = '') => text.split(/\r?\n/).slice(0, -1)));
    for (;;) {
      const names = filesIn(dir);
      const ours = names.filter((name) => isOurs(name) && !name.includes('.tmp'));
      const texts = ours.map((name) => ifPresent(() => readFileSync(join(dir, name), 'utf8')));
      // Another run has just merged or closed a file, so its records are under a new name.
      if (texts.includes(undefined)) continue;
      if (!names.every(isOurs))
        warn(`${dir} has records from a later release of allot, which are passed over.`);
      return texts
        .flatMap((text, i) => recordsIn(text!, join(dir, ours[i]!), warn))
        .filter(({ id }) => !forgotten.has(id));
    }
  } catch (error) {
    throw invalid(`cannot be used to remember: ${messageOf(error)}. Name a folder of your own.`, {
      file: dir,
    });
  }
}

/** Appends each record to a file of this host's own, so that runs at once need no lock. */
export function rememberIn(dir: string): Plugin {
  const plugin = normalize({
    name: 'allot:remember',
    setup({ simulated, backfill, warn }) {
      if (simulated || backfill) return {};
      mkdirSync(dir, { recursive: true });
      const file = join(dir, newName('.open'));
      const mode = privateMode(dir);
      let unmerged = 0;
      // A write that fails may leave half a line, which the next record must not continue.
      let isTorn = false;
      const close = (): void => {
        unmerged = 0;
        ifPresent(() => renameSync(file, join(dir, newName())));
        merge(dir, warn);
      };
      return {
        onTrace(record) {
          const message = record.message?.slice(-LONGEST_MESSAGE);
          const line = `${isTorn ? '\n' : ''}${JSON.stringify({ ...record, message })}\n`;
          isTorn = true;
          appendFileSync(file, line, { mode });
          isTorn = false;
          if (++unmerged >= RECORDS_BETWEEN_MERGES) close();
        },
        onClose: close,
      };
    },
  });
  folders.set(plugin, dir);
  return plugin;
}

const folders = new WeakMap<Plugin, string>();

/** The folder that one of these plugins remembers in. */
export function rememberedIn(plugins: readonly Plugin[]): string | undefined {
  return plugins.map((plugin) => folders.get(plugin)).find(Boolean);
}

/**
 * Replaces the files that no run is writing with one. The new file is whole before an old one goes,
 * so a crash or a second merge can only repeat records, and reading drops repeats.
 */
function merge(dir: string, warn: (message: string) => void): void {
  const files = filesIn(dir)
    .filter(isOurs)
    .map((name) => join(dir, name))
    .filter(isIdle);
  const records = latest(
    files.flatMap((file) =>
      recordsIn(ifPresent(() => readFileSync(file, 'utf8')) ?? '', file, warn),
    ),
  );
  const draft = join(dir, newName('.tmp'));
  try {
    if (records.length > 0) {
      const text = records.map((record) => `${JSON.stringify(record)}\n`).join('');
      writeFileSync(draft, text, { flush: true, mode: privateMode(dir) });
      renameSync(draft, join(dir, newName()));
    }
    for (const file of files) rmSync(file, { force: true });
  } finally {
    rmSync(draft, { force: true });
  }
}

function isIdle(file: string): boolean {
  return (
    !/\.(open|tmp)\.jsonl$/.test(file) ||
    Date.now() - (ifPresent(() => statSync(file).mtimeMs) ?? Infinity) > ABANDONED_AFTER
  );
}

/** Each record once, oldest first, within the bounds. One busy process cannot push out the others. */
function latest(records: readonly TraceRecord[]): TraceRecord[] {
  const counts = new Map<string, number>();
  const isRecent = ({ process }: TraceRecord): boolean =>
    counts.set(process, (counts.get(process) ?? 0) + 1).get(process)! <= MOST_OF_A_PROCESS;
  return [...new Map(records.map((record) => [record.id, record])).values()]
    .sort((a, b) => a.complete - b.complete)
    .reverse()
    .filter(isRecent)
    .slice(0, MOST_RECORDS)
    .reverse();
}

function recordsIn(text: string, file: string, warn: (message: string) => void): TraceRecord[] {
  const lines = text.split('\n');
  return lines.flatMap((line, index) => {
    const record = parsedJson(line.trim());
    if (storedSchema.safeParse(record).success) return [record as TraceRecord];
    // A last line with no end is still being written, or was cut by a crash.
    if (line.trim() !== '' && index < lines.length - 1)
      warn(`${file}:${index + 1}: this is not a record, so it is forgotten.`);
    return [];
  });
}

function filesIn(dir: string, kind = REMEMBERED_FILE): string[] {
  const entries = ifPresent(() => readdirSync(dir, { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isFile() && kind.test(entry.name)).map(({ name }) => name);
}

function isOurs(name: string): boolean {
  return name.startsWith(`v${VERSION}-`);
}

function newName(state = ''): string {
  return `v${VERSION}-${crypto.randomUUID().replaceAll('-', '')}${state}.jsonl`;
}

function ifPresent<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
