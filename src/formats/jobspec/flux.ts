// Flux's jobspec (RFC 14 and 25) and its constraints (RFC 31).
import { z } from 'zod';
import { countSchema } from '../../model/count.ts';
import { joinHostlists, parseHostlist } from '../../model/hostlist.ts';
import { parseIdset } from '../../model/idset.ts';
import type { Jobspec } from '../../model/jobspec.ts';
import { LIMITS } from '../../model/limits.ts';
import {
  apart,
  compiled,
  type Complain,
  parse,
  reading,
  text,
  within,
  word,
} from '../../model/schema.ts';
import type { Shape } from '../../model/shape.ts';
import type { Task } from '../../model/task.ts';
import type { Term } from '../../model/terms.ts';
import { bytesPer, GB } from '../../model/units.ts';
import type { Source } from '../document.ts';
import { durationSchema } from './attributes.ts';

/** One level only, so that zod can compile it. */
const vertexSchema = compiled(
  z
    .strictObject({
      type: word,
      count: countSchema,
      unit: z.string().optional(),
      exclusive: z.boolean().optional(),
      label: text.optional(),
      id: text.optional(),
      with: z.array(z.unknown()).min(1).optional(),
    })
    .refine((vertex) => vertex.type !== 'slot' || (vertex.label !== undefined && vertex.with), {
      error: 'a slot needs a label, and contents under with.',
    }),
);

const property = text
  .pipe(z.string().regex(/^\^?[^!&'"^`|()]+$/, 'a property cannot hold any of ! & \' " ^ ` | ( ).'))
  .transform((name): Term => ({ field: name.replace('^', ''), exists: !name.startsWith('^') }));

const constraintSchema: z.ZodType<Term[]> = z
  .strictObject({
    properties: z.array(property).optional(),
    hostlist: z
      .array(text.transform(reading(parseHostlist)))
      .transform(reading(joinHostlists))
      .optional(),
    ranks: z.array(text.transform(reading(parseIdset))).optional(),
    and: z.array(z.lazy(() => constraintSchema)).optional(),
    or: z.array(z.lazy(() => constraintSchema)).optional(),
    not: z.array(z.lazy(() => constraintSchema)).optional(),
  })
  .transform(({ properties = [], hostlist, ranks, and = [], or, not }) => {
    const terms = [...properties, ...and.flat()];
    if (hostlist) terms.push({ field: 'hostname', match: hostlist.names() });
    if (ranks) {
      const ranges = ranks.flat().map(([min, max]) => ({ field: 'rank', min, max }));
      terms.push(ranges.length > 0 ? { or: ranges } : { field: 'rank', match: [] });
    }
    if (or) terms.push({ or: or.map((all) => ({ and: all })) });
    if (not) terms.push({ not: not.flat() });
    return terms;
  });

const environment = z.record(word, text.nullable()).optional();
const positive = z.int().min(1).optional();

const taskSchema = z.strictObject({
  command: z.array(text).min(1),
  slot: text,
  count: z
    .object({ per_slot: positive, per_resource: z.object({}).optional(), total: positive })
    .refine((count) => Object.keys(count).length === 1, {
      error: 'give exactly one of per_slot, per_resource and total.',
    }),
  attributes: z.object({ environment }).nullish(),
  distribution: z.string().optional(),
});

const systemSchema = z.object({
  duration: durationSchema.optional(),
  cwd: word.optional(),
  queue: word.optional(),
  environment,
  constraints: apart(constraintSchema).optional(),
  job: z.object({ name: text.optional() }).optional(),
  dependencies: z.unknown().optional(),
});

const fluxSchema = compiled(
  z.strictObject({
    version: z.int().min(1).max(9999),
    resources: z.array(z.unknown()).min(1),
    tasks: z.array(taskSchema).min(1),
    attributes: z
      .strictObject({ system: systemSchema.nullish(), user: z.unknown().optional() })
      .nullable(),
  }),
);

export function readFlux({ value, complain }: Source): Jobspec {
  const spec = parse(fluxSchema, value, complain);
  const system = spec.attributes?.system ?? {};
  const warnings: string[] = [];
  const warn = (warning: Error): void => void warnings.push(warning.message);
  const refusal =
    [system.dependencies ?? []].flat().length > 0
      ? complain(
          'allot cannot wait for other jobs. Remove this, and run it once they have ended.',
          ['attributes', 'system', 'dependencies'],
        ).message
      : undefined;

  const shape: Shape = {
    with: readVertices(spec.resources, within(complain, 'resources'), warn, 1),
  };
  if (system.constraints) shape.requires = system.constraints;
  const tasks = spec.tasks.map(({ command, attributes }, i): Task => {
    const variables = Object.entries({ ...system.environment, ...attributes?.environment });
    const set = variables.filter((entry): entry is [string, string] => entry[1] !== null);
    const unset = variables.flatMap(([name, value]) => (value === null ? ['-u', name] : []));
    const task: { -readonly [Key in keyof Task]: Task[Key] } = {
      name: system.job?.name ?? command[0]!,
      id: `task-${i + 1}`,
      command: unset.length > 0 ? ['env', ...unset, '--', ...command] : command,
      shape,
    };
    if (system.duration !== undefined) task.resources = { time: system.duration };
    if (system.queue !== undefined) task.queue = system.queue;
    if (system.cwd !== undefined) task.cwd = system.cwd;
    if (set.length > 0) task.env = Object.fromEntries(set);
    return task;
  });
  const stages = tasks.map((task) => ({
    name: task.name,
    tasks: [task],
    dependsOn: [],
    local: false,
  }));
  return {
    name: system.job?.name,
    tasks,
    stages,
    requires: [],
    warnings,
    ...(refusal && { refusal }),
  };
}

function readVertices(
  values: readonly unknown[],
  outer: Complain,
  warn: (warning: Error) => void,
  depth: number,
): Shape[] {
  return values.map((value, index) => {
    const complain = within(outer, index);
    if (depth > LIMITS.depth) throw complain(`is nested more than ${LIMITS.depth} deep.`, []);
    const { type, count, unit, exclusive, id, with: inside } = parse(vertexSchema, value, complain);

    // Fluxion heeds neither `unit` nor `id`. To answer as it does, nor do we, but we say so.
    if (unit && bytesPer(unit) !== GB) {
      const counted = type === 'memory' ? 'GB' : "the cluster's unit";
      warn(complain(`as in Fluxion, the count is taken as ${counted}, not ${unit}.`, ['unit']));
    }
    if (id !== undefined) warn(complain('as in Fluxion, id does not constrain the match.', ['id']));

    const shape: Shape = { type, count };
    if (exclusive !== undefined) shape.exclusive = exclusive;
    if (inside) shape.with = readVertices(inside, within(complain, 'with'), warn, depth + 1);
    return shape;
  });
}
