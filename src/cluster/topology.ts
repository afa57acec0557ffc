import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { isBytes } from '../model/shape.ts';
import { suggest } from '../model/suggest.ts';
import { asList, type Attributes, type Value } from '../model/terms.ts';
import { bytesPer, GB, MB } from '../model/units.ts';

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

/** A vertex is an index into these, in depth-first order. Vertex 0 is a nameless root. */
export interface Tree {
  readonly labels: readonly Label[];
  readonly parents: Int32Array;
}

export const ROOT_LABEL: Label = { type: '', name: '', id: 0 };

/** One type, which is one table of the core. The core's amounts are MiB for a type in bytes. */
export interface VertexType {
  readonly name: string;
  readonly table: number;
  /** By row. */
  vertices: Int32Array;
  isLeaf: boolean;
  isSized: boolean;
  inBytes: boolean;
  underNode: boolean;
  /** The core's amount for a `count` of one. */
  unit: number;
}

/** The fixed facts of a cluster: names, attributes and where each vertex stands in the core. */
export class Topology implements Tree {
  readonly labels: readonly Label[];
  readonly parents: Int32Array;
  readonly types = new Map<string, VertexType>();
  readonly tables: VertexType[] = [];
  readonly rows: Int32Array;
  readonly #tableOf: Uint16Array;
  readonly #children = new Map<number, Map<string, number>>();
  #values?: Map<string, Set<Value>>;
  #nodesByName?: Map<string, number>;

  constructor({ labels, parents }: Tree) {
    this.labels = labels;
    this.parents = parents;
    this.rows = new Int32Array(labels.length);
    this.#tableOf = new Uint16Array(labels.length);

    const counts: number[] = [];
    for (let vertex = 0; vertex < labels.length; vertex++) {
      const { table } = this.#classify(vertex);
      this.#tableOf[vertex] = table;
      this.rows[vertex] = counts[table] ?? 0;
      counts[table] = this.rows[vertex]! + 1;
    }
    for (const type of this.tables) type.vertices = new Int32Array(counts[type.table]!);
    for (let vertex = 0; vertex < labels.length; vertex++) {
      this.typeOf(vertex).vertices[this.rows[vertex]!] = vertex;
    }
  }

  #classify(vertex: number): VertexType {
    const { type: name, size, unit } = this.labels[vertex]!;
    const type = this.types.get(name) ?? this.#addType(name);
    if (size !== undefined && !type.isSized) {
      const scale = isBytes(name) ? GB : bytesPer(unit ?? '');
      Object.assign(type, { isSized: true, inBytes: !!scale, unit: scale ? scale / MB : 1 });
    }
    if (vertex > 0) {
      const parent = this.typeOf(this.parents[vertex]!);
      parent.isLeaf = false;
      type.underNode ||= parent.underNode || parent.name === 'node';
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
      inBytes: false,
      underNode: false,
      unit: 1,
    };
    this.types.set(name, type);
    this.tables.push(type);
    return type;
  }

  typeOf(vertex: number): VertexType {
    return this.tables[this.#tableOf[vertex]!]!;
  }

  /** The core's amount for the whole of a vertex. */
  sizeOf(vertex: number): number {
    const type = this.typeOf(vertex);
    if (!type.isSized || !type.isLeaf) return 1;
    return Math.floor((this.labels[vertex]!.size ?? 1) * this.scaleOf(vertex));
  }

  /** The core's amount for one of the unit that a sized leaf's label states. */
  scaleOf(vertex: number): number {
    const type = this.typeOf(vertex);
    const bytes = type.inBytes ? bytesPer(this.labels[vertex]!.unit ?? '') : undefined;
    return bytes ? bytes / MB : type.unit;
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
      if (this.#tableOf[at] === type.table) found.push(at);
    }
    return found;
  }

  /** The node at or above a vertex. */
  nodeOf(vertex: number): number | undefined {
    for (let at = vertex; at > 0; at = this.parents[at]!) {
      if (this.labels[at]!.type === 'node') return at;
    }
    return undefined;
  }

  pathOf(vertex: number): string {
    return vertex === 0 ? '' : `${this.pathOf(this.parents[vertex]!)}/${this.labels[vertex]!.name}`;
  }

  /** The vertex at a path, or the node of that name. */
  find(path: string): number {
    const [first, ...names] = path.split('/');
    let vertex = first ? lookUp(this.#nodes(), first, `there is no node "${first}"`) : 0;
    for (const name of names.filter(Boolean)) {
      vertex = lookUp(this.#childrenOf(vertex), name, `there is no "${name}" in the path ${path}`);
    }
    return vertex;
  }

  #nodes(): Map<string, number> {
    const nodes = this.types.get('node')?.vertices ?? [];
    return (this.#nodesByName ??= new Map(Array.from(nodes, (at) => [this.labels[at]!.name, at])));
  }

  #childrenOf(parent: number): Map<string, number> {
    let children = this.#children.get(parent);
    if (!children) {
      this.#children.set(parent, (children = new Map()));
      for (let at = parent + 1; this.parents[at] === parent; at = this.endOf(at)) {
        children.set(this.labels[at]!.name, at);
      }
    }
    return children;
  }

  /** An attribute of a vertex or its nearest ancestor that has it. Nodes add `hostname` and `rank`. */
  attribute(vertex: number, field: string): Attributes[string] | undefined {
    for (let at = vertex; at > 0; at = this.parents[at]!) {
      const { type, name, rank, attributes } = this.labels[at]!;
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
    for (const { attributes } of this.labels) if (attributes) stated.add(attributes);
    for (const [field, value] of [...stated].flatMap((attributes) => Object.entries(attributes))) {
      if (!values.has(field)) values.set(field, new Set());
      for (const one of asList(value)) values.get(field)!.add(one);
    }
    return (this.#values = values);
  }
}

function lookUp(vertices: Map<string, number>, name: string, problem: string): number {
  const vertex = vertices.get(name);
  if (vertex === undefined) throw invalid(`${problem}. ${suggest(name, vertices.keys())}`);
  return vertex;
}
