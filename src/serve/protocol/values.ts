// The values that the methods of `allot serve` take and give, as JSON. Their names are those of the Python types.
import { z } from 'zod';
import type { Unit } from '../../cluster/allocation.ts';
import type { Explanation, NodesDescription, NodeState } from '../../cluster/api.ts';
import { vertexSchema } from '../../formats/description.ts';
import type { TaskResult, Verdict } from '../../host/api.ts';
import type { RunningAttempt, Snapshot, WaitingAttempt } from '../../host/api.ts';
import { ACTIONS, type Attempt, type Reason } from '../../model/attempt.ts';
import { ERROR_CODES } from '../../model/errors.ts';
import { consumptionSchema } from '../../model/meters.ts';
import {
  CAUSES,
  type Failure,
  failureSchema,
  outcomeSchema,
  usageSchema,
} from '../../model/outcome.ts';
import { STRATEGIES } from '../../model/placement.ts';
import type { OpenRecord, TraceRecord } from '../../model/record.ts';
import {
  type Accelerator,
  type Resources,
  resourceFields,
  resourcesSchema,
} from '../../model/resources.ts';
import { listOf, word } from '../../model/schema.ts';
import { shapeSchema } from '../../model/shape.ts';
import { patchableFields, taskSchema } from '../../model/task.ts';
import { requiresSchema } from '../../model/terms.ts';

/** The schema of one of allot's types. It does not compile if it lacks a field of that type. */
export function describing<T>(id: string, fields: Record<keyof T, z.ZodType>): z.ZodType<T, T> {
  return z.object(fields).meta({ id }) as unknown as z.ZodType<T, T>;
}

export const [text, number, flag] = [z.string(), z.number(), z.boolean()];
export const [maybeText, maybeNumber] = [text.optional(), number.optional()];
export const texts = z.array(text).readonly();

export const action = z.enum(ACTIONS).meta({ id: 'Action' });
export const cause = z.enum(CAUSES).meta({ id: 'Cause' });
export const strategy = z.enum(STRATEGIES).meta({ id: 'Strategy' });
export const runStatus = z
  .enum(['completed', 'incomplete', 'failed', 'cancelled'])
  .meta({ id: 'RunStatus' });

const placement = {
  requires: requiresSchema.optional(),
  prefers: listOf(requiresSchema).optional(),
};

export const task = taskSchema.extend(placement).meta({ id: 'Task' });
export const shape = shapeSchema.meta({ id: 'Shape' });
export const usage = usageSchema.meta({ id: 'Usage' });
export const outcome = outcomeSchema.meta({ id: 'Outcome' });
export const consumes = z.array(consumptionSchema.meta({ id: 'Consumption' }));

const vertex: z.ZodType = vertexSchema
  .extend({ with: listOf(z.lazy(() => vertex)).optional() })
  .meta({ id: 'Vertex' });

export const nodesDescription = z
  .union([listOf(vertex), z.strictObject({ resources: listOf(vertex) }), text])
  .nonoptional() as z.ZodType<NodesDescription, NodesDescription>;

const amounts = Object.fromEntries(
  Object.keys(resourceFields).map((field) => [field, maybeNumber]),
) as Record<keyof Resources, typeof maybeNumber>;

export const resources = describing<Resources>('Resources', {
  ...amounts,
  accelerator: describing<Accelerator>('Accelerator', {
    count: number,
    type: maybeText,
    memory: maybeNumber,
    limit: maybeNumber,
  }).optional(),
});

export const failures = z.array(
  describing<Failure>('Failure', { ...failureSchema.shape, resources }),
);

const reasons = z.array(
  describing<Reason>('Reason', {
    plugin: text,
    field: text,
    from: z.unknown().optional(),
    to: z.unknown().optional(),
    reason: maybeText,
  }),
);

const variables = z.record(text, text);

export const attempt: z.ZodType<Attempt, Attempt> = describing<Attempt>('Attempt', {
  id: text,
  taskId: text,
  task,
  number: z.int(),
  submit: number,
  failures,
  reasons,
  declared: resources,
  resources,
  shape,
  consumes,
  priority: number,
  preemptible: flag,
  queue: maybeText,
  expectedTime: maybeNumber,
  ...patchableFields,
  ...placement,
  account: maybeText,
  image: maybeText,
  variant: maybeText,
  env: variables,
  alternatives: z.array(z.lazy(() => attempt)).optional(),
});

export const units = z
  .array(describing<Unit>('Unit', { path: text, type: text, amount: number }))
  .readonly();

export const allocation = z
  .object({ id: maybeText, nodes: texts, units })
  .meta({ id: 'Allocation' });

export const lease = z.object({ attempt, allocation, env: variables }).meta({ id: 'Lease' });
export const group = z.object({ allocation, shape, resources }).meta({ id: 'Group' });

export const error = z
  .object({
    code: z.enum(ERROR_CODES).meta({ id: 'ErrorCode' }),
    message: text,
    file: maybeText,
    line: maybeNumber,
    path: z.array(z.union([text, number])).optional(),
    plugin: maybeText,
    hook: maybeText,
    action: action.optional(),
  })
  .meta({ id: 'Error' });

export const verdict = describing<Verdict>('Verdict', {
  action: z.enum(['done', ...ACTIONS]),
  delay: maybeNumber,
  reason: maybeText,
  failures,
  error: error.optional(),
});

export const explanation = describing<Explanation>('Explanation', {
  verdict: z.enum(['fits', 'busy', 'impossible']),
  reasons: texts,
  expectedStart: maybeNumber,
});

