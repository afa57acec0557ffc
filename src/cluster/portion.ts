import type { Holding } from './allocation.ts';
import { ClusterState } from './cluster.ts';
import { type Label, ROOT_LABEL, scaleOf, Topology, treeOf } from './topology.ts';

/** A cluster of just what an allocation holds, under the same paths and with the same attributes. */
export function portionOf(holding: Holding): ClusterState {
  const { books } = holding;
  const { topology } = books;
  const labels: Label[] = [ROOT_LABEL];
  const parents = [0];
  const copies = new Map([[0, 0]]);

  const copy = (vertex: number, changes?: Partial<Label>): number => {
    if (copies.has(vertex)) return copies.get(vertex)!;
    const label = topology.labelOf(vertex);
    parents.push(copy(topology.parents[vertex]!));
    labels.push({ ...label, rank: label.rank ?? topology.rows[vertex], ...changes });
    copies.set(vertex, labels.length - 1);
    return labels.length - 1;
  };

  for (const [vertex, amount] of holding.grants) {
    if (topology.typeOf(vertex).isLeaf && topology.typeOf(vertex).isSized) {
      copy(vertex, { size: amount / scaleOf(topology.labelOf(vertex), topology.typeOf(vertex)) });
      continue;
    }
    for (let at = vertex, end = topology.endOf(vertex); at < end; at++) {
      if (!books.isDrained(at)) copy(at);
    }
  }
  return new ClusterState(new Topology(treeOf(labels, parents)));
}
