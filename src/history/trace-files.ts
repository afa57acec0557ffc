// The text of a history, from a file, an archive or stdin.
import { createReadStream, statSync } from 'node:fs';
import { basename } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { checkLines } from './readers/text.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize, MB } from '../model/units.ts';

/** The tasks in what `tw runs dump` writes. */
const DUMPED_TASKS = 'workflow-tasks.json';
export const STDIN = '-';

/** What messages call the file at this path. */
export function nameOf(path: string): string {
  return path === STDIN ? 'stdin' : path;
}

export async function* textOf(path: string): AsyncIterable<string> {
  const decoder = new TextDecoder();
  let size = 0;
  for await (const chunk of await bytesOf(path)) {
    checkSize((size += chunk.length), nameOf(path));
    yield decoder.decode(chunk, { stream: true });
  }
  yield decoder.decode();
}

async function bytesOf(path: string): Promise<AsyncIterable<Uint8Array>> {
  if (path === STDIN) return process.stdin;
  if (/\.(xz|bz2|zst|zip)$/i.test(path))
    throw invalid('of packed files, only .gz and .tar.gz are read. Unpack it.', { file: path });
  if (!/\.t?gz$/i.test(path)) {
    await checkLimits(path);
    return createReadStream(path);
  }
  // An error of either stream reaches whoever reads the last.
  const unpacked = pipeline(createReadStream(path), createGunzip(), () => {});
  return /\.(tar\.gz|tgz)$/i.test(path) ? dumpedTasksIn(unpacked, path) : unpacked;
}

async function* dumpedTasksIn(archive: Readable, file: string): AsyncIterable<Uint8Array> {
  const { createTarDecoder } = await import('modern-tar');
  const bytes = Readable.toWeb(archive) as ReadableStream<Uint8Array>;
  for await (const { header, body } of bytes.pipeThrough(createTarDecoder())) {
    if (basename(header.name) === DUMPED_TASKS) return yield* body;
    await body.cancel();
  }
  throw invalid(`this has no ${DUMPED_TASKS}, so it is not from tw runs dump. Unpack it.`, {
    file,
  });
}

/** Refuses a file that is past a limit, in far less time than reading it takes. */
async function checkLimits(file: string): Promise<void> {
  const stats = statSync(file);
  if (!stats.isFile()) return;
  checkSize(stats.size, file);
  // JSON may have a line for each field, and is limited by its size alone.
  if (/\.json$/i.test(file)) return;
  const chunks: AsyncIterable<Buffer> = createReadStream(file, { highWaterMark: MB });
  let lines = 0;
  for await (const chunk of chunks) {
    for (let at = chunk.indexOf(0x0a); at >= 0; at = chunk.indexOf(0x0a, at + 1)) lines++;
    checkLines(lines, file);
  }
}

function checkSize(bytes: number, file: string): void {
  if (bytes > LIMITS.traceBytes)
    throw invalid(`this is over ${formatSize(LIMITS.traceBytes)}. Split it.`, { file });
}
