// From the paths that a user gives to one history.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { orUndefined } from '../lib/or-undefined.ts';
import { AllotError, invalid, messageOf, unreadable } from '../model/errors.ts';
import { joinBenchmarks } from './benchmarks.ts';
import { areOfSnakemake, recordsBeside } from './engine-runs.ts';
import { JOURNAL } from './journal/read.ts';
import { benchmark } from './readers/benchmark.ts';
import { mergeTraces } from './readers/merge.ts';
import { nextflowReport } from './readers/nextflow-report.ts';
import type { Trace } from './trace.ts';
import { describeSkipped, readStore, readTrace } from './readers/read.ts';
import { table } from './readers/table.ts';
import { type Found, search, storeWith } from './search.ts';
import type { Warn } from './source.ts';
import { FILE_SOURCES } from './sources.ts';
import { nameOf, STDIN, textOf } from './trace-files.ts';

const MOST_NAMED = 20;
const NO_HISTORY =
  "this is a folder with no history in it: nothing of allot's, and no Nextflow trace or Snakemake benchmark. Name a file.";

/**
 * Reads files, folders and `-` as one history, and warns of what it could not read. It throws if a
 * path has no record, unless that is a run and `mayBeEmpty` is set.
 */
export async function loadTraces(
  paths: readonly string[],
  warn: Warn,
  { mayBeEmpty = false } = {},
): Promise<Trace> {
  const [traces, benchmarks]: [Trace[], Trace[]] = [[], []];
  for (const given of new Set(paths)) {
    const path = basename(given) === JOURNAL && existsSync(given) ? dirname(given) : given;
    const isFolder = path !== STDIN && existsSync(path) && statSync(path).isDirectory();
    const loaded = isFolder ? await loadFolder(path, warn) : [await loadFile(path, warn)];
    if (!mayBeEmpty && loaded.every(({ records }) => records.length === 0))
      throw invalid('no attempt has ended here, so there is no history to read.', { file: path });
    for (const trace of loaded) (trace.source === benchmark ? benchmarks : traces).push(trace);
  }
  if (benchmarks.length > 0) {
    const recorded = traces.flatMap(({ records }) => records);
    traces.push(await joinBenchmarks(benchmarks, recorded, warn));
  }
  const all = mergeTraces(traces);
  if (!all.records.some(({ memory }) => memory))
    for (const { file, source } of traces)
      if (source === table && paths.includes(file!)) pointToReport(file!, warn);
  if (all.source.adviceFormat || !areOfSnakemake(all.records)) return all;
  return { ...all, source: { ...all.source, adviceFormat: 'snakemake' } };
}

async function loadFile(path: string, warn: Warn): Promise<Trace> {
  const file = nameOf(path);
  try {
    const trace = await readTrace(textOf(path), { file, warn: (text) => warn(`${file}: ${text}`) });
    for (const rows of trace.skipped) warn(`${file}: could not read ${describeSkipped(rows)}.`);
    return trace;
  } catch (error) {
    if (error instanceof AllotError) throw error;
    if (error instanceof Error && 'syscall' in error) throw unreadable(file, error);
    if (/\.t?gz$/i.test(path)) throw invalid(`cannot be unpacked: ${messageOf(error)}.`, { file });
    throw error;
  }
}

/** A folder is one run, or else gives the files whose names a source knows, or else is searched. */
async function loadFolder(dir: string, warn: Warn): Promise<Trace[]> {
  const names = namesIn(dir);
  const store = storeWith(names);
  if (store?.ownsFolder) return [await readStore(store, dir, warn)];
  if (names.includes('pipeline_info')) return loadFolder(join(dir, 'pipeline_info'), warn);
  const beside = recordsBeside(dir);
  if (beside) return [await loadFile(beside, warn)];

  const [used, refusals, warnings]: [Trace[], AllotError[], string[]] = [[], [], []];
  // A file is passed over if a fuller source has all its attempts, as a run's report has of its trace.
  const useAll = async (found: readonly Found[]): Promise<void> => {
    const known = new Set(used.flatMap(({ records }) => records.flatMap((r) => [r.id, r.name])));
    for (const { path, store: its } of found) {
      const held: string[] = [];
      const hold: Warn = (message) => held.push(message);
      try {
        const trace = await (its ? readStore(its, path, hold) : loadFile(path, hold));
        const keys = trace.records.map(({ id, name }) => (id.startsWith('line ') ? name : id));
        if (known.size > 0 && keys.every((key) => known.has(key))) continue;
        used.push(trace);
      } catch (error) {
        if (!(error instanceof AllotError)) throw error;
        refusals.push(error);
      }
      warnings.push(...held);
    }
  };
  for (const source of FILE_SOURCES) {
    const own = names.filter((name) => source.names?.test(name));
    if (own.length > 0) await useAll(own.map((name) => ({ path: join(dir, name) })));
  }
  if (used.length === 0) await useAll(search(dir, warn));

  const last = used.length > 0 ? undefined : (refusals.pop() ?? invalid(NO_HISTORY, { file: dir }));
  for (const { message } of refusals) warn(`passed over ${message}`);
  for (const message of warnings) warn(message);
  if (last) throw last;
  const read = used.map(({ file }) => relative(dir, file!)).filter(Boolean);
  const more = read.length > MOST_NAMED ? ` and ${read.length - MOST_NAMED} more` : '';
  const note = `Read from ${dir}: ${read.slice(0, MOST_NAMED).join(', ')}${more}.`;
  return read.length > 0 ? used.with(0, { ...used[0]!, notes: [note, ...used[0]!.notes] }) : used;
}

function namesIn(dir: string): string[] {
  try {
    return readdirSync(dir).sort();
  } catch (error) {
    throw unreadable(dir, error);
  }
}

/** Nextflow's default columns have no requests, though the report of the same run does. */
function pointToReport(file: string, warn: Warn): void {
  const [dir, name] = [dirname(file), basename(file)];
  const own = name.replace('trace', 'report').replace(/\.(txt|tsv|csv)/, '.html');
  const holdsReports = (): boolean | undefined =>
    orUndefined(() => namesIn(dir).some((one) => nextflowReport.names!.test(one)));
  const better =
    own !== name && existsSync(join(dir, own)) ? join(dir, own) : holdsReports() && dir;
  if (better)
    warn(
      `${file}: this has no requests. Nextflow's report beside it has any that were set, so give ${better} instead.`,
    );
}
