// Writes the entries of a cluster's description out as vertices.
import type { Numbers } from '../cluster/membership.ts';
import { type Label, ROOT_LABEL, type Tree } from '../cluster/topology.ts';
import { invalid } from '../model/errors.ts';
import type { Hostlist } from '../model/hostlist.ts';
import { LIMITS } from '../model/limits.ts';

/** So many vertices that are alike. */
export interface AlikeVertices extends Pick<Label, 'type' | 'size' | 'unit' | 'attributes'> {
  count: number;
  names?: Hostlist;
  with: AlikeVertices[];
}

/** `numbers` goes on from where an earlier description left off. */
export function expand(entries: AlikeVertices[], numbers: Numbers = new Map()): Tree {
  const isRooted = entries.every(({ type }) => type === 'cluster');
  const top = isRooted ? entries : [{ type: 'cluster', count: 1, with: entries }];
  const total = 1 + countVertices(top);
  if (total > LIMITS.vertices) {
    throw invalid(`this makes ${total} vertices, and the limit is ${LIMITS.vertices}.`);
  }

  const tree = new Expansion(total);
  tree.add(top, 0, numbers);
  // Nodes that join later go into the first cluster.
  numbers.delete('cluster');
  if (hasNames(top)) checkNames(tree);
  return tree;
}

function countVertices(entries: readonly AlikeVertices[]): number {
  return entries.reduce((sum, entry) => sum + entry.count * (1 + countVertices(entry.with)), 0);
}

function hasNames(entries: readonly AlikeVertices[]): boolean {
  return entries.some((entry) => entry.names !== undefined || hasNames(entry.with));
}

/** A node's name is unique in the cluster, and any other among its siblings. */
function checkNames({ labels, firstParents }: Expansion): void {
  const seen = new Set<string>();
  labels.forEach(({ type, name }, id) => {
    const key = `${type === 'node' ? '' : firstParents[id]}/${name}`;
    if (name.includes('/')) throw invalid(`the name ${name} cannot hold a slash.`);
    if (seen.size === seen.add(key).size) throw invalid(`the name ${name} is used twice.`);
  });
}

/** Nodes are numbered through the cluster and their parts per node, so like nodes share labels. */
class Expansion implements Tree {
  readonly labels: Label[] = [ROOT_LABEL];
  /** By label id, the parent of the first vertex to have it. */
  readonly firstParents: number[] = [0];
  readonly labelIds: Int32Array;
  readonly parents: Int32Array;
  #length = 1;
  /** By their contents, the first node to have them and the end of its subtree. */
  readonly #models = new Map<readonly AlikeVertices[], { node: number; end: number }>();

  constructor(total: number) {
    this.labelIds = new Int32Array(total);
    this.parents = new Int32Array(total);
  }

  add(entries: readonly AlikeVertices[], parent: number, numbers: Map<string, number>): void {
    for (const entry of entries) {
      const { type, size, unit, attributes, count } = entry;
      const names = entry.names?.names();

      const firstId = numbers.get(type) ?? 0;
      numbers.set(type, firstId + count);
      for (let i = 0; i < count; i++) {
        const id = firstId + i;
        const name = names?.[i] ?? type + id;
        const vertex = this.#length++;
        this.labelIds[vertex] = this.labels.push({ type, name, id, size, unit, attributes }) - 1;
        this.firstParents.push((this.parents[vertex] = parent));
        if (type === 'node') this.#fillNode(vertex, entry.with);
        else this.add(entry.with, vertex, numbers);
      }
    }
  }

  #fillNode(node: number, entries: readonly AlikeVertices[]): void {
    const model = this.#models.get(entries);
    if (!model) {
      this.add(entries, node, new Map());
      this.#models.set(entries, { node, end: this.#length });
      return;
    }
    this.#length = copySubtree(
      this.labelIds,
      this.parents,
      model.node,
      model.end,
      node - model.node,
    );
  }
}

/** Repeats what lies beneath a vertex further on, and gives the end of the copy. */
function copySubtree(
  labelIds: Int32Array,
  parents: Int32Array,
  top: number,
  end: number,
  shift: number,
): number {
  for (let at = top + 1; at < end; at++) {
    labelIds[at + shift] = labelIds[at]!;
    parents[at + shift] = parents[at]! + shift;
  }
  return end + shift;
}
