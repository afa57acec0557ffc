// What is remembered of each process, and what each run saved.
import { basename } from 'node:path';
import { loadTraces } from '../history/traces.ts';
import { groupBy } from '../lib/group-by.ts';
import { defined } from '../lib/plain.ts';
import type { Reason } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Resources } from '../model/resources.ts';
import { firstAttempts, type NextRun, taskLikeLast } from './next-run.ts';
import type { Prices } from './replay/account.ts';
import { type RunSaving, savingOf, SavingTally } from './saving.ts';

export interface Range {
  readonly least: number;
  readonly median: number;
  readonly most: number;
}

/** The ranges are of completed attempts, and are left out where none was measured. */
export interface Seen {
  readonly completed: number;
  readonly failed: number;
  readonly outOfMemory: number;
  readonly variants: number;
  readonly peak?: Range;
  readonly busyCpus?: Range;
  readonly runtime?: Range;
  readonly inputSize?: Range;
}

export interface LearntProcess {
  readonly process: string;
  readonly seen: Seen;
  /** What its last task asked for. */
  readonly declared: Resources;
  /** What a task like that one would get at the start of the next run. */
  readonly next:
    | {
        readonly resources: Resources;
        readonly queue?: string;
        readonly reasons: readonly Reason[];
        readonly annotations?: TraceRecord['annotations'];
      }
    | { readonly refusal: string };
}

export interface PastRun extends RunSaving {
  readonly name: string;
  readonly start: number;
  /** Absent for a run that is known only from what is remembered, which may be part of it. */
  readonly file?: string;
}

/** The ids of one host's attempts begin alike. */
const HOST_ID_LENGTH = 12;

export async function learntFrom(
  records: readonly TraceRecord[],
  run: NextRun,
): Promise<LearntProcess[]> {
  const groups = [...groupBy(records, ({ process }) => process)]
    .sort(([a], [b]) => a.localeCompare(b, 'en'))
    .map(([, own]) => own);
  const tasks = groups.map(taskLikeLast);
  const attempts = await firstAttempts(tasks, run);
  return tasks.map(({ name: process, resources: declared }, i) => {
    const attempt = attempts[i]!;
    const next =
      typeof attempt === 'string'
        ? { refusal: attempt }
        : defined({
            resources: attempt.resources,
            queue: attempt.queue,
            reasons: attempt.reasons,
            annotations: attempt.annotations,
          });
    return { process, seen: seenIn(groups[i]!), declared, next };
  });
}

function seenIn(records: readonly TraceRecord[]): Seen {
  const completed = records.filter(({ status }) => status === 'COMPLETED');
  const rangeOf = (amountOf: (record: TraceRecord) => number | undefined): Range | undefined => {
    const all = completed.flatMap((record) => amountOf(record) ?? []).sort((a, b) => a - b);
    if (all.length === 0) return undefined;
    return { least: all[0]!, median: all[(all.length - 1) >> 1]!, most: all.at(-1)! };
  };
  return defined({
    completed: completed.length,
    failed: records.filter(({ status }) => status === 'FAILED').length,
    outOfMemory: records.filter(({ cause }) => cause === 'out-of-memory').length,
    variants: new Set(records.map(({ variant }) => variant)).size,
    peak: rangeOf(peakOf),
    busyCpus: rangeOf(busyCpusOf),
    runtime: rangeOf(runtimeOf),
    inputSize: rangeOf(({ inputSize }) => inputSize || undefined),
  });
}

/** The runs in these files, and those that only `remembered` tells of, oldest first. */
export async function pastRuns(
  files: readonly string[],
  remembered: readonly TraceRecord[],
  { prices, warn }: { prices?: Prices; warn: (message: string) => void },
): Promise<{ runs: PastRun[]; total: RunSaving }> {
  const hostOf = ({ id }: TraceRecord): string => id.slice(0, HOST_ID_LENGTH);
  const unfiled = groupBy(remembered, hostOf);
  const [runs, total]: [PastRun[], SavingTally] = [[], new SavingTally()];
  const add = (name: string, records: readonly TraceRecord[], file?: string): void => {
    for (const record of records) total.add(record);
    const start = records.reduce((first, { submit }) => Math.min(first, submit), Infinity);
    runs.push(defined({ name, start, file, ...savingOf(records, prices) }));
  };
  for (const file of files) {
    try {
      const { records } = await loadTraces([file], warn);
      for (const record of records) unfiled.delete(hostOf(record));
      add(basename(file, '.jsonl'), records, file);
    } catch (error) {
      if (!(error instanceof AllotError)) throw error;
      warn(`passed over ${error.message}`);
    }
  }
  for (const [host, records] of unfiled) add(host, records);
  return { runs: runs.sort((a, b) => a.start - b.start), total: total.saving(prices) };
}
