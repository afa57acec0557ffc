import { WHOLE } from '../model/count.ts';
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { isBytes } from '../model/shape.ts';
import { suggest } from '../lib/suggest.ts';
import { asList, type Attributes, type Value } from '../model/terms.ts';
import { bytesPer, GB, MB } from '../model/units.ts';
import type { Core } from './core.ts';

/** What a vertex is called and says of itself. Vertices that are alike may share one label. */
export interface Label {
  readonly type: string;
  readonly name: string;
  /** The number in R and in `CUDA_VISIBLE_DEVICES`. */
  readonly id: number;
  /** Of a node: Flux's execution target. */
  readonly rank?: number;
  /** Of a sized leaf: so many of `unit`. */
  readonly size?: number;
  readonly unit?: string;
  readonly attributes?: Attributes;
}

/** A vertex is an index into `labelIds` and `parents`, in depth-first order. Vertex 0 is a nameless root. */
export interface Tree {
  readonly labels: readonly Label[];
  readonly labelIds: Int32Array;
  readonly parents: Int32Array;
}

/** A tree in which each vertex has a label of its own. */
export function treeOf(labels: readonly Label[], parents: ArrayLike<number>): Tree {
  return {
    labels,
    labelIds: new Int32Array(labels.length).map((_, id) => id),
    parents: Int32Array.from(parents),
  };
}

export const ROOT_LABEL: Label = { type: '', name: '', id: 0 };

/** One type, which is one table of the core. The core's amounts are MiB for a type in bytes, and thousandths for a counted leaf. */
export interface VertexType {
  readonly name: string;
  readonly table: number;
  /** By row. */
  vertices: Int32Array;
  isLeaf: boolean;
  isSized: boolean;
  /** A leaf with no size: a device, which is taken whole or in shares. */
  isCounted: boolean;
  inBytes: boolean;
  underNode: boolean;
  /** The core's amount for a `count` of one. */
  unit: number;
}

/** Where another tree is joined on: its vertex `shared` is this one's `vertex`. */
export interface Tip {
  readonly vertex: number;
  readonly shared: number;
}

/** The facts of a cluster: names, attributes and where each vertex stands in the core. */
export class Topology {
  parents: Int32Array;
  readonly types = new Map<string, VertexType>();
  readonly tables: VertexType[] = [];
  rows: Int32Array;
  readonly #labels: Label[];
  #labelIds: Int32Array;
  /** By label id. */
  #tableOf: Int32Array;
  /** By the tables of a parent and of a child, whether there is such a pair. */
  readonly #edges: Uint8Array;

  readonly #children = new Map<number, Map<string, number>>();
  #values?: Map<string, Set<Value>>;
  #nodesByName?: Map<string, number>;

