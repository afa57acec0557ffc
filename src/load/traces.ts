import { createReadStream, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { describeSkipped, readTrace, type Trace } from '../formats/trace-reader/read.ts';
import { checkLines } from '../formats/trace-reader/text.ts';
import { mergeTraces } from '../formats/trace-reader/merge.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize, MB } from '../model/units.ts';
import { unreadable } from './files.ts';

const MANY_LINES = 200_000;

/** Reads a trace file, or the trace of a run folder. It warns of rows that it could not read. */
export async function loadTrace(path: string, warn: (message: string) => void): Promise<Trace> {
  const inFolder = join(path, 'trace.tsv');
  const file = existsSync(inFolder) ? inFolder : path;
  try {
    // So many records are most of the heap, and V8 would let garbage grow to several times that.
    if ((await countLines(file)) > MANY_LINES) setFlagsFromString('--heap-growing-percent=60');
    const trace = await readTrace(createReadStream(file, 'utf8'), { file });
    for (const rows of trace.skipped) warn(`${file}: could not read ${describeSkipped(rows)}.`);
    return trace;
  } catch (error) {
    throw error instanceof Error && 'syscall' in error ? unreadable(file, error) : error;
  }
}

/** Refuses a file that is past a limit, in far less time than reading it takes. A pipe gives 0. */
async function countLines(file: string): Promise<number> {
  const stats = statSync(file);
  if (!stats.isFile()) return 0;
  if (stats.size > LIMITS.traceBytes)
    throw invalid(`this is over ${formatSize(LIMITS.traceBytes)}. Split it.`, { file });
  const chunks: AsyncIterable<Buffer> = createReadStream(file, { highWaterMark: MB });
  let lines = 0;
  for await (const chunk of chunks) {
    for (let at = chunk.indexOf(0x0a); at >= 0; at = chunk.indexOf(0x0a, at + 1)) lines++;
    checkLines(lines, file);
  }
  return lines;
}

/** Several traces as one. A task that a resumed run repeats from its cache is given once. */
export async function loadTraces(
  paths: readonly string[],
  warn: (message: string) => void,
): Promise<Trace> {
  const traces: Trace[] = [];
  for (const path of paths) traces.push(await loadTrace(path, warn));
  return mergeTraces(traces);
}
