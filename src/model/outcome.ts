import { z } from 'zod';
import { AllotError, invalid } from './errors.ts';
import { type Resources, resourcesSchema } from './resources.ts';
import { type Annotations, annotationsSchema } from './task.ts';

/** Why an attempt failed. Later releases may add more. */
export const CAUSES = [
  'out-of-memory',
  'out-of-gpu-memory',
  'timeout',
  'out-of-disk',
  'preempted',
  'node-failure',
  'submit-error',
  'invalid',
  'cancelled',
  'error',
] as const;

/** Why an attempt failed. Later releases may add more. */
export type Cause = (typeof CAUSES)[number];

const measured = z.number().min(0).optional();

export const usageSchema = z.strictObject({
  peakRss: measured,
  peakVmem: measured,
  realtime: measured,
  cpuTime: measured,
  rchar: measured,
  wchar: measured,
  readBytes: measured,
  writeBytes: measured,
});

/** Node gives `null` for whichever of a child's exit code and signal it lacks. */
function nullable<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodType<z.output<Schema> | undefined, z.input<Schema> | null> {
  return schema.nullable().transform((value) => value ?? undefined);
}

export const outcomeSchema = z.strictObject({
  exitCode: nullable(z.int()).optional(),
  signal: nullable(z.string()).optional(),
  cause: z.enum(CAUSES).optional(),
  message: z.string().optional(),
  /** More of what a failed command printed. It is searched for the cause, and only lines that tell one are kept. */
  output: z.string().optional(),
  start: z.number().optional(),
  complete: z.number().optional(),
  nativeId: z.union([z.string(), z.number()]).transform(String).optional(),
  hostname: z.string().optional(),
  /** Where it ran. The default is the nodes of its lease. */
  nodes: z.array(z.string()).readonly().optional(),
  /** The queue that it ran in, where its attempt named several or none. */
  queue: z.string().optional(),
  workdir: z.string().optional(),
  acceleratorIds: z.array(z.string()).optional(),
  /** The memory of the smallest GPU that it had. The host fills it in where the cluster states it. */
  deviceMemory: measured,
  usage: usageSchema.optional(),
  /** Whatever the work gave. `host.run` hands it back, and it is never recorded. */
  result: z.unknown().optional(),
});

export const failureSchema = outcomeSchema.omit({ result: true }).extend({
  cause: z.enum(CAUSES),
  taskId: z.string(),
  resources: resourcesSchema,
  annotations: annotationsSchema.optional(),
  fellBack: z.boolean().optional(),
});

/** How an attempt ended. It is a failure if it has a `signal`, a `cause`, or an `exitCode` that is not 0, even `null` or `undefined`. */
export type Outcome = z.input<typeof outcomeSchema>;

export type ParsedOutcome = z.output<typeof outcomeSchema>;

/** What an attempt was measured to use, in bytes and milliseconds. */
export type Usage = z.output<typeof usageSchema>;

/** A failed outcome with its cause settled, and what that attempt had. */
export interface Failure extends Readonly<Omit<ParsedOutcome, 'result'>> {
  readonly cause: Cause;
  readonly taskId: string;
  readonly resources: Resources;
  readonly queue?: string;
  readonly annotations?: Annotations;
  /** The policy's size may have caused it, so no later attempt gets less than the task declares. */
  readonly fellBack?: boolean;
}

/**
 * What some work gave, with a cause where it would pass for a success only because it says nothing:
 * an `Error`, or an `exitCode` with no value. Anything else is left for the schema to check.
 */
export function withFailureStated<Given>(given: Given): Given | Outcome {
  if (typeof given !== 'object' || given === null) return given;
  const kind = Object.prototype.toString.call(given).slice('[object '.length, -1);
  if (given instanceof Error || kind === 'Error')
    return { exitCode: 1, message: (given as unknown as Error).message };
  // A `Response` or a `Map` has no keys, and so would be taken for `{}`.
  if (kind !== 'Object')
    throw invalid(`must be an object such as { exitCode: 0 }, and no ${kind}.`, {
      path: ['outcome'],
    });
  const { exitCode, signal, cause, message = 'it ended with no exit code.' } = given as Outcome;
  const isUnstated = 'exitCode' in given && (exitCode ?? undefined) === undefined;
  return isUnstated && !signal && !cause ? { ...given, cause: 'error', message } : given;
}

/** Whether an executor has thrown that it cannot tell what became of an attempt. */
export function isOutcomeUnknown(thrown: unknown): thrown is AllotError {
  return thrown instanceof AllotError && thrown.code === 'outcome-unknown';
}

export function realtimeOf({ usage, start, complete }: ParsedOutcome): number | undefined {
  return (
    usage?.realtime ??
    (start === undefined || complete === undefined ? undefined : complete - start)
  );
}
