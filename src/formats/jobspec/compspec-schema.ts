// What may be written in the next-generation dialect (compspec/jobspec), with allot's additions.
import { z } from 'zod';
import { keyed } from '../../lib/keyed.ts';
import { RESOURCE_FIELDS } from '../../model/dimensions.ts';
import { invalid } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import { defined } from '../../lib/plain.ts';
import { type Resources, resourcesSchema } from '../../model/resources.ts';
import { environment, listOf, reading, text, timeLimit, word } from '../../model/schema.ts';
import { checkVertex, type Shape, vertexFields } from '../../model/shape.ts';
import { placementFields } from '../../model/placement.ts';
import { taskSchema } from '../../model/task.ts';
import { durationSchema } from './attributes.ts';

const name = text.pipe(word);

const attributesSchema = z.strictObject({
  duration: durationSchema.optional(),
  environment: environment.optional(),
  cwd: word.optional(),
  watch: z.boolean().optional(),
});

export type JobAttributes = z.output<typeof attributesSchema>;

/** A shape, flat amounts, or both, with the attributes that go with them. */
export interface Requested {
  shape?: Shape;
  resources: Resources;
  attributes: JobAttributes;
}

const demandSchema = z
  .strictObject({
    ...vertexFields,
    ...resourcesSchema.shape,
    time: timeLimit.optional(),
    attributes: attributesSchema.optional(),
    environment: environment.optional(),
    schedule: z.boolean().optional(),
  })
  .transform(
    reading((given): Requested => {
      const { attributes, environment: more, schedule, ...vertex } = given;
      for (const field of RESOURCE_FIELDS) delete vertex[field];
      return {
        shape: Object.keys(vertex).length > 0 ? checkVertex(vertex) : undefined,
        resources: defined(keyed(RESOURCE_FIELDS, (field) => given[field]) as Resources),
        attributes: { ...attributes, environment: { ...more, ...attributes?.environment } },
      };
    }),
  );

const resources = z
  .union([word, demandSchema], { error: 'must be the name of some resources, or a map of them.' })
  .optional();

const items = z.array(z.union([text, z.record(word, text)])).min(1);

const sheetSchema = z.strictObject({
  sheet: word,
  header: z.int().min(1).optional(),
  columns: listOf(name).optional(),
  comment: word.optional(),
  keep: z.boolean().optional(),
});

const namedList = z
  .record(word, z.array(text).min(1))
  .refine(
    (map) => Object.keys(map).length === 1,
    'must name one column, as in { region: [a, b] }.',
  );

const sourceSchema = z.union([word, items, sheetSchema, namedList], {
  error: 'must be the path of a sheet, a glob, a list, or a column with its values.',
});

/** One schema for both forms, so that a misspelt key is told as such. */
const eachMapSchema = sheetSchema
  .partial()
  .extend({ cross: z.array(sourceSchema).min(1).optional() })
  .transform(
    reading(({ cross, ...settings }): { cross: RowSource[] } | SheetSettings => {
      if (cross && Object.keys(settings).length === 0) return { cross };
      if (!cross && settings.sheet) return { ...settings, sheet: settings.sheet };
      throw invalid('give either cross, or sheet with its settings.');
    }),
  );

const dependencySchema = z.union(
  [
    name,
    z.strictObject({ task: name, by: listOf(name).optional(), optional: z.boolean().optional() }),
  ],
  {
    error: 'must be a name, or a map such as { task: align, by: sample }.',
  },
);

/** A jobspec gives these to all its tasks, and a group to those in it. */
const handedDown = {
  before: word.optional(),
  limit_threads: z.boolean().optional(),
  image: taskSchema.shape.image,
};

const shared = {
  ...handedDown,
  resources,
  /** Text names software, and a list is terms. */
  requires: z
    .union([word, placementFields.requires.unwrap()], {
      error: 'must be a name from the top-level requires, or a list of terms.',
    })
    .optional(),
  depends_on: listOf(dependencySchema).optional(),
  attributes: attributesSchema.optional(),
};

const entrySchema = z.strictObject({
  ...taskSchema.shape,
  ...shared,
  name: name.optional(),
  replicas: z.int().min(1).max(LIMITS.tasks).optional(),
  each: z
    .union([word, items, eachMapSchema], {
      error:
        'must be the path of a sheet, a glob, a list of values or of maps, or a map with cross or sheet.',
    })
    .optional(),
  outputs: listOf(name).optional(),
  inputs: listOf(name).optional(),
  allow_failed: z.boolean().optional(),
  local: z.boolean().optional(),
  group: name.optional(),
});

const groupSchema = z.strictObject({
  ...taskSchema.pick({
    consumes: true,
    priority: true,
    queue: true,
    prefers: true,
    strategy: true,
    account: true,
  }).shape,
  ...shared,
  name,
  tasks: z.array(entrySchema).min(1),
});

const softwareSchema = z
  .strictObject({
    name,
    field: word.optional(),
    match: text.optional(),
    attribute: word.optional(),
    value: text.optional(),
  })
  .refine(
    ({ field, match, attribute, value }) =>
      (field === undefined) === (match === undefined) &&
      (attribute === undefined) === (value === undefined),
    'field goes with match, and attribute with value.',
  );

export const compspecSchema = z.strictObject({
  version: z.literal(1).optional(),
  name: name.optional(),
  ...handedDown,
  requires: z.record(word, listOf(softwareSchema)).default({}),
  resources: z.record(word, demandSchema).default({}),
  tasks: z.array(entrySchema).default([]),
  groups: z.array(groupSchema).default([]),
});

export type SheetSettings = z.output<typeof sheetSchema>;
export type RowSource = z.output<typeof sourceSchema>;
export type Compspec = z.output<typeof compspecSchema>;
export type Entry = z.output<typeof entrySchema>;
export type GroupEntry = z.output<typeof groupSchema>;
