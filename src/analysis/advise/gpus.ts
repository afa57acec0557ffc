// What jobs did with their GPUs. No amount is advised: one busy GPU and four at a quarter load look alike.
import type { RecordedAttempt } from '../../history/trace.ts';
import { formatSize } from '../../model/units.ts';
import { largest } from './findings.ts';

/** The most of any one run, on each node. What was not measured is left out. */
export interface GpuUse {
  readonly held: number;
  readonly busy?: number;
  readonly memory?: number;
}

/** Undefined if no run had a GPU. */
export function gpuUseOf(runs: readonly RecordedAttempt[]): GpuUse | undefined {
  const held = largest(runs, ({ accelerator }) => accelerator);
  if (!held) return undefined;
  const busy = largest(runs, ({ busyGpus }) => busyGpus);
  return { held, busy, memory: largest(runs, ({ peakGpuMemory }) => peakGpuMemory) };
}

/** `at most 0.4 busy of 4, and 6 GB of GPU memory in all`. */
export function describeGpuUse({ held, busy, memory }: GpuUse): string {
  if (busy === undefined) return `${+held.toFixed(2)} held, and not measured`;
  const withMemory = memory ? `, and ${formatSize(memory)} of GPU memory in all` : '';
  return `at most ${+busy.toFixed(2)} busy of ${+held.toFixed(2)}${withMemory}`;
}
