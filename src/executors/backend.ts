import type { ClusterState } from '../cluster/cluster.ts';
import type { Lease } from '../host/lease.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Attempt } from '../model/attempt.ts';
import type { Outcome } from '../model/outcome.ts';

/** What a workflow gives a backend for one attempt. */
export interface AttemptContext {
  /** The attempt's own folder. For a new attempt it exists, and has not been used. */
  readonly workdir: string;
  /** What its command is told of the run. */
  readonly env: Readonly<Record<string, string>>;
  /** The id that another system gave it, if that is known from before a restart. */
  readonly nativeId?: string;
  readonly onSubmitted: (nativeId: string) => void;
  /** Call it before the outcome is given, if every process of the attempt is known to have ended. */
  readonly onAllEnded: () => void;
}

/** An executor as a workflow needs it: one whose attempts outlive their driver. */
export interface Backend {
  readonly cluster: ClusterState;
  readonly fleet?: ClusterState;
  /** They run after the user's. */
  readonly plugins: readonly Plugin[];

  /** It throws an error with the code `run-folder` if the command did not start for want of its folder. */
  start(attempt: Attempt, lease: Lease, context: AttemptContext): Promise<Outcome>;
  /**
   * Follows an attempt that an earlier driver set out to start. Undefined means that it left no
   * result, and will never start or go on.
   */
  adopt(attempt: Attempt, lease: Lease, context: AttemptContext): Promise<Outcome | undefined>;
  /** The command that would submit an attempt, for a person to read. */
  describe?(attempt: Attempt, workdir: string): string;
}
