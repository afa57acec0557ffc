// What a workflow engine and allot say to each other. docs/reference/engines.md describes the exchange.
import { z } from 'zod';
import { type Action, ACTIONS } from '../../model/attempt.ts';
import { type Cause, outcomeSchema } from '../../model/outcome.ts';
import { type Resources, resourcesSchema } from '../../model/resources.ts';
import { word } from '../../model/schema.ts';
import { taskSchema } from '../../model/task.ts';

/** What the pipeline itself asks for an attempt. */
const requestSchema = z.strictObject({
  resources: resourcesSchema,
  queue: word.optional(),
  /** The pipeline's own caps, which `resources` already obeys. */
  limits: resourcesSchema.optional(),
  /** The most that the executor can give one task, where the engine knows it. */
  capacity: resourcesSchema.optional(),
  /** False if the engine could not tell the task's script of a smaller size. */
  reducible: z.boolean().optional(),
});

export const PARAMS = {
  start: {
    pipeline: word,
    profile: z.string().optional(),
    name: word.optional(),
    /** The tasks are stand-ins, so their use says nothing of real ones. */
    stub: z.boolean().optional(),
  },
  size: {
    id: word,
    task: taskSchema.pick({
      name: true,
      tag: true,
      labels: true,
      inputSize: true,
      account: true,
      executorOptions: true,
      data: true,
    }),
    request: requestSchema,
  },
  discard: { id: word },
  submit: {
    id: word,
    /** Where it really goes, since a pipeline may choose a queue by the size. */
    queue: word.optional(),
    /** For a member of a job array, what every member gets. */
    array: resourcesSchema.optional(),
  },
  watch: { id: word },
  execute: { id: word, ...taskSchema.pick({ command: true, cwd: true, env: true }).shape },
  end: {
    id: word,
    outcome: outcomeSchema,
    /** Present if the attempt failed: what the pipeline would do, and ask for next. */
    failure: z
      .strictObject({
        action: z.enum(ACTIONS),
        request: requestSchema.optional(),
        /** The engine takes this action whatever allot says. A retry then has the same size. */
        forced: z.boolean().optional(),
      })
      .optional(),
  },
  close: { status: z.enum(['completed', 'incomplete', 'failed', 'cancelled']).optional() },
};

export type Params<Name extends keyof typeof PARAMS> = z.output<z.ZodObject<(typeof PARAMS)[Name]>>;

export type PipelineRequest = z.output<typeof requestSchema>;

export type PipelineFailure = NonNullable<Params<'end'>['failure']>;

/** What an attempt gets. */
export interface Size {
  readonly resources: Resources;
  /** Only if the policy chose one. */
  readonly queue?: string;
  /** It is less than the pipeline's request, so its failure must not use up the pipeline's retries. */
  readonly reduced: boolean;
}

/** The answer to `watch`. With `stop`, the engine kills the attempt, and `reduced` replaces that of its size. */
export type Order = { readonly action: 'stop'; readonly reduced: boolean } | { action: 'done' };

/** The answer to `submit` and to `end`. A `retry` has the next attempt's size. */
export interface Answer {
  readonly action: 'run' | 'done' | Action;
  readonly reason?: string;
  /** Of an attempt that failed. */
  readonly cause?: Cause;
  readonly size?: Size;
}
