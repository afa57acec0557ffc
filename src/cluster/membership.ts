// Which nodes join and leave a cluster, and the tree that results.
import { invalid } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { type Label, ROOT_LABEL, type Topology, type Tree } from './topology.ts';

/** The next number of each type, for vertices that are given no name. */
export type Numbers = Map<string, number>;

/** A changed tree, and where each vertex of the old one is in it. One that left is at -1. */
export interface Changed {
  readonly tree: Tree;
  readonly moved: Int32Array;
}

/** The changes that have not been made yet. All leaving comes before all joining. */
export class Membership {
  readonly numbers: Numbers = new Map();
  readonly #leaving = new Set<number>();
  readonly #joining: Tree[] = [];
  readonly #joiningNames = new Set<string>();
  readonly #joiningTypes = new Set<string>();
  #joiningVertices = 0;
  #nextRank = 0;

  constructor({ tree: { labels }, types }: Topology) {
    this.#nextRank = types.get('node')?.vertices.length ?? 0;
    for (const { type, id, rank = -1 } of labels) {
      if (type !== 'cluster') this.numbers.set(type, Math.max(this.numbers.get(type) ?? 0, id + 1));
      this.#nextRank = Math.max(this.#nextRank, rank + 1);
    }
  }

  get isPending(): boolean {
    return this.#leaving.size > 0 || this.hasJoining;
  }

  get hasJoining(): boolean {
    return this.#joining.length > 0;
  }

  /** Checks what is to join, and gives its nodes their ranks. */
  admit({ labels, labelIds, parents }: Tree, topology: Topology): Tree {
    const total = topology.parents.length + this.#joiningVertices + parents.length;
    if (total > LIMITS.vertices)
      throw invalid(`this makes ${total} vertices, and the limit is ${LIMITS.vertices}.`);
    const types = [
      ...topology.types.keys(),
      ...this.#joiningTypes,
      ...labels.map(({ type }) => type),
    ];
    if (new Set(types).size > LIMITS.types + 1)
      throw invalid(`a cluster may have ${LIMITS.types} types at most.`);

    const inNode = new Uint8Array(parents.length);
    for (let at = 1; at < parents.length; at++) {
      const { type, name } = labels[labelIds[at]!]!;
      inNode[at] = type === 'node' ? 1 : inNode[parents[at]!]!;
      if (!inNode[at] && parents[at + 1] !== at)
        throw invalid(`only nodes can join, and ${name} is neither in one nor holds any.`);
      if (type === 'node' && this.#has(name, topology))
        throw invalid(`there is a node ${name} already. Remove it first, or give another name.`);
    }
    const ranked = labels.map((label) =>
      label.type === 'node' ? { ...label, rank: this.#nextRank++ } : label,
    );
    return { labels: ranked, labelIds, parents };
  }

  join(tree: Tree): void {
    this.#joining.push(tree);
    this.#joiningVertices += tree.parents.length;
    for (const { type } of tree.labels) this.#joiningTypes.add(type);
    for (const name of nodeNamesIn(tree)) this.#joiningNames.add(name);
  }

  /** Nothing may be joining. */
  leave(vertex: number, topology: Topology): void {
    if (this.#isLeaving(vertex, topology))
      throw invalid(`${topology.pathOf(vertex)} has been removed already.`);
    this.#leaving.add(vertex);
  }

  /** Makes the changes. */
  apply(topology: Topology): Changed {
    const changed = new Merger(topology, this.#leaving, this.#joining).merge();
    this.#leaving.clear();
    this.#joiningNames.clear();
    this.#joiningTypes.clear();
    this.#joining.length = this.#joiningVertices = 0;
    return changed;
  }

  #has(name: string, topology: Topology): boolean {
    const vertex = topology.nodes.get(name);
    return this.#joiningNames.has(name) || (!!vertex && !this.#isLeaving(vertex, topology));
  }

  #isLeaving(vertex: number, { parents }: Topology): boolean {
    for (let at = vertex; at > 0; at = parents[at]!) if (this.#leaving.has(at)) return true;
    return false;
  }
}

export function nodeNamesIn({ labels }: Tree): string[] {
  return labels.flatMap(({ type, name }) => (type === 'node' ? name : []));
}

/** One of the trees that are merged, with where its vertices and labels have gone. */
interface MergedTree extends Tree {
  readonly moved: Int32Array;
  readonly movedLabels: Int32Array;
}

type Vertex = readonly [source: MergedTree, at: number];

const [KEPT, LEFT, EMPTIED] = [0, 1, 2];

/** Racks and the like that have the same path become one. One whose contents have all left goes too. */
class Merger {
  readonly #rows: Int32Array;
  readonly #sources: MergedTree[];
  /** Of each vertex of the first source, which is the old tree. */
  readonly #fates: Uint8Array;
  readonly #labels: Label[] = [ROOT_LABEL];
  readonly #labelIds: Int32Array;
  readonly #parents: Int32Array;
  #length = 1;

  constructor({ tree, rows }: Topology, leaving: ReadonlySet<number>, joining: readonly Tree[]) {
    this.#rows = rows;
    this.#sources = [tree, ...joining].map((one) => ({
      ...one,
      moved: new Int32Array(one.parents.length).fill(-1, 1),
      movedLabels: new Int32Array(one.labels.length),
    }));
    this.#fates = fatesOf(tree, leaving);
    const most = this.#sources.reduce((sum, { parents }) => sum + parents.length, 0);
    this.#labelIds = new Int32Array(most);
    this.#parents = new Int32Array(most);
  }