const openRecord: Record<keyof OpenRecord, z.ZodType> = {
  id: text,
  taskId: text,
  process: text,
  tag: maybeText,
  name: text,
  labels: texts,
  attempt: z.int(),
  submit: number,
  ...amounts,
  acceleratorType: maybeText,
  acceleratorMemory: maybeNumber,
  queue: maybeText,
  inputSize: maybeNumber,
  readsCpus: flag.optional(),
  priority: maybeNumber,
  account: maybeText,
  image: maybeText,
  variant: maybeText,
  annotations: patchableFields.annotations,
  declared: resources.optional(),
  reasons,
};

export const snapshot = describing<Snapshot>('Snapshot', {
  time: number,
  waiting: z.array(
    describing<WaitingAttempt>('WaitingAttempt', {
      ...openRecord,
      waitingFor: text,
      expectedStart: maybeNumber,
    }),
  ),
  running: z.array(
    describing<RunningAttempt>('RunningAttempt', {
      ...openRecord,
      start: number,
      nodes: texts,
      units,
      usage: usage.optional(),
    }),
  ),
});

const record = describing<TraceRecord>('TraceRecord', {
  ...openRecord,
  ...usageSchema.shape,
  status: z.enum(['COMPLETED', 'FAILED', 'ABORTED']),
  exit: z.int().optional(),
  signal: maybeText,
  cause: cause.optional(),
  message: maybeText,
  errorAction: z.enum(ACTIONS.map((one) => one.toUpperCase())).optional(),
  errorReason: maybeText,
  errorPlugin: maybeText,
  stopped: flag.optional(),
  start: maybeNumber,
  complete: number,
  duration: number,
  pcpu: maybeNumber,
  nodes: texts,
  acceleratorIds: texts,
  nativeId: maybeText,
  hostname: maybeText,
  workdir: maybeText,
});

export const taskResult = describing<TaskResult>('TaskResult', {
  status: z.enum(['completed', 'failed', 'ignored', 'cancelled']),
  action: z.enum(['done', ...ACTIONS.filter((one) => one !== 'retry')]),
  error: error.optional(),
  attempts: z.array(record),
  failures,
  result: z.unknown().optional(),
});

const use = { type: text, capacity: number, used: number, free: number };

export const clusterUsage = z
  .object({
    resources: z.array(z.object(use).meta({ id: 'ResourceUsage' })).readonly(),
    meters: z.array(z.object({ ...use, id: text }).meta({ id: 'MeterUsage' })).readonly(),
  })
  .meta({ id: 'ClusterUsage' });

export const node = describing<NodeState>('NodeState', { name: text, path: text, drained: flag });

export const version = z
  .object({ version: text, protocol: z.int(), methods: texts })
  .meta({ id: 'Version' });

const sizedField = z.enum([...resourcesSchema.keyof().options, 'queue']);
const reasonsByField = z.partialRecord(sizedField, text).optional();

/** The scheduler that an engine submits to, such as `slurm`. */
const scheduler = z
  .strictObject({
    name: word,
    /** Those that the pipeline itself gives it, as in `clusterOptions`. */
    flags: maybeText,
    /** The fields from which the pipeline computes those flags. */
    follows: z.array(sizedField).optional(),
  })
  .meta({ id: 'Scheduler' });

/** What the pipeline itself asks for an attempt. */
export const pipelineRequest = z
  .strictObject({
    resources: resourcesSchema,
    queue: word.optional(),
    /** The pipeline's own caps, which `resources` already obeys. */
    limits: resourcesSchema.optional(),
    /** The most that the executor can give one task, where the engine knows it. */
    capacity: resourcesSchema.optional(),
    /** False if the task must be neither lowered nor stopped. */
    reducible: flag.optional(),
    /** The resources that a policy may not lower, each with the reason. */
    notLowered: reasonsByField,
    /** The resources, and the queue, that a policy may neither lower nor raise, each with the reason. */
    notChanged: reasonsByField,
    scheduler: scheduler.optional(),
  })
  .meta({ id: 'PipelineRequest' });

/** What the pipeline would do about a failed attempt, and ask for next. */
export const pipelineFailure = z
  .strictObject({
    action,
    request: pipelineRequest.optional(),
    /** The engine takes this action whatever allot says. A retry then has the same size. */
    forced: flag.optional(),
    /** The scheduler refused its job array, perhaps for what another member was given. */
    refusedInArray: flag.optional(),
  })
  .meta({ id: 'PipelineFailure' });

/** What an engine's attempt gets. */
export const size = z
  .object({
    resources,
    /** Only if the policy chose one. */
    queue: maybeText,
    /** It is less than the pipeline's request, so its failure must not use up the pipeline's retries. */
    reduced: flag,
    /** A cap holds it under the pipeline's memory. It must prove its success too, but has nothing to fall back to. */
    capped: flag.optional(),
    /** It has more, or another queue or flags. If it cannot be submitted, that uses up no retry either. */
    raised: flag.optional(),
    /** The fields that the scheduler's flags state. The engine keeps its own values for them. */
    stated: z.array(sizedField).optional(),
    /** It will wait only for room, in order of arrival. So the next task of its process need not be sized until it starts. */
    inLine: flag.optional(),
    /** To add to the scheduler's. */
    flags: texts.optional(),
  })
  .meta({ id: 'Size' });

/** Why an attempt that exited 0 has failed. */
export const sign = z.object({ cause, message: text }).meta({ id: 'Sign' });

/** With `stop`, the engine kills the attempt, and `reduced` replaces that of its size. */
export const order = z
  .object({ action: z.enum(['stop', 'done']), reduced: flag.optional() })
  .meta({ id: 'Order' });

/** What an engine does next. A `retry` has the next attempt's size. */
export const answer = z
  .object({
    action: z.enum(['run', 'done', ...ACTIONS]),
    reason: maybeText,
    /** Of an attempt that failed. */
    cause: cause.optional(),
    size: size.optional(),
  })
  .meta({ id: 'Answer' });
