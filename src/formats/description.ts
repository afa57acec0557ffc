// allot's own description of a cluster: the same kind of tree as a shape, with counts for repeats.
import { z } from 'zod';

import type { Numbers } from '../cluster/membership.ts';
import type { Tree } from '../cluster/topology.ts';
import { invalid } from '../model/errors.ts';
import { joinHostlists, parseHostlist } from '../model/hostlist.ts';

import { LIMITS } from '../model/limits.ts';
import { describeMeter, type Meter, meterKey, meterSchema } from '../model/meters.ts';
import {
  compiled,
  type Complain,
  listOf,
  parse,
  placed,
  reading,
  text,
  timeLimit,
  within,
} from '../model/schema.ts';
import { bytesIn, isBytes, sizeSchema, typeSchema } from '../model/shape.ts';
import { attributesSchema } from '../model/terms.ts';
import { bytesPer } from '../model/units.ts';
import type { Source } from './document.ts';
import { type AlikeVertices, expand } from './expand.ts';
import { gpuProblem } from './gpus.ts';

/** One level only. Reading level by level lets zod compile the schema, which is far faster. */
export const vertexSchema = z.strictObject({
  type: typeSchema.refine((type) => type !== 'slot', 'is reserved for requests.'),
  count: z.int().min(0).optional(),
  names: listOf(text.transform(reading(parseHostlist)))
    .transform(reading(joinHostlists))
    .optional(),
  size: sizeSchema.optional(),
  unit: z.string().optional(),
  attributes: attributesSchema
    .refine(({ maxTime }) => maxTime === undefined || timeLimit.safeParse(maxTime).success, {
      error: 'must be a duration with a unit, such as "48h". Leave it out for no limit.',
      path: ['maxTime'],
    })
    .optional(),
  with: listOf(z.unknown()).optional(),
});

const quickVertexSchema = compiled(vertexSchema);

export const topSchema = z.strictObject({
  elastic: z.boolean().default(false),
  resources: listOf(z.unknown()).default([]),
  meters: z.array(meterSchema).default([]),
});

export function readDescription(
  { value, complain }: Source,
  numbers?: Numbers,
): { tree: Tree; meters: Meter[]; elastic: boolean } {
  const { resources, meters, elastic } = parse(topSchema, value, complain);
  const keys = new Set<string>();
  const twice = meters.findIndex((meter) => keys.size === keys.add(meterKey(meter)).size);
  if (twice >= 0)
    throw complain(`${describeMeter(meters[twice]!)} is declared twice.`, ['meters', twice]);

  const inResources = within(complain, 'resources');
  const entries = readEntries(resources, inResources, 1, new Map());
  return { tree: placed(inResources, () => expand(entries, numbers)), meters, elastic };
}

/** A large site repeats a few kinds of node, so the contents of each kind are read once, into `kinds`. */
function readEntries(
  values: readonly unknown[],
  outer: Complain,
  depth: number,
  kinds: Map<string, AlikeVertices[]>,
  isInGpu = false,
): AlikeVertices[] {
  return values.map((value, index) => {
    const complain = within(outer, index);
    if (depth > LIMITS.depth) throw complain(`is nested more than ${LIMITS.depth} deep.`, []);
    const given = parse(quickVertexSchema, value, complain);
    const problem = gpuProblem(given.type, given.size !== undefined, isInGpu);
    if (problem) throw complain(problem, []);
    const kind = given.type === 'node' ? JSON.stringify(given.with ?? []) : '';
    const children =
      kinds.get(kind) ??
      readEntries(
        given.with ?? [],
        within(complain, 'with'),
        depth + 1,
        kinds,
        isInGpu || given.type === 'gpu',
      );
    if (kind) kinds.set(kind, children);
    return placed(complain, () => entryOf(given, children));
  });
}

function entryOf(given: z.output<typeof vertexSchema>, children: AlikeVertices[]): AlikeVertices {
  const { type, names, count = names?.count ?? 1, attributes } = given;
  if (names && names.count !== count) {
    throw invalid(`names has ${names.count} names, but count is ${count}. Leave count out.`);
  }

  if (given.size !== undefined && children.length > 0) throw invalid('only a leaf has a size.');

  if (given.size === undefined && !isBytes(type))
    return { type, count, names, attributes, with: children };

  const leaf = (times: number, size: number, unit?: string): AlikeVertices => ({
    type,
    count: times,
    names,
    attributes,
    with: [],
    size,
    unit,
  });
  // As in a shape, a count of memory with no size is so many of its unit.
  if (given.size === undefined) {
    if (given.count === undefined) throw invalid('needs a size, as in size: 256 GB.');
    return leaf(1, count, given.unit ?? 'GB');
  }
  const bytes = bytesIn({ type, size: given.size, unit: given.unit });
  if (bytes === undefined) return leaf(count, Number(given.size));
  const unit = given.unit && bytesPer(given.unit) ? given.unit : 'GB';
  return leaf(count, bytes / bytesPer(unit)!, unit);
}
