// A history as the rest of allot sees it, whatever it was read from.
import type { TraceRecord } from '../model/record.ts';
import type { RecordedRun } from './journal/run.ts';

/** A record, with what only some histories know. */
export interface RecordedAttempt extends TraceRecord {
  readonly user?: string;
  /** When it could first have started, if that was after `submit`: it was held, or depended on another. */
  readonly eligible?: number;
  /** The money that Seqera Platform puts down to the attempt. */
  readonly billed?: number;
  /** How many nodes it had, if more than one. Its amounts are those of each node. */
  readonly nodeCount?: number;
  /** The most parallel tasks that a step of a Slurm job had, if more than one. */
  readonly ranks?: number;
  /** How many of its GPUs were busy at its busiest, so 0.5 is one at half load. The mean may be far less. */
  readonly busyGpus?: number;
  /** The most GPU memory that it had in use, on all its GPUs together. */
  readonly peakGpuMemory?: number;
  /** For an element of a job array: the array's id, and its own index. */
  readonly arrayJobId?: string;
  readonly arrayTaskId?: number;
}

/** The attempts of one task, first to last. There is at least one. */
export type RecordedTask = readonly RecordedAttempt[];

/** A task's attempts since a resume last started it again, perhaps with another request. */
export function sinceLastStart(task: RecordedTask): RecordedTask {
  const at = task.findLastIndex(({ attempt }) => attempt === 1);
  return at > 0 ? task.slice(at) : task;
}

/** All that code outside this folder may know of the kind of a history. */
export interface Traits {
  /** The kind of config that advice is written as, where that is not Nextflow's. */
  readonly adviceFormat?: 'allot' | 'slurm' | 'snakemake';
  /** Whether its tasks are the independent jobs of a cluster, and not the steps of a pipeline. */
  readonly areJobs?: boolean;
  /** What to tell a user whose history has no measurements. */
  readonly toMeasure?: string;
  /** What to tell one whose history lacks requests: a sentence, and on further lines what to paste. */
  readonly toRecordRequests?: string;
  /** What to tell one whose advice lacks them, where a Nextflow config would not supply them. */
  readonly toAdviseFully?: string;
}

/** What a history tells of a cluster's queue, where it says when each job arrived. */
export interface JobLog {
  /** Whose rules it is replayed by: Slurm's defaults, or EASY backfill. */
  readonly scheduler: 'slurm' | 'easy';
  /** What a record's `nodeCount` counts. Processors may share a node. */
  readonly unit: 'node' | 'processor';
  /** The size of the machine, if the history states it. */
  readonly processors?: number;
  /** Set if it could have said when jobs became eligible, and does not. */
  readonly lacksEligible?: boolean;
}

/** Rows that could not be read, for one reason. */
export interface Skipped {
  readonly reason: string;
  readonly rows: number;
  /** The first of them, and its cell at fault. */
  readonly line: number;
  readonly example?: string;
  /** Set where `line` counts the tasks of a list in JSON. */
  readonly unit?: 'task';
}

/** A recorded run. */
export interface Trace {
  /** The name to give in errors. */
  readonly file?: string;
  readonly source: Traits;
  /** What is known of each run as a whole, for the runs that have a journal. */
  readonly runs?: readonly RecordedRun[];
  /** Set if it has only some owners' tasks, and must tell of no others. */
  readonly isPart?: boolean;
  readonly jobLog?: JobLog;
  /** In the order of the file. A cached row is a completed one. */
  readonly records: readonly RecordedAttempt[];
  /** The same records, with retries grouped, in order of submission. */
  readonly tasks: readonly RecordedTask[];
  /** Runs of jobs that have not ended. They count in the waits and the utilisation, and show how long a job can take. */
  readonly running?: readonly RecordedAttempt[];
  readonly skipped: readonly Skipped[];
  /** What the reader left out or assumed, in whole sentences. */
  readonly notes: readonly string[];
  /** False if no row has a date. Each is then taken to begin when the one above it ends. */
  readonly timed: boolean;
}
