// The lines of `journal.jsonl`. docs/reference/run-folder.md describes them, and every release must read them.
// Their text is masked as it is written. Name a field that a resume acts on in `VERBATIM`, in src/model/secrets.ts.
import { z } from 'zod';
import type { Unit } from '../../cluster/allocation.ts';
import type { RunStatus } from '../../plugin/events.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Failure } from '../../model/outcome.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { TaskResult } from '../../host/api.ts';

export const JOURNAL_VERSION = 1;

/** A `skipped` task never started. Later releases may add statuses. */
export type TaskStatus = TaskResult['status'] | 'skipped';

/** What was decided about an attempt. The rest follows from its task, and may hold secrets. */
export type StoredAttempt = Omit<Attempt, 'task' | 'failures' | 'env' | 'alternatives'>;

const executor = z.string();
const time = z.number();
const id = z.string();
const row = z.record(z.string(), z.string()).optional();
const keptFolder = z
  .string()
  .regex(/^[\w-]+$/)
  .optional();
const units: z.ZodType<readonly Unit[]> = z.array(
  z.object({ path: z.string(), type: z.string(), amount: z.number() }),
);

/** Checks only the fields that a reader leans on, and keeps the others. */
function having<Whole>(fields: z.ZodRawShape): z.ZodType<Whole> {
  return z.looseObject(fields) as unknown as z.ZodType<Whole>;
}

const fingerprint = z.object({
  command: z.string(),
  environment: z.string(),
  dependencies: z.string(),
  results: z.string(),
  inputs: z.string(),
  image: z.string().optional(),
  options: z.string().optional(),
});

const run = z.object({
  type: z.literal('run'),
  version: z.int(),
  id,
  name: z.string().optional(),
  start: time,
  executor,
  executorSource: z.object({ name: z.string(), options: z.unknown().optional() }).optional(),
  hostname: z.string(),
  dir: z.string().optional(),
  remember: z.string().optional(),
  tasks: z.array(z.object({ name: z.string(), count: z.int(), cached: z.int() })),
  plugins: z.array(z.string()).optional(),
  replaced: z.array(id).optional(),
  afresh: z.array(z.object({ taskId: id, reason: z.string() })).optional(),
  removed: z.array(z.object({ taskId: id, reason: z.string().optional() })).optional(),
  project: z.string().optional(),
  claims: id.optional(),
});

const group = z.object({ type: z.literal('group'), id, units, time });

const start = z.object({
  type: z.literal('start'),
  name: z.string(),
  tag: z.string().optional(),
  row,
  outputs: z.array(z.string()).optional(),
  keptIn: keptFolder,
  leftIn: keptFolder,
  labels: z.array(z.string()).optional(),
  inputSize: z.number().optional(),
  attempt: having<StoredAttempt>({
    id,
    taskId: id,
    number: z.int(),
    submit: time,
    resources: z.looseObject({}),
  }),
  units,
  fingerprint,
  inputs: z.record(z.string(), z.string()).optional(),
  executor,
  workdir: z.string().regex(/^attempts\/\d[\w-]*$/),
  time,
});

const record = z.object({
  type: z.literal('record'),
  record: having<TraceRecord>({
    id,
    taskId: id,
    process: z.string(),
    name: z.string(),
    status: z.string(),
    submit: time,
    complete: time,
    labels: z.array(z.string()),
    nodes: z.array(z.string()),
    acceleratorIds: z.array(z.string()),
    reasons: z.array(z.unknown()),
  }),
  failure: having<Failure>({ cause: z.string() }).optional(),
});

export const entrySchema = z.discriminatedUnion('type', [
  run,
  group,
  start,
  z.object({ type: z.literal('submitted'), id, nativeId: z.string() }),
  z.object({ type: z.literal('stop'), id }),
  z.object({ type: z.literal('abandoned'), taskId: id, leftIn: keptFolder }),
  record,
  z.object({
    type: z.literal('task'),
    taskId: id,
    name: z.string(),
    tag: z.string().optional(),
    row,
    status: z.string() as z.ZodType<TaskStatus>,
    reason: z.string().optional(),
  }),
  z.object({
    type: z.literal('end'),
    status: z.string() as z.ZodType<RunStatus>,
    time,
    traceBytes: z.int().optional(),
  }),
]);

export type JournalEntry = z.output<typeof entrySchema>;
export type Entry<Type extends JournalEntry['type']> = Extract<JournalEntry, { type: Type }>;

/** Digests of all that a task's result depends on. If one changes, the task runs again. */
export type Fingerprint = z.output<typeof fingerprint>;
