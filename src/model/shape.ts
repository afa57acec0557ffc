import { z } from 'zod';
import { DIMENSIONS, SIZE_FIELDS } from './dimensions.ts';
import { type Count, countSchema, fractionalCountSchema, isFraction, leastOf } from './count.ts';
import { counted } from '../lib/counted.ts';
import { invalid } from './errors.ts';
import { LIMITS } from './limits.ts';
import {
  compiled,
  listOf,
  numberOrText,
  type Parser,
  reading,
  readSaneSize,
  word,
} from './schema.ts';
import { asList, requiresSchema, type Term } from './terms.ts';
import { bytesPer, formatSize, GB } from './units.ts';

/** A request for resources, as a tree. See docs/reference/shapes.md for the rules. */
export interface Shape {
  /** Free text, but for `slot`. A root with none asks for all of its `with`. */
  type?: string;
  /** So many different vertices; or, of a sized type, so many of its unit. 0.25 is a quarter of one leaf. */
  count?: Count;
  /** So many copies of `with`, which may share a vertex. */
  replicas?: Count;
  /** An amount of a sized type, such as `'32 GB'`. */
  size?: number | string;
  /** What a `count` or a bare `size` counts, such as `'MB'`. */
  unit?: string;
  exclusive?: boolean;
  requires?: readonly Term[];
  with?: Shape | readonly Shape[];
}

const SIZED_TYPES = SIZE_FIELDS.flatMap((field) => DIMENSIONS[field].leaf ?? []);

/** Types that are measured in bytes whatever a cluster says of them. */
export function isBytes(type: string | undefined): boolean {
  return SIZED_TYPES.includes(type!);
}

export function childrenOf(shape: Shape): readonly Shape[] {
  return asList(shape.with);
}

/** How many times a vertex stands in its parent; of a range, the least. */
export function timesOf(shape: Shape): number {
  return leastOf(shape.replicas ?? shape.count);
}

/**
 * Whether a vertex is taken whole. One with no contents is; any other does as it says, or else as the
 * nearest slot above it. A slot is no vertex of the cluster, and passes its answer down to its contents.
 */
export function isExclusive(vertex: Shape, inExclusiveSlot: boolean): boolean {
  if (vertex.type === 'slot') return vertex.exclusive ?? true;
  return vertex.exclusive ?? (inExclusiveSlot || childrenOf(vertex).length === 0);
}

export function hasType(shape: Shape, type: string): boolean {
  return shape.type === type || childrenOf(shape).some((child) => hasType(child, type));
}

/** The bytes that a vertex's `size` stands for; undefined if that is a plain number. */
export function bytesIn({ type, size, unit }: Shape): number | undefined {
  if (size === undefined) return undefined;
  if (typeof size === 'string' && Number.isNaN(Number(size))) return readSaneSize(size);
  const scale = unit === undefined ? undefined : bytesPer(unit);
  if (scale !== undefined) return Math.round(Number(size) * scale);
  return isBytes(type) ? readSaneSize(size) : undefined;
}

/** The least bytes that a leaf such as memory asks for. */
export function leastBytesOf(leaf: Shape): number {
  return bytesIn(leaf) ?? timesOf(leaf) * (bytesPer(leaf.unit ?? '') ?? GB);
}

/** `2 nodes with 8 cores, 32 GB memory`. */
export function describeShape(shape: Shape): string {
  const { type, size, replicas, exclusive } = shape;
  const children = childrenOf(shape).map((child) =>
    child.with ? `(${describeShape(child)})` : describeShape(child),
  );
  if (type === undefined) return childrenOf(shape).map(describeShape).join(', and ');
  if (size !== undefined || isBytes(type)) {
    const inBytes = isBytes(type) || bytesIn(shape) !== undefined;
    return `${inBytes ? formatSize(leastBytesOf(shape)) : size} ${type}`;
  }
  const noun = `${exclusive && shape.with ? 'exclusive ' : ''}${type}${replicas ? ' replica' : ''}`;
  const head = counted(timesOf(shape), noun);
  return children.length > 0 ? `${head} with ${children.join(', ')}` : head;
}

/** compspec's examples write `cores`. */
export const typeSchema = word.transform((type) => (type === 'cores' ? 'core' : type));

export const sizeSchema = numberOrText('"32 GB"').refine((size) => !(Number(size) <= 0), {
  error: 'must be above 0.',
});

/** The fields of a vertex, for schemas that add their own. */
export const vertexFields = {
  type: typeSchema.optional(),
  count: fractionalCountSchema.optional(),
  replicas: countSchema.optional(),
  size: sizeSchema.optional(),
  unit: z.string().optional(),
  exclusive: z.boolean().optional(),
  requires: requiresSchema.optional(),
  with: listOf(z.lazy((): z.ZodType<Shape> => childSchema)).optional(),
};

/** Checks how a vertex's fields go together. */
export function checkVertex<Vertex extends Shape>(vertex: Vertex): Vertex {
  const { type, count, replicas, size, unit, exclusive } = vertex;
  const isLeaf = childrenOf(vertex).length === 0;
  const amounts = [count, replicas, size].filter((amount) => amount !== undefined);
  if (amounts.length > 1) throw invalid('give only one of count, replicas and size.');
  if (type === undefined && (isLeaf || amounts.length > 0 || exclusive)) {
    throw invalid('needs a type, as in { type: node }.');
  }
  if (isLeaf && type === 'slot') throw invalid('a slot needs contents, under with.');
  if (!isLeaf && isFraction(count))
    throw invalid(
      `only a leaf can have a count of ${count}. Give a whole number, and put the fraction under with.`,
    );
  if (!isLeaf && size !== undefined) throw invalid('only a leaf has a size. Move it under with.');
  if (isBytes(type) && unit && !bytesPer(unit)) throw invalid(`"${unit}" is not a unit of size.`);
  if (!isLeaf && depthOf(vertex) > LIMITS.depth)
    throw invalid(`is nested more than ${LIMITS.depth} deep.`);
  bytesIn(vertex);
  return vertex;
}

function depthOf(shape: Shape): number {
  return 1 + childrenOf(shape).reduce((most, child) => Math.max(most, depthOf(child)), 0);
}

const childSchema = z
  .strictObject({ ...vertexFields, type: typeSchema })
  .transform(reading(checkVertex));

export const shapeSchema = z
  .strictObject(vertexFields)
  .transform(reading(checkVertex)) as z.ZodType<Shape, Shape>;

/** zod compiles no schema that is recursive, so here each vertex is parsed by a call of its own. */
function vertexParser(type: z.ZodType<string | undefined>): Parser<Shape> {
  const nested = <Value>(parserOf: () => Parser<Value>): z.ZodType<Value> =>
    z.unknown().transform((input, context) => {
      const { data, success } = parserOf().safeParse(input);
      if (!success) context.issues.push({ code: 'custom', input });
      return data!;
    });
  const fields = {
    ...vertexFields,
    type,
    requires: nested(() => requiresSchema).optional(),
    with: listOf(nested(() => (childParser ??= vertexParser(typeSchema)))).optional(),
  };
  return compiled(z.strictObject(fields).transform(reading(checkVertex)) as z.ZodType<Shape>);
}

let rootParser: Parser<Shape> | undefined;
let childParser: Parser<Shape> | undefined;

/** `shapeSchema` for a hot path. That one still words each failure. */
export const shapeParser: Parser<Shape> = {
  safeParse(value, params) {
    const quick = (rootParser ??= vertexParser(vertexFields.type)).safeParse(value, params);
    return quick.success ? quick : shapeSchema.safeParse(value, params);
  },
};
