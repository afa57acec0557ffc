// The GPUs that an allocation has, however the cluster describes them.
import type { CoreAllocation } from './allocation.ts';
import type { Topology } from './topology.ts';

/** A `gpu` vertex, and how much of it is held: 1 for all of it. */
export type HeldDevice = readonly [vertex: number, share: number];

/** The larger shares come first. Of a device that has parts, the share is the largest of any type of part. */
export function devicesOf(allocation: CoreAllocation): HeldDevice[] {
  const { topology } = allocation;
  const type = topology.types.get('gpu');
  if (!type) return [];
  const shares = new Map<number, number>();
  // Of a pool, a whole GPU books one unit, and that is no share to hold a command to.
  for (const [gpu, amount] of allocation.leaves('gpu')) shares.set(gpu, type.isSized ? 1 : amount);

  const parts = new Map<string, number>();
  for (const [part, amount] of type.isLeaf ? [] : allocation.grants) {
    let gpu = topology.parents[part]!;
    while (gpu > 0 && topology.typeOf(gpu) !== type) gpu = topology.parents[gpu]!;
    if (gpu === 0) continue;
    const key = `${gpu} ${topology.typeOf(part).table}`;
    parts.set(key, (parts.get(key) ?? 0) + amount);
    const all = topology.within(gpu, topology.typeOf(part));
    const capacity = all.reduce((sum, one) => sum + topology.sizeOf(one), 0);
    shares.set(gpu, Math.max(shares.get(gpu) ?? 0, parts.get(key)! / capacity));
  }
  return [...shares].sort(([, a], [, b]) => b - a);
}

/** What is wrong with the way in which a cluster describes its GPUs, if anything. */
export function deviceWarning(topology: Topology): string | undefined {
  const [gpu, memory] = [topology.types.get('gpu'), topology.types.get('memory')];
  if (gpu?.isSized) {
    return (
      'the cluster gives gpu a size, so GPUs are a pool: tasks that each ask for one get the same device, ' +
      'and one request may be split over two. Write { type: gpu, attributes: { memory: 80 GB } }, ' +
      'and ask for a part of one with accelerator: 0.25.'
    );
  }
  const isInGpu = (part: number): boolean => topology.typeOf(topology.parents[part]!) === gpu;
  if (gpu?.isLeaf !== false || !memory?.vertices.some(isInGpu)) return undefined;
  return (
    "the cluster has memory under gpu, which counts as the node's memory: a task's memory may be taken from a GPU. " +
    'Give it another type, as in { type: gpu, with: { type: vram, size: 80 GB } }.'
  );
}
