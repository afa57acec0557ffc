// allot's own description of a cluster: the same kind of tree as a shape, with counts for repeats.
import { z } from 'zod';
import { type Label, ROOT_LABEL, type Tree } from '../cluster/topology.ts';
import { invalid } from '../model/errors.ts';
import { expandHostlist } from '../model/hostlist.ts';
import { LIMITS } from '../model/limits.ts';
import { describeMeter, meterKey, meterSchema } from '../model/meters.ts';
import { listOf, reading, text } from '../model/schema.ts';
import { bytesIn, isBytes, sizeSchema, typeSchema } from '../model/shape.ts';
import { type Attributes, attributesSchema, magnitude } from '../model/terms.ts';
import { bytesPer, GB } from '../model/units.ts';

/** So many vertices that are alike. */
export interface VertexDescription {
  type: string;
  /** One by default. They are named by type and number: `node0`, `node1`, … */
  count?: number;
  /** Host lists, such as `'gpu[01-32]'`, in place of `count`. */
  names?: string | readonly string[];
  /** Makes a leaf divisible: `'256 GB'`, or a plain number. */
  size?: number | string;
  unit?: string;
  attributes?: Attributes;
  with?: VertexDescription | readonly VertexDescription[];
}

export interface ClusterDescription {
  resources?: VertexDescription | readonly VertexDescription[];
  meters?: readonly z.input<typeof meterSchema>[];
}

interface Entry extends Pick<Label, 'type' | 'size' | 'unit' | 'attributes'> {
  count: number;
  names?: string[];
  with: Entry[];
}

const fields = z.strictObject({
  type: typeSchema.refine((type) => type !== 'slot', 'is reserved for requests.'),
  count: z.int().min(0).optional(),
  names: listOf(text.transform(reading(expandHostlist)))
    .transform((lists) => lists.flat())
    .optional(),
  size: sizeSchema.optional(),
  unit: z.string().optional(),
  attributes: attributesSchema
    .refine(({ maxTime = 0 }) => magnitude('maxTime', String(maxTime)) !== undefined, {
      error: 'must be a duration, such as "48h". Leave it out for no limit.',
      path: ['maxTime'],
    })
    .optional(),
  with: listOf(z.lazy((): z.ZodType<Entry> => entrySchema)).optional(),
});

const entrySchema = fields.transform(reading(entryOf));

function entryOf(given: z.output<typeof fields>): Entry {
  const { type, names, count = names?.length ?? 1, attributes, with: children = [] } = given;
  if (names && names.length !== count) {
    throw invalid(`names has ${names.length} names, but count is ${count}. Leave count out.`);
  }
  if (names?.some((name) => name.includes('/'))) throw invalid('a name cannot hold a slash.');
  if (given.size !== undefined && children.length > 0) throw invalid('only a leaf has a size.');

  const entry = { type, count, names, attributes, with: children };
  // As in a shape, a count of memory with no size is so many of its unit.
  if (given.size === undefined && isBytes(type)) {
    if (given.count === undefined) throw invalid('needs a size, as in size: 256 GB.');
    return { ...entry, count: 1, size: count, unit: given.unit ?? 'GB' };
  }
  const bytes = bytesIn({ type, size: given.size, unit: given.unit });
  if (bytes === undefined)
    return { ...entry, size: given.size === undefined ? undefined : Number(given.size) };
  const unit = given.unit && bytesPer(given.unit) ? given.unit : 'GB';
  return { ...entry, size: bytes / (bytesPer(unit) ?? GB), unit };
}

export const descriptionSchema = z.strictObject({
  resources: listOf(entrySchema).default([]).transform(reading(treeOf)),
  meters: z
    .array(meterSchema)
    .default([])
    .transform(
      reading((meters) => {
        const keys = new Set<string>();
        const twice = meters.find((meter) => keys.size === keys.add(meterKey(meter)).size);
        if (twice) throw invalid(`${describeMeter(twice)} is declared twice.`);
        return meters;
      }),
    ),
});

function countVertices(entries: readonly Entry[]): number {
  return entries.reduce((sum, entry) => sum + entry.count * (1 + countVertices(entry.with)), 0);
}

function treeOf(entries: Entry[]): Tree {
  const isRooted = entries.every(({ type }) => type === 'cluster');
  const top = isRooted ? entries : [{ type: 'cluster', count: 1, with: entries }];
  const total = 1 + countVertices(top);
  if (total > LIMITS.vertices) {
    throw invalid(`this makes ${total} vertices, and the limit is ${LIMITS.vertices}.`);
  }

  const tree = new Expansion(total);
  tree.add(top, 0, new Map());
  return tree;
}

/** Writes entries out as vertices. Nodes are numbered through the cluster, their parts per node. */
class Expansion implements Tree {
  readonly labels: Label[];
  readonly parents: Int32Array;
  #length = 1;
  readonly #names = new Set<string>();
  /** Where the contents of an entry's first node stand; its other nodes repeat them. */
  readonly #firstNodes = new Map<Entry, { node: number; end: number }>();

  constructor(total: number) {
    this.labels = new Array<Label>(total).fill(ROOT_LABEL);
    this.parents = new Int32Array(total);
  }

  add(entries: readonly Entry[], parent: number, numbers: Map<string, number>): void {
    for (const entry of entries) {
      const { type, size, unit, attributes } = entry;
      for (let i = 0; i < entry.count; i++) {
        const id = numbers.get(type) ?? 0;
        numbers.set(type, id + 1);
        const name = entry.names?.[i] ?? type + id;
        const vertex = this.#push({ type, name, id, size, unit, attributes }, parent);
        if (type === 'node') this.#addContents(entry, vertex);
        else this.add(entry.with, vertex, numbers);
      }
    }
  }

  #addContents(entry: Entry, node: number): void {
    const first = this.#firstNodes.get(entry);
    if (!first) {
      this.add(entry.with, node, new Map());
      this.#firstNodes.set(entry, { node, end: this.#length });
      return;
    }
    for (let at = first.node + 1; at < first.end; at++) {
      this.labels[this.#length] = this.labels[at]!;
      this.parents[this.#length++] = this.parents[at]! - first.node + node;
    }
  }

  #push(label: Label, parent: number): number {
    const key = `${label.type === 'node' ? '' : parent}/${label.name}`;
    if (this.#names.has(key)) throw invalid(`the name ${label.name} is used twice.`);
    this.#names.add(key);
    this.labels[this.#length] = label;
    this.parents[this.#length] = parent;
    return this.#length++;
  }
}
