// The JSON Schema of `allot serve`: for each method its `params` and its `result`, and the notifications.
import { z } from 'zod';
import { vertexSchema } from '../dist/src/formats/description.js';
import { ACTIONS } from '../dist/src/model/attempt.js';
import { ERROR_CODES } from '../dist/src/model/errors.js';
import { consumptionSchema } from '../dist/src/model/meters.js';
import { CAUSES, failureSchema, outcomeSchema, usageSchema } from '../dist/src/model/outcome.js';
import { STRATEGIES } from '../dist/src/model/placement.js';
import { listOf } from '../dist/src/model/schema.js';
import { shapeSchema } from '../dist/src/model/shape.js';
import { patchableFields, taskSchema } from '../dist/src/model/task.js';

const named = (id, schema) => schema.meta({ id });
const [text, number, flag, none] = [z.string(), z.number(), z.boolean(), z.null()];
const [maybeText, maybeNumber] = [text.optional(), number.optional()];
const texts = z.array(text);
const variables = z.record(text, text);

const task = named('Task', taskSchema);
const shape = named('Shape', shapeSchema);
const usage = named('Usage', usageSchema);
const consumes = z.array(named('Consumption', consumptionSchema));
const vertex = named(
  'Vertex',
  vertexSchema.extend({ with: listOf(z.lazy(() => vertex)).optional() }),
);

const resources = named(
  'Resources',
  z.object({
    cpus: maybeNumber,
    memory: maybeNumber,
    disk: maybeNumber,
    time: maybeNumber,
    accelerator: z
      .object({ count: number, type: maybeText, memory: maybeNumber, limit: maybeNumber })
      .optional(),
  }),
);
const failures = z.array(
  named('Failure', failureSchema.extend({ resources, usage: usage.optional() })),
);
const reasons = z.array(
  named(
    'Reason',
    z.object({
      plugin: text,
      field: text,
      from: z.unknown().optional(),
      to: z.unknown().optional(),
      reason: maybeText,
    }),
  ),
);
const attempt = named(
  'Attempt',
  z.object({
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
    queue: taskSchema.shape.queue,
    expectedTime: maybeNumber,
    ...patchableFields,
    env: variables,
    alternatives: z.array(z.lazy(() => attempt)).optional(),
  }),
);
const units = z.array(named('Unit', z.object({ path: text, type: text, amount: number })));
const allocation = named('Allocation', z.object({ id: maybeText, nodes: texts, units }));
const lease = named('Lease', z.object({ attempt, allocation, env: variables }));
const error = named(
  'Error',
  z.object({
    code: z.enum(ERROR_CODES),
    message: text,
    file: maybeText,
    line: maybeNumber,
    path: z.array(z.union([text, number])).optional(),
    plugin: maybeText,
    hook: maybeText,
    action: z.enum(ACTIONS).optional(),
  }),
);
const verdict = named(
  'Verdict',
  z.object({
    action: z.enum(['done', ...ACTIONS]),
    delay: maybeNumber,
    reason: maybeText,
    failures,
    error: error.optional(),
  }),
);
const explanation = named(
  'Explanation',
  z.object({
    verdict: z.enum(['fits', 'busy', 'impossible']),
    reasons: texts,
    expectedStart: maybeNumber,
  }),
);
const openRecord = z.object({
  id: text,
  taskId: text,
  process: text,
  tag: maybeText,
  name: text,
  labels: texts,
  attempt: z.int(),
  submit: number,
  cpus: maybeNumber,
  memory: maybeNumber,
  disk: maybeNumber,
  time: maybeNumber,
  accelerator: maybeNumber,
  acceleratorType: maybeText,
  acceleratorMemory: maybeNumber,
  queue: maybeText,
  inputSize: maybeNumber,
  priority: maybeNumber,
  account: maybeText,
  annotations: patchableFields.annotations,
  reasons,
});
const snapshot = named(
  'Snapshot',
  z.object({
    time: number,
    waiting: z.array(
      named('WaitingAttempt', openRecord.extend({ waitingFor: text, expectedStart: maybeNumber })),
    ),
    running: z.array(
      named(
        'RunningAttempt',
        openRecord.extend({ start: number, nodes: texts, units, usage: usage.optional() }),
      ),
    ),
  }),
);
const outcome = named('Outcome', outcomeSchema.extend({ usage: usage.optional() }));
const record = named(
  'TraceRecord',
  openRecord.extend({
    ...usageSchema.shape,
    status: z.enum(['COMPLETED', 'FAILED', 'ABORTED']),
    exit: z.int().optional(),
    signal: maybeText,
    cause: z.enum(CAUSES).optional(),
    message: maybeText,
    errorAction: z.enum(ACTIONS.map((action) => action.toUpperCase())).optional(),
    errorReason: maybeText,
    errorPlugin: maybeText,
    start: maybeNumber,
    complete: number,
    duration: number,
    pcpu: maybeNumber,
    nodes: texts,
    acceleratorIds: texts,
    nativeId: maybeText,
    hostname: maybeText,
    workdir: maybeText,
  }),
);
const taskResult = named(
  'TaskResult',
  z.object({
    status: z.enum(['completed', 'failed', 'ignored', 'cancelled']),
    action: z.enum(['done', ...ACTIONS.filter((action) => action !== 'retry')]),
    error: error.optional(),
    attempts: z.array(record),
    result: z.unknown().optional(),
  }),
);
const group = named('Group', z.object({ allocation, shape, resources }));
const amounts = { type: text, capacity: number, used: number, free: number };
const clusterUsage = named(
  'ClusterUsage',
  z.object({
    resources: z.array(named('ResourceUsage', z.object(amounts))),
    meters: z.array(named('MeterUsage', z.object({ ...amounts, id: text }))),
  }),
);

