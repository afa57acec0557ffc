import type { ClusterState } from '../../cluster/cluster.ts';
import type { Cluster } from '../../cluster/api.ts';
import { toClusterState, type ClusterInput } from '../../formats/cluster.ts';
import { inheritedDevices } from './devices.ts';
import { discoverMachine } from './discover.ts';

/** The cluster as described. If that has no tree, this machine is the tree, under the same meters. */
export function localCluster(described: Cluster | ClusterInput = {}): ClusterState {
  const cluster = toClusterState(described);
  if (cluster.hasTree) return cluster;
  return cluster.derive(toClusterState(discoverMachine()).topology);
}

/** Warnings of what this machine cannot do for a cluster. */
export function localLimits({ topology, isElastic }: ClusterState): string[] {
  const limits: string[] = [];
  if (!isElastic && !topology.types.has('core'))
    limits.push('the cluster has no type "core", so no cpus are booked.');
  const devices = inheritedDevices()?.length ?? Infinity;
  if (topology.types.get('gpu')?.vertices.some((gpu) => topology.labelOf(gpu).id >= devices)) {
    limits.push(
      `the cluster has more GPUs on a node than the ${devices} in CUDA_VISIBLE_DEVICES. ` +
        'A task that is placed on one of the others fails.',
    );
  }
  return limits;
}