  merge(): Changed {
    this.#mergeChildren(
      this.#sources.map((source) => [source, 0]),
      0,
    );
    const labelIds = this.#labelIds.slice(0, this.#length);
    const parents = this.#parents.slice(0, this.#length);
    return { tree: { labels: this.#labels, labelIds, parents }, moved: this.#sources[0]!.moved };
  }

  #mergeChildren(alike: readonly Vertex[], parent: number): void {
    const byName = new Map<string, Vertex[]>();
    for (const [source, top] of alike) {
      const { labels, labelIds, parents } = source;
      for (let at = top + 1; at < parents.length && parents[at]! >= top; at++) {
        if (parents[at] !== top || this.#fateOf(source, at) === LEFT) continue;
        const { type, name } = labels[labelIds[at]!]!;
        const key = `${type}/${name}`;
        byName.set(key, byName.get(key) ?? []);
        byName.get(key)!.push([source, at]);
      }
    }
    for (const vertices of byName.values()) {
      const [source, top] = vertices[0]!;
      if (vertices.length > 1) this.#mergeChildren(vertices, this.#copy(source, top, parent));
      else if (this.#fateOf(source, top) === KEPT) this.#copySubtree(source, top, parent);
    }
  }

  #copySubtree(source: MergedTree, top: number, parent: number): void {
    const { parents, moved } = source;
    this.#copy(source, top, parent);
    for (let at = top + 1; at < parents.length && parents[at]! >= top; at++)
      if (this.#fateOf(source, at) === KEPT) this.#copy(source, at, moved[parents[at]!]!);
  }

  #copy({ labels, labelIds, moved, movedLabels }: MergedTree, at: number, parent: number): number {
    const id = labelIds[at]!;
    const label = labels[id]!;
    // A node that has no rank goes by its row, which is about to change.
    const needsRank = label.type === 'node' && label.rank === undefined;
    movedLabels[id] ||=
      this.#labels.push(needsRank ? { ...label, rank: this.#rows[at] } : label) - 1;
    this.#labelIds[this.#length] = movedLabels[id];
    this.#parents[this.#length] = parent;
    return (moved[at] = this.#length++);
  }

  #fateOf(source: MergedTree, at: number): number {
    return source === this.#sources[0] ? this.#fates[at]! : KEPT;
  }
}

function fatesOf({ parents }: Tree, leaving: ReadonlySet<number>): Uint8Array {
  const fates = new Uint8Array(parents.length);
  for (const vertex of leaving) fates[vertex] = LEFT;
  for (let at = 1; at < parents.length; at++) fates[at] ||= fates[parents[at]!]!;
  const keepsChild = new Uint8Array(parents.length);
  for (let at = parents.length - 1; at > 0; at--) {
    if (fates[at] === KEPT && parents[at + 1] === at && !keepsChild[at]) fates[at] = EMPTIED;
    if (fates[at] === KEPT) keepsChild[parents[at]!] = 1;
  }
  return fates;
}
