// Reads a run folder's journal, which may be in the middle of being written.
import { createReadStream, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { AllotError, invalid, messageOf } from '../../model/errors.ts';
import { parsedJson } from '../../lib/plain.ts';
import { isMap } from '../../model/schema.ts';
import { entrySchema, JOURNAL_VERSION, type JournalEntry } from './entries.ts';

export const JOURNAL = 'journal.jsonl';

const NEWLINE = 0x0a;
/** To compile the schema takes milliseconds, which only a long journal wins back. */
const LINES_BEFORE_COMPILING = 100;
let compiled: typeof entrySchema | undefined;

export function hasJournal(dir: string): boolean {
  return existsSync(join(dir, JOURNAL));
}

/**
 * Gives each entry in order. A last line with no newline was torn by a crash, and is passed over.
 * Resolves to the number of bytes before that.
 */
export async function readJournal(
  dir: string,
  onEntry: (entry: JournalEntry) => void,
): Promise<number> {
  if (!hasJournal(dir))
    throw invalid(`this is not a run folder: it has no ${JOURNAL}.`, { file: dir });
  const file = join(dir, JOURNAL);
  let [line, intact] = [0, 0];
  let rest = Buffer.alloc(0);
  for await (const chunk of chunksOf(file)) {
    rest = Buffer.concat([rest, chunk]);
    const end = rest.lastIndexOf(NEWLINE) + 1;
    for (const text of rest.toString('utf8', 0, end).split('\n').slice(0, -1)) {
      line++;
      if (text.trim() !== '') onEntry(entryOf(text, file, line));
    }
    intact += end;
    rest = rest.subarray(end);
  }
  return intact;
}

async function* chunksOf(file: string): AsyncGenerator<Buffer> {
  try {
    if (!statSync(file).isFile()) throw new Error('it is not a plain file.');
    yield* createReadStream(file, { highWaterMark: 2 ** 20 });
  } catch (error) {
    throw new AllotError('run-folder', `cannot be read: ${messageOf(error)}`, { file });
  }
}

function entryOf(text: string, file: string, line: number): JournalEntry {
  const refuse = (problem: string): AllotError =>
    new AllotError('run-folder', problem, { file, line });
  const value = parsedJson(text);
  if (isMap(value) && value.type === 'run' && Number(value.version) > JOURNAL_VERSION) {
    const versions = `${Number(value.version)}, and this allot reads up to ${JOURNAL_VERSION}`;
    throw refuse(`the journal's format is version ${versions}. Upgrade allot.`);
  }
  const schema =
    line < LINES_BEFORE_COMPILING ? entrySchema : (compiled ??= z.compile(entrySchema));
  if (z.validate(schema, value)) return value as JournalEntry;
  throw refuse(
    'this line is damaged. Nothing was changed. Restore the file, or delete the line: what it recorded may then run again.',
  );
}
