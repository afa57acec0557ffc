// Snakemake writes a benchmark file for each job. This makes one history of them.
import { statSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { benchmark, UNNAMED } from './readers/benchmark.ts';
import type { RecordedAttempt, Trace } from './trace.ts';
import { counted } from '../lib/counted.ts';
import { titleOf } from '../model/task.ts';
import { type LoggedJob, loggedJobs } from './snakemake-logs.ts';
import type { Warn } from './source.ts';

/** The files have no dates, so their jobs are laid end to end, in the order in which they were written. */
export async function joinBenchmarks(traces: readonly Trace[], warn: Warn): Promise<Trace> {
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
  return { source: benchmark, records, tasks, skipped, notes, timed: false };
}

/** The rule is what follows a folder named `benchmarks`, or else the file's own folder. */
function namedBy(path: string): LoggedJob {
  const parts = path.replace(/([._]benchmark)?\.\w+$/, '').split(sep);
  const folder = parts.slice(0, -1).findLastIndex((part) => /^benchmarks?$/i.test(part));
  const [process, ...rest] = parts.slice(folder < 0 ? -2 : folder + 1).filter(Boolean);
  return { process: process!, tag: rest.join('/') || undefined };
}
