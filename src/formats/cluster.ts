import { ClusterState } from '../cluster/cluster.ts';
import type { Cluster, ClusterDescription, NodesDescription } from '../cluster/api.ts';
import type { Numbers } from '../cluster/membership.ts';
import { Topology, type Tree } from '../cluster/topology.ts';
import { about, isMap } from '../model/schema.ts';
import { readDescription } from './description.ts';
import { readDocument, type ReadOptions, type Source } from './document.ts';
import { readJgf } from './jgf.ts';
import { readR } from './r.ts';

/** allot's own description, Fluxion's JGF or Flux's R: as an object, or as YAML or JSON text. */
export type ClusterInput =
  ClusterDescription | { graph: unknown } | { execution: unknown } | string;

/** Builds a cluster with nothing taken. It is useful alone, or as a host's `cluster`. */
export function createCluster(input: ClusterInput, options?: ReadOptions): Cluster {
  return toClusterState(input, options);
}

export function toClusterState(input: ClusterInput | Cluster, options?: ReadOptions): ClusterState {
  if (input instanceof ClusterState) return input;
  if (typeof input === 'string') return readCluster(readDocument(input, options));
  return readCluster({ value: input, complain: about('cluster') });
}

export function readCluster(source: Source): ClusterState {
  const { value } = source;
  if (isMap(value) && 'execution' in value)
    return new ClusterState(new Topology(readR(source)), [], { readNodes });
  if (isMap(value) && 'graph' in value) {
    const { tree, down } = readJgf(source);
    const cluster = new ClusterState(new Topology(tree), [], { readNodes });
    for (const path of down) cluster.drain(path);
    return cluster;
  }
  const { tree, meters, elastic } = readDescription(source);
  return new ClusterState(new Topology(tree), meters, { elastic, readNodes });
}

function readNodes(given: NodesDescription, numbers: Numbers): Tree {
  const { value, complain } =
    typeof given === 'string' ? readDocument(given) : { value: given, complain: about('nodes') };
  const isWhole = isMap(value) && !('type' in value);
  const { tree, meters } = readDescription(
    isWhole
      ? { value, complain }
      : {
          value: { resources: value },
          complain: (problem, path) => complain(problem, path.slice(1)),
        },
    numbers,
  );
  if (meters.length > 0)
    throw complain('only nodes can join. Declare meters with the cluster.', ['meters']);
  return tree;
}
