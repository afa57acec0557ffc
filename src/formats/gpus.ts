// The ways to describe a GPU that would hand devices out wrongly.

/** What is wrong with a vertex of a cluster, if anything. */
export function gpuProblem(type: string, hasSize: boolean, isInGpu: boolean): string | undefined {
  if (type === 'gpu' && hasSize) {
    return (
      'a gpu cannot have a size, or tasks that each ask for one would get the same device. ' +
      'Write { type: gpu, count: 2, attributes: { memory: 80 GB } }, and ask for a part of one with accelerator: 0.25.'
    );
  }
  if (type !== 'memory' || !isInGpu) return undefined;
  return (
    "memory under a gpu would count as the node's memory. " +
    'Give it another type, as in { type: gpu, with: { type: vram, size: 80 GB } }.'
  );
}
