// Snakemake writes a benchmark file for each job. This finds them, and makes one history of them.
import { closeSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { benchmark, UNNAMED } from './readers/benchmark.ts';
import type { RecordedAttempt } from './readers/columns.ts';
import type { Trace } from './readers/read.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from '../model/errors.ts';
import { titleOf } from '../model/task.ts';
import { type LoggedJob, loggedJobs } from './snakemake-logs.ts';

const MOST_ENTRIES = 200_000;
const SNIFFED_BYTES = 2048;

/** At any depth, and by their content, since a workflow may give them any name. Hidden folders are left out. */
export function benchmarksIn(dir: string, warn: (message: string) => void): string[] {
  const [files, folders]: [string[], string[]] = [[], [dir]];
  const unlessUnreadable = <Result>(path: string, read: () => Result): Result | undefined => {
    try {
      return read();
    } catch (error) {
      warn(`passed over ${path}, which cannot be read (${(error as NodeJS.ErrnoException).code}).`);
      return undefined;
    }
  };
  for (const folder of folders) {
    const entries = unlessUnreadable(folder, () => readdirSync(folder, { withFileTypes: true }));
    for (const entry of entries ?? [])
      if (!entry.name.startsWith('.'))
        (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    if (files.length + folders.length > MOST_ENTRIES)
      throw invalid(
        `this has over ${MOST_ENTRIES.toLocaleString('en')} files. Name the folder of the benchmark files.`,
        { file: dir },
      );
  }
  return files.filter((file) => unlessUnreadable(file, () => isBenchmark(file))).sort();
}

function isBenchmark(file: string): boolean {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
  const descriptor = openSync(file, 'r');
  try {
    const start = Buffer.alloc(SNIFFED_BYTES);
    return benchmark.recognizes(start.toString('utf8', 0, readSync(descriptor, start)));
  } finally {
    closeSync(descriptor);
  }
}

/** The files have no dates, so their jobs are laid end to end, in the order in which they were written. */
export async function joinBenchmarks(
  traces: readonly Trace[],
  warn: (message: string) => void,
): Promise<Trace> {
  const files = [...new Map(traces.map((trace) => [resolve(trace.file!), trace]))]
    .map(([path, { records }]) => {
      const written = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      return { path, records, written };
    })
    .sort((a, b) => a.written - b.written);
  const unnamed = files.flatMap(({ path, records }) =>
    records.some(({ process }) => process === UNNAMED) ? path : [],
  );
  const logged = await loggedJobs(unnamed, warn);

  const records: RecordedAttempt[] = [];
  for (const { path, records: own } of files)
    for (const record of own) {
      const job = record.process === UNNAMED ? (logged.get(path) ?? namedBy(path)) : record;
      const [id, submit] = [`benchmark ${records.length + 1}`, records.at(-1)?.complete ?? 0];
      const name = titleOf({ name: job.process, tag: job.tag });
      const complete = submit + record.duration;
      records.push({ ...record, ...job, id, taskId: id, name, submit, complete });
    }

  const guessed = unnamed.filter((path) => !logged.has(path));
  const notes = [
    `Read ${counted(files.length, 'benchmark file')}. Snakemake writes none for a job that fails.`,
    guessed.length > 0 &&
      `No log of Snakemake's names the rule of ${counted(guessed.length, 'file')}, so it is taken from the path, as in "${namedBy(guessed[0]!).process}". Check these names, or run Snakemake with --benchmark-extended.`,
  ].filter((note) => note !== false);
  const skipped = traces.flatMap((trace) => trace.skipped);
  const tasks = records.map((record) => [record]);
  return { source: 'snakemake', records, tasks, skipped, notes, timed: false };
}

/** The rule is what follows a folder named `benchmarks`, or else the file's own folder. */
function namedBy(path: string): LoggedJob {
  const parts = path.replace(/([._]benchmark)?\.\w+$/, '').split(sep);
  const folder = parts.slice(0, -1).findLastIndex((part) => /^benchmarks?$/i.test(part));
  const [process, ...rest] = parts.slice(folder < 0 ? -2 : folder + 1).filter(Boolean);
  return { process: process!, tag: rest.join('/') || undefined };
}
