import type { Consumption } from './meters.ts';
import type { Failure } from './outcome.ts';
import type { Resources } from './resources.ts';
import type { Shape } from './shape.ts';
import type { Task } from './task.ts';

/** Who changed what. `plugin` is `fit` where the host lowered an amount to what the fleet holds. */
export interface Reason {
  readonly plugin: string;
  /** `cpus`, `memory`, `disk`, `time`, `accelerator`, `priority`, `preemptible`, `queue`, `expectedTime`, `consumes` or `env.NAME`. */
  readonly field: string;
  readonly from?: unknown;
  readonly to?: unknown;
  readonly reason?: string;
}

/** One try at a task. It is plain JSON, and read-only. */
export interface Attempt {
  readonly id: string;
  readonly taskId: string;
  readonly task: Task;
  /** `failures.length + 1`. Only `id` is unique: an attempt that this host preempts is repeated. */
  readonly number: number;
  readonly submit: number;
  readonly failures: readonly Failure[];
  readonly reasons: readonly Reason[];
  /** What the task itself asked for, in its `resources` or its shape. */
  readonly declared: Resources;
  readonly resources: Resources;
  /** In `beforeSubmit`, the task's own shape. Afterwards, that shape at the final `resources`. */
  readonly shape: Shape;
  readonly consumes: readonly Consumption[];
  readonly priority: number;
  readonly preemptible: boolean;
  readonly queue?: string;
  /** A forecast of how long it runs, in milliseconds. Only backfill reads it. */
  readonly expectedTime?: number;
  readonly env: Readonly<Record<string, string>>;
  /** The same attempt in the task's other shapes. */
  readonly alternatives?: readonly Attempt[];
}

export type Draft = { -readonly [Field in keyof Attempt]: Attempt[Field] };

/** A copy to change, without `alternatives`. Spreading a frozen object costs many times as much. */
export function draftOf(attempt: Attempt): Draft {
  const { id, taskId, task, number, submit, failures, reasons, declared } = attempt;
  const { resources, shape, consumes, priority, preemptible, env, queue } = attempt;
  // prettier-ignore
  const draft: Draft = {
    id, taskId, task, number, submit, failures, reasons, declared,
    resources, shape, consumes, priority, preemptible, env,
  };
  if (queue !== undefined) draft.queue = queue;
  if (attempt.expectedTime !== undefined) draft.expectedTime = attempt.expectedTime;
  return draft;
}

/** What follows a failure. Later releases may add more. */
export const ACTIONS = ['retry', 'ignore', 'finish', 'terminate'] as const;

/** What follows a failure. Later releases may add more. */
export type Action = (typeof ACTIONS)[number];

/** What a policy decides about a failure. */
export interface Decision {
  readonly action: Action;
  /** Milliseconds to wait before a retry. */
  readonly delay?: number;
  readonly reason?: string;
}
