import type { RunStatus } from '../plugin/events.ts';
import type { TaskStatus } from '../history/journal/entries.ts';
import type { AllotError } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';

/** How one task of a workflow has ended. */
export interface WorkflowTask {
  readonly id: string;
  readonly name: string;
  readonly tag?: string;
  /** In a sweep, its value for each column. */
  readonly row?: Readonly<Record<string, string>>;
  readonly status: TaskStatus;
  /** Whether it had completed before the run was resumed. */
  readonly cached?: boolean;
  /** Why it was skipped or cancelled. */
  readonly reason?: string;
  /** Why it, or its group, was refused; or the failure of a plugin. */
  readonly error?: AllotError;
  readonly attempts: readonly TraceRecord[];
}

/** How a workflow's run has ended. */
export interface WorkflowResult {
  readonly status: RunStatus;
  /** The run folder. */
  readonly dir: string;
  /** In the order of the jobspec's `tasks`. */
  readonly tasks: readonly WorkflowTask[];
  /** What the run has in `.allot-kept`, if anything. */
  readonly setAside?: { readonly files: number; readonly bytes: number };
  /** What stopped the run, if that was no task: the run folder, or an exporter under `strict`. */
  readonly error?: AllotError;
}