  constructor(tree: Tree) {
    const { labels, labelIds, parents } = tree;
    this.#labels = [...labels];
    this.#labelIds = labelIds;
    this.parents = parents;
    this.rows = new Int32Array(parents.length);
    this.#tableOf = new Int32Array(labels.length).map((_, id) => this.#classify(labels[id]!).table);

    const counts = new Int32Array(this.tables.length);
    const edges = (this.#edges = new Uint8Array(this.tables.length ** 2));
    numberRows(tree, this.#tableOf, this.rows, counts, edges);
    for (const type of this.tables) type.vertices = new Int32Array(counts[type.table]!);
    listVertices(
      labelIds,
      this.#tableOf,
      this.rows,
      this.tables.map(({ vertices }) => vertices),
    );

    const childrenOf = ({ table }: VertexType): VertexType[] =>
      this.tables.filter((child) => edges[table * counts.length + child.table]);
    const markUnderNode = (type: VertexType): void => {
      if (type.underNode) return;
      type.underNode = true;
      childrenOf(type).forEach(markUnderNode);
    };
    for (const type of this.tables) {
      type.isLeaf &&= childrenOf(type).length === 0;
      type.isCounted = type.isLeaf && !type.isSized;
      if (type.isCounted) type.unit = WHOLE;
    }
    for (const type of this.tables)
      if (type.name === 'node') childrenOf(type).forEach(markUnderNode);
  }

  get tree(): Tree {
    return { labels: this.#labels, labelIds: this.#labelIds, parents: this.parents };
  }

  /** `room` has the most rows that each table may come to have. */
  loadInto(core: Core, room?: readonly number[]): void {
    for (const { table, isLeaf, isCounted, vertices } of this.tables)
      core.addTable(isLeaf, isCounted, room?.[table] ?? vertices.length, this.tables.length);
    this.loadVertices(core, 0, 0);
  }

  /**
   * Loads the vertices from one on, none of which has a label before `firstLabel`. Neighbouring
   * siblings that are alike, such as a socket's cores, go in one call.
   */
  loadVertices(core: Core, from: number, firstLabel: number): void {
    const { tables, parents, rows } = this;
    const [labelIds, tableOf] = [this.#labelIds, this.#tableOf];
    const sizes = Float64Array.from(this.#labels.slice(firstLabel), (label, at) =>
      capacityOf(label, tables[tableOf[firstLabel + at]!]!),
    );

    for (let first = from, end = from + 1; first < parents.length; first = end++) {
      const parent = parents[first]!;
      const table = tableOf[labelIds[first]!]!;
      const size = sizes[labelIds[first]! - firstLabel]!;
      while (
        end < parents.length &&
        parents[end] === parent &&
        tableOf[labelIds[end]!] === table &&
        sizes[labelIds[end]! - firstLabel] === size
      )
        end++;
      core.addVertices(table, tableOf[labelIds[parent]!]!, rows[parent]!, end - first, size);
    }
  }

  /**
   * The vertex, on the way to the last one, to which `append` could add another tree's nodes. There is
   * none if they would not come last, would change what is known of a type, or have too little `room`.
   */
  tipFor(other: Tree, room: readonly number[]): Tip | undefined {
    const labelAt = (at: number): Label => other.labels[other.labelIds[at]!]!;
    let [vertex, shared] = [0, 0];
    for (let at = 1; at < other.parents.length; at++) {
      if (other.parents[at]! < shared) return undefined;
      const { type, name } = labelAt(at);
      const isBeside = other.parents[at] === shared && type !== 'node';
      const same = isBeside ? this.#childrenOf(vertex).get(name) : undefined;
      if (same === undefined) continue;
      if (at > shared + 1 || this.labelOf(same).type !== type) return undefined;
      [vertex, shared] = [same, at];
    }
    let last = this.parents.length - 1;
    while (last > vertex) last = this.parents[last]!;
    if (last !== vertex) return undefined;

    const counts = this.tables.map(({ vertices }) => vertices.length);
    for (let at = shared + 1; at < other.parents.length; at++) {
      const label = labelAt(at);
      const type = this.types.get(label.type);
      const parent = this.types.get(labelAt(other.parents[at]!).type)!;
      if (!type || !this.#edges[parent.table * counts.length + type.table]) return undefined;
      if (label.size !== undefined && !type.isSized) return undefined;
      if (++counts[type.table]! > room[type.table]!) return undefined;
    }
    return { vertex, shared };
  }

  /** Adds another tree's nodes at the end. No vertex and no row that there is changes its number. */
  append({ labels, labelIds, parents }: Tree, { vertex: tip, shared }: Tip): void {
    const shift = this.parents.length - shared - 1;
    const labelShift = this.#labels.length;
    for (const label of labels) {
      this.#tableOf = pushed(this.#tableOf, this.types.get(label.type)!.table);
      this.#labels.push(label);
      if (this.#values) addValues(this.#values, label.attributes ?? {});
    }
    for (let at = shared + 1; at < parents.length; at++) {
      const parent = parents[at] === shared ? tip : parents[at]! + shift;
      this.parents = pushed(this.parents, parent);
      this.#labelIds = pushed(this.#labelIds, labelIds[at]! + labelShift);
      const [vertex, type] = [at + shift, this.typeOf(at + shift)];
      this.rows = pushed(this.rows, type.vertices.length);
      type.vertices = pushed(type.vertices, vertex);
      const { name } = this.labelOf(vertex);
      this.#children.get(parent)?.set(name, vertex);
      if (type.name === 'node') this.#nodesByName?.set(name, vertex);
    }
  }

  #classify({ type: name, size, unit }: Label): VertexType {
    const type = this.types.get(name) ?? this.#addType(name);
    if (size !== undefined && !type.isSized) {
      const scale = isBytes(name) ? GB : bytesPer(unit ?? '');
      Object.assign(type, { isSized: true, inBytes: !!scale, unit: scale ? scale / MB : 1 });
    }
    return type;
  }

  #addType(name: string): VertexType {
    const table = this.tables.length;
    if (table > LIMITS.types) throw invalid(`a cluster may have ${LIMITS.types} types at most.`);
    const type: VertexType = {
      name,
      table,
      vertices: new Int32Array(),
      isLeaf: table > 0,
      isSized: false,
      isCounted: false,
      inBytes: false,
      underNode: false,
      unit: 1,
    };
    this.types.set(name, type);
    this.tables.push(type);
    return type;
  }

  labelOf(vertex: number): Label {
    return this.#labels[this.#labelIds[vertex]!]!;
  }

  typeOf(vertex: number): VertexType {
    return this.tables[this.#tableOf[this.#labelIds[vertex]!]!]!;
  }

  /** The core's amount for the whole of a vertex. */
  sizeOf(vertex: number): number {
    return capacityOf(this.labelOf(vertex), this.typeOf(vertex));
  }

  /** The first vertex after the subtree of this one. */
  endOf(vertex: number): number {
    let end = vertex + 1;
    while (end < this.parents.length && this.parents[end]! >= vertex) end++;
    return end;
  }

  /** The vertices of a type in a subtree, its top included. */
  within(vertex: number, type: VertexType): number[] {
    const found: number[] = [];
    for (let at = vertex, end = this.endOf(vertex); at < end; at++) {
      if (this.typeOf(at) === type) found.push(at);
    }
    return found;
  }

  /** The node at or above a vertex. */
  nodeOf(vertex: number): number | undefined {
    for (let at = vertex; at > 0; at = this.parents[at]!) {
      if (this.labelOf(at).type === 'node') return at;
    }
    return undefined;
  }

  pathOf(vertex: number): string {
    return vertex === 0 ? '' : `${this.pathOf(this.parents[vertex]!)}/${this.labelOf(vertex).name}`;
  }

  /** The vertex at a path, or the node of that name. */
  find(path: string): number {
    return this.#walk(path, (name, known, isNode) => {
      const problem = isNode
        ? `there is no node "${name}"`
        : `there is no "${name}" in the path ${path}`;
      throw invalid(`${problem}. ${suggest(name, known.keys())}`);
    });
  }

  tryFind(path: string): number | undefined {
    return this.#walk(path, () => undefined);
  }

  #walk<Missing>(
    path: string,
    missing: (name: string, known: ReadonlyMap<string, number>, isNode: boolean) => Missing,
  ): number | Missing {
    let vertex = 0;
    for (const [at, name] of path.split('/').entries()) {
      if (!name) continue;
      const known = at === 0 ? this.nodes : this.#childrenOf(vertex);
      if (!known.has(name)) return missing(name, known, at === 0);
      vertex = known.get(name)!;
    }
    return vertex;
  }

  /** By name. */
  get nodes(): ReadonlyMap<string, number> {
    const nodes = this.types.get('node')?.vertices ?? [];
    return (this.#nodesByName ??= new Map(Array.from(nodes, (at) => [this.labelOf(at).name, at])));
  }

  #childrenOf(parent: number): Map<string, number> {
    let children = this.#children.get(parent);
    if (!children) {
      this.#children.set(parent, (children = new Map()));
      for (let at = parent + 1; this.parents[at] === parent; at = this.endOf(at)) {
        children.set(this.labelOf(at).name, at);
      }
    }
    return children;
  }

  /** An attribute of a vertex or its nearest ancestor that has it. Nodes add `hostname` and `rank`. */
  attribute(vertex: number, field: string): Attributes[string] | undefined {
    for (let at = vertex; at > 0; at = this.parents[at]!) {
      const { type, name, rank, attributes } = this.labelOf(at);
      if (attributes && Object.hasOwn(attributes, field)) return attributes[field];
      if (type === 'node' && field === 'hostname') return name;
      if (type === 'node' && field === 'rank') return rank ?? this.rows[at];
    }
    return undefined;
  }

  /** Every value that is stated anywhere, by field. */
  get values(): ReadonlyMap<string, ReadonlySet<Value>> {
    if (this.#values) return this.#values;
    const values = new Map<string, Set<Value>>();
    const stated = new Set<Attributes>();
    for (const { attributes } of this.#labels) if (attributes) stated.add(attributes);
    for (const attributes of stated) addValues(values, attributes);
    return (this.#values = values);
  }
}

function addValues(values: Map<string, Set<Value>>, attributes: Attributes): void {
  for (const [field, value] of Object.entries(attributes)) {
    if (!values.has(field)) values.set(field, new Set());
    for (const one of asList(value)) values.get(field)!.add(one);
  }
}

/** A longer view of the same memory, or of a copy with twice the room. */
function pushed(array: Int32Array, value: number): Int32Array {
  const { length, buffer, byteLength } = array;
  const isFull = byteLength === buffer.byteLength;
  const longer = new Int32Array(
    isFull ? new ArrayBuffer(2 * byteLength + 4) : buffer,
    0,
    length + 1,
  );
  if (isFull) longer.set(array);
  longer[length] = value;
  return longer;
}

function capacityOf(label: Label, type: VertexType): number {
  if (type.isCounted) return WHOLE;
  return type.isLeaf ? Math.floor((label.size ?? 1) * scaleOf(label, type)) : 1;
}

/** One of the core's amounts as users see it: in bytes, in devices, or in the type's own unit. */
export function toUnits(amount: number, type: VertexType): number {
  return type.inBytes ? amount * MB : type.isCounted ? amount / WHOLE : amount;
}

export function fromUnits(amount: number, type: VertexType): number {
  return type.inBytes ? amount / MB : type.isCounted ? Math.round(amount * WHOLE) : amount;
}

/** The core's amount for one of the unit that a sized leaf's label states. */
export function scaleOf({ unit = '' }: Label, type: VertexType): number {
  const bytes = type.inBytes ? bytesPer(unit) : undefined;
  return bytes ? bytes / MB : type.unit;
}

/** Fills each vertex's row, each table's count, and the matrix of which tables are parents of which. */
function numberRows(
  { labelIds, parents }: Tree,
  tableOf: Int32Array,
  rows: Int32Array,
  counts: Int32Array,
  edges: Uint8Array,
): void {
  counts[0] = 1;
  for (let vertex = 1; vertex < parents.length; vertex++) {
    const table = tableOf[labelIds[vertex]!]!;
    rows[vertex] = counts[table]!++;
    edges[tableOf[labelIds[parents[vertex]!]!]! * counts.length + table] = 1;
  }
}

function listVertices(
  labelIds: Int32Array,
  tableOf: Int32Array,
  rows: Int32Array,
  byTable: readonly Int32Array[],
): void {
  for (let vertex = 0; vertex < rows.length; vertex++)
    byTable[tableOf[labelIds[vertex]!]!]![rows[vertex]!] = vertex;
}
