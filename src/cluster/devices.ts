// The GPUs that an allocation has, however the cluster describes them.
import type { CoreAllocation } from './allocation.ts';

/** A `gpu` vertex, and how much of it is held: 1 for all of it. */
export type HeldDevice = readonly [vertex: number, share: number];

/** The larger shares come first. Of a device that has parts, the share is the largest of any type of part. */
export function devicesOf(allocation: CoreAllocation): HeldDevice[] {
  const { topology } = allocation;
  const type = topology.types.get('gpu');
  if (!type) return [];
  const shares = new Map<number, number>(allocation.leaves('gpu'));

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
