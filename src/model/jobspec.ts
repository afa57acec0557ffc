import type { Row } from './row.ts';
import type { Task } from './task.ts';

/** One entry of a jobspec's `tasks`: a task with its rows and replicas, or a group. */
export type Stage = TaskStage | GroupStage;

interface StageBase {
  readonly name: string;
  /** The stages that must complete first, as indices into the list that holds this one. */
  readonly dependsOn: readonly number[];
}

/** The tasks of one entry: one for each of its rows and replicas. */
export interface TaskStage extends StageBase {
  readonly tasks: readonly Task[];
  /** Whether the tasks book nothing. */
  readonly local: boolean;
  /** In a sweep, the row of each task. */
  readonly rows?: readonly Row[];
  /** The files that each task reads, as written: `{{column}}` is not filled in yet. */
  readonly inputs?: readonly string[];
  /** The paths that each task makes, as written. */
  readonly outputs?: readonly string[];
  /** For a stage in `dependsOn`, by its index: each task waits only for the rows that agree with its own in these columns. */
  readonly by?: Readonly<Record<number, readonly string[]>>;
  /** Whether `OMP_NUM_THREADS` and its kin are set to each attempt's cpus. */
  readonly limitThreads?: boolean;
  /** Whether the tasks run once what they depend on has ended, however it ended. */
  readonly allowFailed?: boolean;
}

/** Stages that run within one allocation. */
export interface GroupStage extends StageBase {
  /** What the group holds for its stages. */
  readonly group: Task;
  readonly stages: readonly Stage[];
}

/** A vertex that the user subsystem `name` must have. */
export interface SoftwareTerm {
  readonly name: string;
  /** A field of the vertex's metadata, and what it must be. */
  readonly field?: string;
  readonly match?: string;
  /** One of the vertex's attributes, and what it must be. */
  readonly attribute?: string;
  readonly value?: string;
}

/** Named lists of terms, of which one must be met in full. */
export type SoftwareChoice = readonly {
  readonly name: string;
  readonly terms: readonly SoftwareTerm[];
}[];

/** A workflow. Every task has an `id`, which stays the same each time the text is read. */
export interface Jobspec {
  readonly name?: string;
  /** The absolute path of the file that it came from, if any. */
  readonly file?: string;
  /** The folder that its paths are relative to, if it came from a file. */
  readonly dir?: string;
  /** Every task, replicas and those in groups included, in the order written. */
  readonly tasks: readonly Task[];
  readonly stages: readonly Stage[];
  /** Software that must be present. */
  readonly requires: readonly SoftwareChoice[];
  /** What was read from each sheet and glob, if it came from a file. */
  readonly sheets?: readonly { path: string; rows: number; columns: readonly string[] }[];
  /** What the text says that has no effect. */
  readonly warnings: readonly string[];
  /** Why it must not be run, though it can be matched and previewed. */
  readonly refusal?: string;
}

export function tasksOf(stages: readonly Stage[]): Task[] {
  return stages.flatMap((stage) => ('group' in stage ? tasksOf(stage.stages) : stage.tasks));
}
