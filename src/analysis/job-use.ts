// What one run of a job used of what it had.
import type { RecordedAttempt } from '../history/trace.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../model/measurements.ts';

/** Shares of the request, from 0, which can pass 1. One that was not requested or measured is left out. */
export interface Efficiency {
  /** The mean load. */
  readonly cpu?: number;
  /** The peak. */
  readonly memory?: number;
  /** Of the time limit. */
  readonly time?: number;
  /** The highest load. */
  readonly gpu?: number;
}

export function efficiencyOf(run: RecordedAttempt): Efficiency {
  const share = (used?: number, had?: number): number | undefined =>
    used === undefined || !had ? undefined : used / had;
  return {
    cpu: share(busyCpusOf(run), run.cpus),
    memory: share(peakOf(run), run.memory),
    time: share(runtimeOf(run), run.time),
    gpu: share(run.busyGpus, run.accelerator),
  };
}

/** One line of `replay --by job`. Its amounts are those of each node, in bytes and milliseconds. */
export interface JobUse extends Pick<
  RecordedAttempt,
  | 'name'
  | 'process'
  | 'user'
  | 'account'
  | 'attempt'
  | 'status'
  | 'cause'
  | 'exit'
  | 'cpus'
  | 'memory'
  | 'time'
  | 'peakGpuMemory'
> {
  readonly id: string;
  readonly nodes: number;
  readonly gpus?: number;
  readonly runtime: number;
  readonly peak?: number;
  readonly efficiency: Efficiency;
}

export function jobUseOf(run: RecordedAttempt): JobUse {
  const { name, process, user, account, attempt, status, cause, exit } = run;
  const { cpus, memory, time, peakGpuMemory, accelerator: gpus, nodeCount: nodes = 1 } = run;
  const [id, runtime, peak] = [run.nativeId ?? run.id, runtimeOf(run), peakOf(run)];
  // prettier-ignore
  return {
    id, name, process, user, account, attempt, status, cause, exit,
    nodes, cpus, memory, time, gpus, runtime, peak, peakGpuMemory, efficiency: efficiencyOf(run),
  };
}
