// Every method of `allot serve`, with its parameters and its result. The server checks calls against
// this table, and the JSON Schema and the Python types are generated from it.
import { z } from 'zod';
import { resourcesSchema } from '../../model/resources.ts';
import { duration, listOf, word } from '../../model/schema.ts';
import { taskSchema } from '../../model/task.ts';
import * as v from './values.ts';

/** Grows when methods or parameters are added. */
export const PROTOCOL = 3;

export interface Signature<Fields extends z.ZodRawShape = z.ZodRawShape, Result = z.ZodType> {
  readonly params: z.ZodObject<Fields, z.core.$strict>;
  readonly result: Result;
}

function method<Fields extends z.ZodRawShape, Result extends z.ZodType>(
  fields: Fields,
  result: Result,
): Signature<Fields, Result> {
  return { params: z.strictObject(fields), result };
}

const { attempt, task, outcome } = v;
const nothing = z.null();
const identified = z.looseObject({ id: word });
const shapes = listOf(v.shape);
const failures = v.failures.optional();
const held = v.units.optional();
const group = v.group.optional();
const request = { consumes: v.consumes.optional(), strategy: v.strategy.optional() };
const plugin = z.union([
  word,
  z.strictObject({ name: word, options: z.unknown().optional() }).meta({ id: 'NamedPlugin' }),
]);
const time = duration.optional();
const status = v.runStatus.optional();

export const HOST_METHODS = {
  version: method({}, v.version),
  prepare: method({ task, failures }, attempt),
  acquire: method({ attempt, resize: v.flag.optional(), held }, v.lease),
  tryAcquire: method({ attempt }, v.lease.nullable()),
  execute: method({ attempt }, outcome),
  observe: method({ attempt: identified, usage: v.usage }, nothing),
  cancel: method({ attempt: attempt.optional(), task: identified.optional() }, nothing),
  release: method({ attempt: attempt.optional(), allocation: identified.optional() }, nothing),
  report: method({ attempt, outcome }, v.verdict),
  run: method({ task, failures, group, book: v.flag.optional() }, v.taskResult),
  acquireGroup: method({ task, group, held }, v.group),
  explain: method(
    { attempt: attempt.optional(), shape: shapes.optional(), ...request },
    v.explanation,
  ),
  snapshot: method({}, v.snapshot),
  allocate: method({ shape: shapes, ...request }, v.allocation.nullable()),
  claim: method({ paths: z.array(word) }, v.allocation.nullable()),
  usage: method({}, v.clusterUsage),
  nodes: method({}, z.array(v.node).readonly()),
  add: method({ description: v.nodesDescription }, v.texts),
  remove: method({ path: word }, nothing),
  drain: method({ path: word, from: z.number().optional(), until: z.number().optional() }, nothing),
  undrain: method({ path: word }, nothing),
  setPlugins: method(
    { plugins: z.array(plugin).optional() },
    z.object({ plugins: v.texts }).meta({ id: 'Policy' }),
  ),
  close: method({ status, wait: time, grace: time }, nothing),
};

/** What the server sends unasked, about an attempt that the client runs itself. */
export const NOTIFICATIONS = {
  preempt: z.object({ attempt }),
  stop: z.object({ attempt, cause: v.cause, message: v.maybeText }).meta({ id: 'Stop' }),
};

/** Under `--engine`. docs/reference/engines.md describes the exchange. */
export const ENGINE_METHODS = {
  version: method({}, v.version),
  start: method(
    {
      pipeline: word,
      profile: v.maybeText,
      name: word.optional(),
      /** The tasks are stand-ins, so their use says nothing of real ones. */
      stub: v.flag.optional(),
    },
    z.object({
      policy: v.texts,
      executor: z.object({ name: v.text, files: v.maybeText }).optional(),
    }),
  ),
  size: method(
    {
      id: word,
      task: taskSchema.pick({
        name: true,
        tag: true,
        labels: true,
        inputSize: true,
        readsCpus: true,
        shape: true,
        account: true,
        image: true,
        variant: true,
        executorOptions: true,
        data: true,
      }),
      request: v.pipelineRequest,
    },
    v.size,
  ),
  resize: method({ id: word, request: v.pipelineRequest }, v.size),
  discard: method({ id: word }, nothing),
  submit: method(
    {
      id: word,
      /** Where it really goes, since a pipeline may choose a queue by the size. */
      queue: word.optional(),
      /** What it really gets, since a pipeline may compute one resource from another. */
      resources: resourcesSchema.optional(),
      /** For a member of a job array, what every member gets. */
      array: resourcesSchema.optional(),
    },
    v.answer,
  ),
  watch: method({ id: word }, v.order),
  execute: method(
    { id: word, ...taskSchema.pick({ command: true, cwd: true, env: true }).shape },
    outcome,
  ),
  nativeId: method({ id: word }, z.object({ nativeId: v.maybeText })),
  verify: method({ id: word, outcome }, v.sign.nullable()),
  end: method({ id: word, outcome, failure: v.pipelineFailure.optional() }, v.answer),
  close: method({ status }, z.object({ summary: v.texts })),
};

/** The host parses these itself, so the server hands them on, and checks only what it reads of them. */
export const HANDED_ON = new Map<z.ZodType, z.ZodType>([
  ...[task, outcome, v.usage].map((map) => [map, z.looseObject({})] as const),
  ...[v.failures, v.units, v.consumes, shapes, v.nodesDescription].map(
    (value) => [value, z.custom((given) => given !== undefined, 'is missing.')] as const,
  ),
  [attempt, identified],
  [v.group, z.looseObject({ allocation: identified })],
]);