const request = { consumes: consumes.optional(), strategy: z.enum(STRATEGIES).optional() };
const identified = z.looseObject({ id: text });
const status = z.enum(['completed', 'incomplete', 'failed', 'cancelled']);

const METHODS = {
  version: [{}, named('Version', z.object({ version: text, protocol: z.int(), methods: texts }))],
  prepare: [{ task, failures: failures.optional() }, attempt],
  acquire: [{ attempt, resize: flag.optional(), held: units.optional() }, lease],
  tryAcquire: [{ attempt }, lease.nullable()],
  execute: [{ attempt }, outcome],
  observe: [{ attempt: identified, usage }, none],
  cancel: [{ attempt: attempt.optional(), task: identified.optional() }, none],
  release: [{ attempt: attempt.optional(), allocation: identified.optional() }, none],
  report: [{ attempt, outcome }, verdict],
  run: [
    { task, failures: failures.optional(), group: group.optional(), book: flag.optional() },
    taskResult,
  ],
  acquireGroup: [{ task, group: group.optional(), held: units.optional() }, group],
  explain: [
    { attempt: attempt.optional(), shape: listOf(shape).optional(), ...request },
    explanation,
  ],
  snapshot: [{}, snapshot],
  allocate: [{ shape: listOf(shape), ...request }, allocation.nullable()],
  claim: [{ paths: texts }, allocation.nullable()],
  usage: [{}, clusterUsage],
  nodes: [{}, z.array(named('NodeState', z.object({ name: text, path: text, drained: flag })))],
  add: [
    {
      description: z
        .union([listOf(vertex), z.strictObject({ resources: listOf(vertex) }), text])
        .nonoptional(),
    },
    texts,
  ],
  remove: [{ path: text }, none],
  drain: [{ path: text }, none],
  undrain: [{ path: text }, none],
  close: [{ status: status.optional() }, none],
};

const methods = Object.entries(METHODS).map(([name, [params, result]]) => [
  name,
  z.object({ params: z.strictObject(params), result }),
]);

export const protocolSchema = z.object({
  methods: z.object(Object.fromEntries(methods)),
  notifications: z.object({
    preempt: z.object({ attempt }),
    stop: z.object({ attempt, cause: z.enum(CAUSES), message: maybeText }),
  }),
  error,
});
