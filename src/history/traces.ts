// From the paths that a user gives to one history.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { RecordedAttempt } from './readers/columns.ts';
import { mergeTraces } from './readers/merge.ts';
import { describeSkipped, readTrace, type Trace } from './readers/read.ts';
import { AllotError, invalid, messageOf, unreadable } from '../model/errors.ts';
import { benchmarksIn, joinBenchmarks } from './benchmarks.ts';
import { DUMPED_TASKS, nameOf, STDIN, textOf } from './trace-files.ts';

type Warn = (message: string) => void;

/** What Nextflow and nf-core call these files, with any date or number that they add. */
const REPORT = /^(execution_)?report([-_.].*)?\.html(\.\d+)?(\.gz)?$/;
const TRACE = /^(execution_|pipeline_)?trace([-_.].*)?\.(txt|tsv|csv)(\.\d+)?(\.gz)?$/;

/** Reads a history of any kind: a file, a folder, or `-`. It warns of what it could not read. */
export function loadTrace(path: string, warn: Warn): Promise<Trace> {
  return loadTraces([path], warn);
}

/** Several histories as one. An attempt that several have is given once. */
export async function loadTraces(paths: readonly string[], warn: Warn): Promise<Trace> {
  const [traces, benchmarks]: [Trace[], Trace[]] = [[], []];
  for (const path of new Set(paths)) {
    const isFolder = path !== STDIN && existsSync(path) && statSync(path).isDirectory();
    const loaded = await (isFolder ? loadFolder(path, warn) : loadFile(path, warn));
    for (const trace of [loaded].flat())
      (trace.source === 'snakemake' ? benchmarks : traces).push(trace);
  }
  if (benchmarks.length > 0) traces.push(await joinBenchmarks(benchmarks, warn));
  const all = mergeTraces(traces);
  if (!all.records.some(({ memory }) => memory))
    for (const trace of traces) if (paths.includes(trace.file!)) pointToReport(trace, warn);
  return all;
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

/** A run folder, an unpacked dump of Seqera's, a folder of Nextflow's reports and traces, or one of benchmark files. */
async function loadFolder(dir: string, warn: Warn): Promise<Trace | Trace[]> {
  const only = ['trace.tsv', DUMPED_TASKS].map((name) => join(dir, name)).find(existsSync);
  if (only) return loadFile(only, warn);
  if (existsSync(join(dir, 'pipeline_info'))) return loadFolder(join(dir, 'pipeline_info'), warn);

  const [refusals, warnings]: [AllotError[], Map<string, string[]>] = [[], new Map()];
  const loadAll = async (paths: readonly string[]): Promise<Trace[]> => {
    const traces: Trace[] = [];
    for (const path of paths) {
      warnings.set(path, []);
      try {
        traces.push(await loadFile(path, (message) => warnings.get(path)!.push(message)));
      } catch (error) {
        if (!(error instanceof AllotError)) throw error;
        refusals.push(error);
      }
    }
    return traces;
  };
  // A report has the requests, in raw units. A run that was killed, or is very large, has only a trace.
  const reports = await loadAll(filesIn(dir, REPORT));
  const reported = new Set(
    reports.flatMap(({ records }) => records.flatMap(({ id, name }) => [id, name])),
  );
  const isReported = ({ id, name }: RecordedAttempt): boolean =>
    reported.has(id.startsWith('line ') ? name : id);
  const traces = (await loadAll(filesIn(dir, TRACE))).filter(
    ({ records }) => !records.every(isReported),
  );

  const isNextflows = reports.length + traces.length > 0;
  const used = isNextflows ? [...reports, ...traces] : await loadAll(benchmarksIn(dir, warn));
  const problem =
    'this is a folder with no trace.tsv, and no Nextflow report or trace, or Snakemake benchmark. Name a file.';
  const last = used.length > 0 ? undefined : (refusals.pop() ?? invalid(problem, { file: dir }));
  for (const { message } of refusals) warn(`passed over ${message}`);
  if (last) throw last;
  for (const { file } of used) warnings.get(file!)!.forEach((message) => warn(message));
  if (!isNextflows) return used;
  const all = mergeTraces(used);
  const names = used.map(({ file }) => basename(file!)).join(', ');
  return { ...all, notes: [`Read from ${dir}: ${names}.`, ...all.notes] };
}

function filesIn(dir: string, pattern: RegExp): string[] {
  try {
    const names = readdirSync(dir).filter((name) => pattern.test(name));
    return names.sort().map((name) => join(dir, name));
  } catch (error) {
    throw unreadable(dir, error);
  }
}

/** Nextflow's default columns have no requests, though the report of the same run does. */
function pointToReport({ file, source }: Trace, warn: Warn): void {
  if (source !== 'trace') return;
  const dir = dirname(file!);
  const own = join(
    dir,
    basename(file!)
      .replace('trace', 'report')
      .replace(/\.(txt|tsv|csv)/, '.html'),
  );
  const mayList = (): boolean => {
    try {
      return filesIn(dir, REPORT).length > 0;
    } catch {
      return false;
    }
  };
  const better = own !== join(file!) && existsSync(own) ? own : mayList() && dir;
  if (better)
    warn(
      `${file}: this has no requests. Nextflow's report beside it has any that were set, so give ${better} instead.`,
    );
}
