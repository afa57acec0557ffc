import { z } from 'zod';
import { invalid } from './errors.ts';
import { consumptionSchema } from './meters.ts';
import { placementFields, queueSchema } from './placement.ts';
import { resourcesSchema } from './resources.ts';
import { anyEnvironment, duration, listOf, numberOrText, reading, text, word } from './schema.ts';
import { type Shape, shapeSchema } from './shape.ts';
import { parseSize } from './units.ts';

const id = z.union([z.string(), z.number()]).transform(String);
const ids = z.union([id, z.array(id)]);

/** Resource ids by type, either directly or under a role. */
const usesSchema = z.record(
  word,
  z.union([ids, z.record(word, ids)], { error: 'must be an id, a list of ids, or a map of them.' }),
);

const commandSchema = z.union([word, z.array(text).min(1)], {
  error: 'must be a script, or a list of a program and its arguments.',
});

/** The host freezes what it hands to plugins, so it keeps a copy of the caller's data. */
function copyJson(data: unknown): unknown {
  if (data === undefined) return undefined;
  try {
    return JSON.parse(JSON.stringify(data));
  } catch {
    throw invalid('must be plain JSON.');
  }
}

const json = z.unknown().transform(reading(copyJson));

/** JSON under keys of the caller's choosing. */
export type Annotations = Readonly<Record<string, unknown>>;

export const annotationsSchema: z.ZodType<Annotations, Annotations> = z.record(word, json);

const imageSchema = word.refine(
  (name) => !/\s/.test(name.replace(/\{\{.*?\}\}/g, '')),
  'must be the name of an image, with no spaces, as in "ubuntu:24.04".',
);

/** The fields that a `beforeSubmit` patch has in common with a task, beside its amounts. */
export const patchableFields = {
  ...placementFields,
  /** Whose use it counts as. */
  account: text.optional(),
  /** The container image to run in, such as `ubuntu:24.04`. */
  image: imageSchema.optional(),
  /** Merged by key, and copied to the attempt, its failure and its record. */
  annotations: annotationsSchema.optional(),
  /** By executor, as in `{ slurm: { qos: 'high' } }`. Merged by key; each executor checks its own. */
  executorOptions: z.record(word, annotationsSchema).optional(),
};

const shapes = listOf(shapeSchema).refine((list) => list.length > 0, 'must not be empty.');

/**
 * Add `data` to this to type `task.data` throughout a program:
 * `declare module 'allot' { interface Register { data: { sample: string } } }`.
 */
export interface Register {}

/** The type of `task.data`. */
export type TaskData = Register extends { data: infer Data } ? Data : unknown;

export const taskSchema = z.strictObject({
  name: word,
  id: word.optional(),
  tag: text.optional(),
  labels: listOf(word).optional(),
  /** Text that changes when the task's use of resources may, such as a digest of its script. */
  variant: word.optional(),
  /** Whether its command is told its count of cpus, so that its result may depend on that. Left out if unknown. */
  readsCpus: z.boolean().optional(),
  resources: resourcesSchema.optional(),
  /** Fit lowers each amount to at most this, whoever chose it. */
  maxResources: resourcesSchema.optional(),
  /** A forecast of how long it runs, for backfill only. */
  expectedTime: duration.optional(),
  shape: shapes
    .transform((list): Shape | Shape[] => (list.length > 1 ? list : list[0]!))
    .optional(),
  consumes: z.array(consumptionSchema).optional(),
  uses: usesSchema.optional(),
  priority: z.number().optional(),
  preemptible: z.boolean().optional(),
  queue: queueSchema.optional(),
  inputSize: numberOrText('"2 GB"').transform(reading(parseSize)).optional(),
  command: commandSchema.optional(),
  env: anyEnvironment.optional(),
  cwd: word.optional(),
  ...patchableFields,
  data: json.optional(),
});

/** A piece of work and what it declares that it needs. */
export type Task = Readonly<Omit<z.output<typeof taskSchema>, 'data'> & { data?: TaskData }>;

/** A {@link Task} as people write it, with units as text. */
export type TaskInput = Omit<z.input<typeof taskSchema>, 'data'> & { data?: TaskData };

/** A task's name in traces and messages: `align (sample1)`. */
export function titleOf({ name, tag }: Pick<Task, 'name' | 'tag'>): string {
  return tag === undefined ? name : `${name} (${tag})`;
}
