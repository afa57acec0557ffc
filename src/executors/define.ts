// The interface between allot and whatever runs a command. docs/guides/executors.md is its guide.
import { z } from 'zod';
import type { Cluster } from '../cluster/api.ts';
import type { ClusterInput } from '../formats/cluster.ts';
import type { Lease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { invalid } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import { about, isMap, parse } from '../model/schema.ts';
import type { Task } from '../model/task.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Awaitable } from '../plugin/events.ts';
import { secretsInJson } from '../model/secret-rules.ts';
import { hideSecrets } from '../model/secrets.ts';

/** What an executor's `setup` is told. */
export interface ExecutorContext {
  /** The run's id, of lowercase letters and digits. It stays the same when the run is resumed or cancelled. */
  readonly runId: string;
  /** The cluster that the user described. It may have only meters, or nothing. */
  readonly cluster: Cluster;
  /** True in a dry run, which calls only `validate` and `describe`. */
  readonly simulated: boolean;
  /** Tells the user. The same words are said only once. */
  readonly warn: (message: string) => void;
}

/** What goes with one attempt, beside its lease. */
export interface AttemptContext<TaskOptions = unknown> {
  /** The program and its arguments. A task's script is given to `bash`. */
  readonly command: readonly string[];
  /** The variables to set for the command. */
  readonly env: Readonly<Record<string, string>>;
  /** The attempt's `executorOptions` for this executor, as `taskOptions` parsed them. */
  readonly options: TaskOptions;
  /** The attempt's own folder on this machine. `allot logs` shows its `stdout` and `stderr`. */
  readonly workdir: string;
  /** In `adopt`, what was given to `onSubmitted`, unless the driver died first. */
  readonly nativeId?: string;
  /** Call it with the job's id once there is one. */
  readonly onSubmitted: (nativeId: string) => void;
  /** Call it, as often as you like, with the reason why the job has not started. */
  readonly onQueued: (reason: string) => void;
  /** Call it, as often as you like, once the job has started. Until then it counts as queued. */
  readonly onStarted: (nodes?: readonly string[]) => void;
}

/** The fields of an attempt that an executor may or may not obey. */
export const FEATURES = ['image', 'requires', 'prefers', 'priority', 'queue'] as const;

/** A field of an attempt that an executor may or may not obey. */
export type Feature = (typeof FEATURES)[number];

/** What an executor's `setup` returns. */
export interface Backend<TaskOptions = unknown> {
  /**
   * Which of this machine's files a command sees. `local`: it runs here. `shared`: it runs elsewhere,
   * with the same paths. `none`, the default: a task's `inputs` and `outputs` are refused.
   */
  readonly files?: 'local' | 'shared' | 'none';
  /**
   * The fields of an attempt that it obeys. An `image` or a user's `requires` that it would ignore is refused.
   * Give a default image as a patch of one of `plugins`: it is then recorded, and a new one runs tasks again.
   */
  readonly supports?: readonly Feature[];
  /**
   * The keys of `taskOptions` that do not bear on a task's result, such as an account to bill.
   * If a task changes any other, a resume runs it again.
   */
  readonly neutralOptions?: readonly string[];
  /** Nodes on which allot places the attempts. Leave it out where a scheduler does the placing. */
  readonly cluster?: Cluster | ClusterInput;
  /** Everywhere that a task could run. What plugins chose is lowered to fit it. */
  readonly fleet?: Cluster | ClusterInput;
  /** The most attempts to have queued or running. */
  readonly maxJobs?: number;
  /** They run after the user's. */
  readonly plugins?: readonly Plugin[];

  /** Throws, before anything starts, if a task is one that this executor cannot run. */
  validate?(task: Task): void;
  /** Runs an attempt to its end. When `lease.signal` fires, it stops the job and waits for that. */
  start(attempt: Attempt, lease: Lease, context: AttemptContext<TaskOptions>): Promise<Outcome>;
  /**
   * As `start`, for an attempt that a dead driver set out to start, and may not have submitted.
   * Undefined promises that it will never start or go on, and a new attempt then takes its place.
   * If it throws, the attempt stays open, and its task is not run again.
   */
  adopt(
    attempt: Attempt,
    lease: Lease,
    context: AttemptContext<TaskOptions>,
  ): Promise<Outcome | undefined>;
  /** What `start` would submit, for a dry run to print. */
  describe?(
    attempt: Attempt,
    context: Pick<AttemptContext<TaskOptions>, 'command' | 'options' | 'workdir'>,
  ): string;
  /** Called once, after the last attempt. */
  close?(): Awaitable<void>;
}

/** An executor with its options settled. */
export interface NamedExecutor {
  readonly name: string;
  readonly taskOptions: z.ZodType;
  readonly setup: (context: ExecutorContext) => Awaitable<Backend>;
}

/** What `defineExecutor` takes. */
export interface ExecutorDefinition<Schema extends z.ZodType, TaskSchema extends z.ZodType> {
  /** Its key in `executorOptions`, and its name in a run's journal. */
  readonly name: string;
  readonly options?: Schema;
  /** The schema of what a task or a plugin may put under its name in `executorOptions`. */
  readonly taskOptions?: TaskSchema;
  /** Runs once for each run. */
  readonly setup: (
    options: z.output<Schema>,
    context: ExecutorContext,
  ) => Awaitable<Backend<z.output<TaskSchema>>>;
}

const noOptions = z.strictObject({});

/** Makes an executor's factory, which takes the options that its schema describes and no others. */
export function defineExecutor<
  Schema extends z.ZodType = typeof noOptions,
  TaskSchema extends z.ZodType = typeof noOptions,
>(
  definition: ExecutorDefinition<Schema, TaskSchema>,
): {} extends z.input<Schema>
  ? (options?: z.input<Schema>) => NamedExecutor
  : (options: z.input<Schema>) => NamedExecutor {
  const { name, setup } = definition;
  if (typeof name !== 'string' || !/^[\w-]+$/.test(name))
    throw invalid('an executor needs a name of letters, digits, - and _.');
  const schemaOf = (key: 'options' | 'taskOptions'): z.ZodType => {
    const given: z.ZodType = definition[key] ?? noOptions;
    if (!(given instanceof z.core.$ZodType))
      throw invalid('must be a schema of zod 4, as in z.object({ … }).', { path: [name, key] });
    // A misspelt option must not vanish, as it would from a plain z.object.
    return given instanceof z.ZodObject && !given.def.catchall ? given.strict() : given;
  };
  const [schema, taskOptions] = [schemaOf('options'), schemaOf('taskOptions')];
  return (input?: unknown): NamedExecutor => {
    hideSecrets(secretsInJson(input));
    const options = parse(schema, input ?? {}, about(name)) as z.output<Schema>;
    return { name, taskOptions, setup: (context) => setup(options, context) };
  };
}

export function isExecutor(value: unknown): value is NamedExecutor {
  return isMap(value) && typeof value.setup === 'function' && isMap(value.taskOptions);
}
