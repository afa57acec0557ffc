// What the state and the reason of a job mean.
import type { Cause } from '../../model/outcome.ts';

/** What these functions read of a job. */
interface Standing {
  readonly state: string;
  readonly reason?: string;
  readonly partition?: string;
}

/** Every state in which a job has ended, with the cause if the state tells it. */
export const ENDS: Readonly<Record<string, Cause | undefined>> = {
  COMPLETED: undefined,
  FAILED: undefined,
  OUT_OF_MEMORY: 'out-of-memory',
  TIMEOUT: 'timeout',
  DEADLINE: 'timeout',
  NODE_FAIL: 'node-failure',
  BOOT_FAIL: 'node-failure',
  PREEMPTED: 'preempted',
  CANCELLED: 'cancelled',
};

/** Why a job would wait for ever. A site that does not enforce its limits at once accepts such jobs. */
const HOPELESS =
  /^(PartitionTimeLimit|BadConstraints|MaxMemPerLimit|QOSMin|(QOS|Assoc)Max\w+Per(Job|Node))/;

const SCHEDULER_PASSES = 5 * 60_000;

export function hasEnded(job?: Standing): boolean {
  return job !== undefined && job.state in ENDS;
}

/** `age` is how long the job has been watched. */
export function isHopeless(
  { state, reason = '', partition = '' }: Standing,
  age: number,
  hasTooManyNodes: boolean,
): boolean {
  // A job has one reason, which the test of each of its partitions overwrites.
  if (state !== 'PENDING' || partition.includes(',')) return false;
  // Until the scheduler has looked at it, a job has this reason for any trouble with its partition.
  if (reason === 'PartitionConfig') return age > SCHEDULER_PASSES;
  // This may also mean that nodes are down.
  if (reason === 'PartitionNodeLimit') return hasTooManyNodes;
  return HOPELESS.test(reason);
}
