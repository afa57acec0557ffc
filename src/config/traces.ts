import { createReadStream, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describeSkipped, readTrace, type Trace } from '../formats/trace-reader/read.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize } from '../model/units.ts';
import { unreadable } from './files.ts';

/** Reads a trace file, or the trace of a run folder. It warns of rows that it could not read. */
export async function loadTrace(path: string, warn: (message: string) => void): Promise<Trace> {
  const inFolder = join(path, 'trace.tsv');
  const file = existsSync(inFolder) ? inFolder : path;
  try {
    if (statSync(file).size > LIMITS.traceBytes)
      throw invalid(`this is over ${formatSize(LIMITS.traceBytes)}. Split it.`, { file });
    const trace = await readTrace(createReadStream(file, 'utf8'), { file });
    for (const rows of trace.skipped) warn(`${file}: could not read ${describeSkipped(rows)}.`);
    return trace;
  } catch (error) {
    throw error instanceof AllotError ? error : unreadable(file, error);
  }
}

/** The tasks of several traces. One that a resumed run repeats from the cache is given once. */
export async function loadTasks(
  paths: readonly string[],
  warn: (message: string) => void,
): Promise<Trace['tasks']> {
  let all: Trace['tasks'] = [];
  const keyOf = (task: Trace['tasks'][number]): string => {
    const { id, name, submit, peakRss } = task.at(-1)!;
    return `${id} ${submit} ${peakRss} ${name}`;
  };
  for (const path of paths) {
    const { tasks } = await loadTrace(path, warn);
    const seen = new Set(all.map(keyOf));
    all = seen.size > 0 ? all.concat(tasks.filter((task) => !seen.has(keyOf(task)))) : tasks;
  }
  return all;
}
