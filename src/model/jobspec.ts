import type { Task } from './task.ts';

/** One entry of a jobspec's `tasks`: a task with its replicas, or a group. */
export type Stage = TaskStage | GroupStage;

interface StageBase {
  readonly name: string;
  /** The stages that must complete first, as indices into the list that holds this one. */
  readonly dependsOn: readonly number[];
}

export interface TaskStage extends StageBase {
  readonly tasks: readonly Task[];
  /** Whether the tasks book nothing. */
  readonly local: boolean;
}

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
  /** Every task, replicas and those in groups included, in the order written. */
  readonly tasks: readonly Task[];
  readonly stages: readonly Stage[];
  /** Software that must be present. */
  readonly requires: readonly SoftwareChoice[];
  /** What the text says that has no effect. */
  readonly warnings: readonly string[];
}

export function tasksOf(stages: readonly Stage[]): Task[] {
  return stages.flatMap((stage) => ('group' in stage ? tasksOf(stage.stages) : stage.tasks));
}
