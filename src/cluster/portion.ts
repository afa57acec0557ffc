import { WHOLE } from '../model/count.ts';
import type { CoreAllocation, Grant } from './allocation.ts';
import { ClusterState } from './cluster.ts';
import { type Label, ROOT_LABEL, scaleOf, Topology, treeOf } from './topology.ts';

/** A cluster of just what an allocation holds, under the same paths and with the same attributes. */
export function portionOf(allocation: CoreAllocation): ClusterState {
  const { topology } = allocation;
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

  for (const [vertex, amount] of allocation.grants) {
    if (topology.typeOf(vertex).isLeaf && topology.typeOf(vertex).isSized) {
      copy(vertex, { size: amount / scaleOf(topology.labelOf(vertex), topology.typeOf(vertex)) });
      continue;
    }
    for (let at = vertex, end = topology.endOf(vertex); at < end; at++) {
      if (allocation.has(at, vertex)) copy(at);
    }
  }
  const portion = allocation.cluster.derive(new Topology(treeOf(labels, parents)));
  // A share is its device, with the rest of it taken for good, in the empty portion too.
  const rests = allocation.grants
    .filter(([vertex, amount]) => topology.typeOf(vertex).isCounted && amount < WHOLE)
    .map(([vertex, amount]): Grant => [copies.get(vertex)!, WHOLE - amount]);
  if (rests.length > 0) portion.withhold(rests);
  return portion;
}
