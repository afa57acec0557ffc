// The cluster's nodes, as a fleet.
import type { V1Node } from '@kubernetes/client-node';
import type { ClusterDescription, VertexDescription } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import type { Attributes } from '../../model/terms.ts';
import { MB } from '../../model/units.ts';
import type { Settings } from './options.ts';
import { readQuantity } from './quantity.ts';

/** The host gives these attributes a meaning, which a label of that name does not have. */
const RESERVED = ['queue', 'maxTime', 'unknown', 'hostname', 'rank'];

/** What a node has for pods. */
export function allocatableOf({ status }: V1Node, resource: string): number {
  return readQuantity(status?.allocatable?.[resource]);
}

export function fleetOf(nodes: readonly V1Node[], settings: Settings): ClusterDescription {
  return { resources: nodes.map((node) => describe(node, settings)) };
}

function describe(
  node: V1Node,
  { gpuResource, gpuTypeLabel, gpuMemoryLabel }: Settings,
): VertexDescription {
  const { name, labels = {} } = node.metadata!;
  const attributes: Record<string, Attributes[string]> = {};
  for (const [key, value] of Object.entries(labels))
    if (!RESERVED.includes(key)) attributes[key] = value === 'false' ? false : value;
  const unknown = RESERVED.filter((key) => key in labels);
  if (unknown.length > 0) attributes.unknown = unknown;

  const bytes = (resource: string): number => Math.floor(allocatableOf(node, resource) / MB) * MB;
  const gpu = defined({
    model: labels[gpuTypeLabel],
    memory: Number(labels[gpuMemoryLabel]) * MB || undefined,
  });
  const leaves: VertexDescription[] = [
    { type: 'core', size: Math.ceil(allocatableOf(node, 'cpu')) },
    { type: 'memory', size: bytes('memory') },
    { type: 'disk', size: bytes('ephemeral-storage') },
    { type: 'gpu', count: allocatableOf(node, gpuResource), attributes: gpu as Attributes },
  ];
  return {
    type: 'node',
    names: name,
    attributes,
    with: leaves.filter(({ size, count }) => size ?? count),
  };
}
