import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { isBytes } from '../model/shape.ts';
import { suggest } from '../model/suggest.ts';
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
export class Topology {
  readonly parents: Int32Array;
  readonly types = new Map<string, VertexType>();
  readonly tables: VertexType[] = [];
  readonly rows: Int32Array;
  readonly #labels: readonly Label[];
  readonly #labelIds: Int32Array;
  /** By label id. */
  readonly #tableOf: Int32Array;
  readonly #runs: Int32Array;
  readonly #children = new Map<number, Map<string, number>>();
  #values?: Map<string, Set<Value>>;
  #nodesByName?: Map<string, number>;

  constructor({ labels, labelIds, parents }: Tree) {
    this.#labels = labels;
    this.#labelIds = labelIds;
    this.parents = parents;
    this.rows = new Int32Array(parents.length);
    this.#tableOf = new Int32Array(labels.length).map((_, id) => this.#classify(labels[id]!).table);

    this.#runs = runsIn(parents, labelIds, this.#tableOf);

    const counts = new Int32Array(this.tables.length);
    this.#eachRun((first, end, type) => {
      countInto(this.rows, first, end, counts[type.table]!);
      counts[type.table]! += end - first;
      if (first === 0) return;
      const parent = this.typeOf(parents[first]!);
      parent.isLeaf = false;
      type.underNode ||= parent.underNode || parent.name === 'node';
    });
    for (const type of this.tables) type.vertices = new Int32Array(counts[type.table]!);
    this.#eachRun((first, end, { vertices }) =>
      countInto(vertices, this.rows[first]!, this.rows[end - 1]! + 1, first),
    );
  }

  loadInto(core: Core): void {
    const { tables, parents, rows } = this;
    for (const type of tables) core.addTable(type.isLeaf, type.vertices.length, tables.length);
    const sizes = new Float64Array(this.#labels.length);
    const sizeOf = (vertex: number): number =>
      (sizes[this.#labelIds[vertex]!] ||= this.sizeOf(vertex));
    this.#eachRun((first, end, { table, isSized }) => {
      const parent = parents[first]!;
      const parentTable = this.typeOf(parent).table;
      for (let from = first, to = isSized ? first + 1 : end; from < end; from = to++) {
        while (to < end && sizeOf(to) === sizeOf(from)) to++;
        core.addVertices(table, parentTable, rows[parent]!, to - from, sizeOf(from));
      }
    });
  }

  #eachRun(visit: (first: number, end: number, type: VertexType) => void): void {
    const runs = this.#runs;
    for (let run = 1; run < runs.length; run++)
      visit(runs[run - 1]!, runs[run]!, this.typeOf(runs[run - 1]!));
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
    const type = this.typeOf(vertex);
    if (!type.isSized || !type.isLeaf) return 1;
    return Math.floor((this.labelOf(vertex).size ?? 1) * this.scaleOf(vertex));
  }

  /** The core's amount for one of the unit that a sized leaf's label states. */
  scaleOf(vertex: number): number {
    const type = this.typeOf(vertex);
    const bytes = type.inBytes ? bytesPer(this.labelOf(vertex).unit ?? '') : undefined;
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
    const [first, ...names] = path.split('/');
    let vertex = first ? lookUp(this.#nodes(), first, `there is no node "${first}"`) : 0;
    for (const name of names.filter(Boolean)) {
      vertex = lookUp(this.#childrenOf(vertex), name, `there is no "${name}" in the path ${path}`);
    }
    return vertex;
  }

  #nodes(): Map<string, number> {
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
    for (const [field, value] of [...stated].flatMap((attributes) => Object.entries(attributes))) {
      if (!values.has(field)) values.set(field, new Set());
      for (const one of asList(value)) values.get(field)!.add(one);
    }
    return (this.#values = values);
  }
}

/** Where each run of neighbouring siblings of one type starts, such as a socket's cores; and the end. */
function runsIn(parents: Int32Array, labelIds: Int32Array, tableOf: Int32Array): Int32Array {
  const starts = new Int32Array(parents.length + 1);
  let runs = 1;
  for (let at = 1; at < parents.length; at++) {
    if (parents[at] !== parents[at - 1] || tableOf[labelIds[at]!] !== tableOf[labelIds[at - 1]!])
      starts[runs++] = at;
  }
  starts[runs++] = parents.length;
  return starts.slice(0, runs);
}

function countInto(numbers: Int32Array, from: number, to: number, first: number): void {
  for (let at = from; at < to; at++) numbers[at] = first++;
}

function lookUp(vertices: Map<string, number>, name: string, problem: string): number {
  const vertex = vertices.get(name);
  if (vertex === undefined) throw invalid(`${problem}. ${suggest(name, vertices.keys())}`);
  return vertex;
}
