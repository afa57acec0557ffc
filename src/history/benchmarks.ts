// Snakemake writes a benchmark file for each job. This makes one history of them.
import { statSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { benchmark, UNNAMED } from './readers/benchmark.ts';
import type { RecordedAttempt, Trace } from './trace.ts';
import { counted } from '../lib/counted.ts';
import { titleOf } from '../model/task.ts';
import { type LoggedJob, loggedJobs } from './snakemake-logs.ts';
import type { Warn } from './source.ts';

/**
 * The files have no dates, so their jobs are laid end to end, in the order in which they were written.
 * A job that is among `recorded` is left out.
 */
export async function joinBenchmarks(
  traces: readonly Trace[],
  recorded: readonly RecordedAttempt[],
  warn: Warn,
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

  const isRecorded = recognizerOf(recorded);
  const repeated = new Set<string>();
  const records: RecordedAttempt[] = [];
  for (const { path, records: own, written } of files)
    for (const record of own) {
      const job = record.process === UNNAMED ? (logged.get(path) ?? namedBy(path)) : record;
      const isGuessed = record.process === UNNAMED && !logged.has(path);
      if (isRecorded(job, isGuessed ? { path, written } : undefined)) {
        repeated.add(path);
        continue;
      }
      const [id, submit] = [`benchmark ${records.length + 1}`, records.at(-1)?.complete ?? 0];
      const name = titleOf({ name: job.process, tag: job.tag });
      const complete = submit + record.duration;
      records.push({ ...record, ...job, id, taskId: id, name, submit, complete });
    }

  const guessed = unnamed.filter((path) => !logged.has(path) && !repeated.has(path));
  const notes = [
    `Read ${counted(files.length, 'benchmark file')}. Snakemake writes none for a job that fails.`,
    repeated.size > 0 &&
      `Left out ${counted(repeated.size, 'benchmark file')} of jobs that allot's own records have.`,
    guessed.length > 0 &&
      `No log of Snakemake's names the rule of ${counted(guessed.length, 'file')}, so it is taken from the path, as in "${namedBy(guessed[0]!).process}". Check these names, or run Snakemake with --benchmark-extended.`,
  ].filter((note) => note !== false);
  const skipped = traces.flatMap((trace) => trace.skipped);
  const tasks = records.map((record) => [record]);
  return { source: benchmark, records, tasks, skipped, notes, timed: records.length === 0 };
}

/**
 * Makes the test of whether allot recorded a job as completed, by its rule and wildcards. Those of a
 * file that was named by its path are a guess, so they are looked for in the path.
 */
function recognizerOf(
  recorded: readonly RecordedAttempt[],
): (job: LoggedJob, file?: { path: string; written: number }) => boolean {
  const jobs = recorded
    .filter(({ status }) => status === 'COMPLETED')
    .map((record) => ({
      record,
      rules: record.process.split('+'),
      wildcards: wildcardsIn(record.tag),
    }));
  const keyOf = (rule: string, wildcards: readonly string[]): string =>
    [rule, ...wildcards].join('\n');
  const alone = new Set(jobs.map(({ record, wildcards }) => keyOf(record.process, wildcards)));
  const groups = jobs.filter(({ rules }) => rules.length > 1);
  return ({ process, tag }, file) => {
    if (!file) {
      const own = wildcardsIn(tag);
      return (
        alone.has(keyOf(process, own)) ||
        groups.some(
          ({ rules, wildcards }) =>
            rules.includes(process) && own.every((one) => wildcards.includes(one)),
        )
      );
    }
    const path = spaced(file.path);
    return jobs.some(
      ({ record: { start = Infinity, complete }, rules, wildcards }) =>
        (rules.includes(process) || (start <= file.written && file.written <= complete)) &&
        wildcards.every((one) => path.includes(spaced(one.replace(/^\w+=/, '')))),
    );
  };
}

function wildcardsIn(tag?: string): string[] {
  return tag?.split(/, (?=\w+=)/).sort() ?? [];
}

/** With a space around each word, so that `S1` is not found in `S10`. */
function spaced(text: string): string {
  return ` ${text} `.replace(/[^\p{L}\p{N}]+/gu, ' ');
}

/** The rule is what follows a folder named `benchmarks`, or else the file's own folder. */
function namedBy(path: string): LoggedJob {
  const parts = path.replace(/([._]benchmark)?\.\w+$/, '').split(sep);
  const folder = parts.slice(0, -1).findLastIndex((part) => /^benchmarks?$/i.test(part));
  const [process, ...rest] = parts.slice(folder < 0 ? -2 : folder + 1).filter(Boolean);
  return { process: process!, tag: rest.join('/') || undefined };
}
