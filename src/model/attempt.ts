import type { Consumption } from './meters.ts';
import type { Failure } from './outcome.ts';
import type { Preferences, Strategy } from './placement.ts';
import type { Resources } from './resources.ts';
import type { Shape } from './shape.ts';
import type { Annotations, Task } from './task.ts';
import type { Term } from './terms.ts';

/** Who changed what. `plugin` is `fit` where the host lowered an amount to what the fleet holds. */
export interface Reason {
  readonly plugin: string;
  /** A resource such as `memory`, another field of a patch such as `priority`, `env.NAME` or `executorOptions.NAME.KEY`. */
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
  /** Terms that each of its nodes must meet. After `beforeSubmit`, `shape` has them too. */
  readonly requires?: readonly Term[];
  /** Lists of terms, best first. They never make it wait. */
  readonly prefers?: Preferences;
  /** Nodes that it keeps off, as long as others that are up could hold it. The last matter most. */
  readonly avoids?: readonly string[];
  readonly strategy?: Strategy;
  readonly account?: string;
  /** The container image to run in. */
  readonly image?: string;
  /** The task's own. */
  readonly variant?: string;
  readonly annotations?: Annotations;
  /** By the name of an executor. */
  readonly executorOptions?: Readonly<Record<string, Annotations>>;
  readonly env: Readonly<Record<string, string>>;
  /** The same attempt in the task's other shapes. */
  readonly alternatives?: readonly Attempt[];
}

export type Draft = { -readonly [Field in keyof Attempt]: Attempt[Field] };

/** A copy to change, without `alternatives`. Spreading a frozen object costs many times as much. */
export function draftOf(attempt: Attempt): Draft {
  const { id, taskId, task, number, submit, failures, reasons, declared } = attempt;
  const { resources, shape, consumes, priority, preemptible, env } = attempt;
  // prettier-ignore
  const draft: Draft = {
    id, taskId, task, number, submit, failures, reasons, declared,
    resources, shape, consumes, priority, preemptible, env,
  };
  return withOptionalFields(draft, attempt);
}

/** Copies the fields that an attempt has only if its task or a plugin set them. A loop would be slower. */
export function withOptionalFields(draft: Draft, from: Attempt | Task): Draft {
  if (from.queue !== undefined) draft.queue = from.queue;
  if (from.expectedTime !== undefined) draft.expectedTime = from.expectedTime;
  if (from.requires) draft.requires = from.requires;
  if (from.prefers) draft.prefers = from.prefers;
  if (from.avoids) draft.avoids = from.avoids;
  if (from.strategy) draft.strategy = from.strategy;
  if (from.account !== undefined) draft.account = from.account;
  if (from.image !== undefined) draft.image = from.image;
  if (from.variant !== undefined) draft.variant = from.variant;
  if (from.annotations) draft.annotations = from.annotations;
  if (from.executorOptions) draft.executorOptions = from.executorOptions;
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
