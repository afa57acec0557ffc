import type { Action, Reason } from './attempt.ts';
import type { Cause, Usage } from './outcome.ts';
import type { Resources } from './resources.ts';
import type { Annotations } from './task.ts';

/** The fields of a {@link TraceRecord} that are known before the attempt ends. */
export interface OpenRecord extends Omit<Resources, 'accelerator'> {
  /** The attempt's id. */
  readonly id: string;
  readonly taskId: string;
  /** The task's name. */
  readonly process: string;
  readonly tag?: string;
  /** The name with the tag: `align (sample1)`. */
  readonly name: string;
  readonly labels: readonly string[];
  readonly attempt: number;
  readonly submit: number;

  /** The count that was requested. */
  readonly accelerator?: number;
  readonly acceleratorType?: string;
  readonly acceleratorMemory?: number;
  readonly queue?: string;
  readonly inputSize?: number;
  readonly readsCpus?: boolean;
  /** Left out where it is 0, the default. */
  readonly priority?: number;
  readonly account?: string;
  /** The container image. */
  readonly image?: string;
  /** The task's own. Records of one process with different variants may differ in what they use. */
  readonly variant?: string;
  readonly annotations?: Annotations;
  /** What the task itself asked for, before any policy. Other programs' histories do not have it. */
  readonly declared?: Resources;
  readonly reasons: readonly Reason[];
}

/**
 * One ended attempt: Nextflow's trace fields in camelCase and raw units, and a few of allot's own.
 * What is unknown is left out, and secrets are masked. Later releases may add fields and statuses.
 */
export interface TraceRecord extends OpenRecord, Readonly<Usage> {
  /** `ABORTED` if this host cancelled or preempted the attempt. */
  readonly status: 'COMPLETED' | 'FAILED' | 'ABORTED';
  readonly exit?: number;
  readonly signal?: string;
  readonly cause?: Cause;
  /** What the executor said of a failure, such as the end of stderr; or why the host refused. */
  readonly message?: string;
  /** Set on a failed attempt that a plugin stopped as it ran. */
  readonly stopped?: boolean;
  readonly errorAction?: Uppercase<Action>;
  /** The policy's reason for `errorAction`. */
  readonly errorReason?: string;
  /** The plugin that chose `errorAction`. Absent where none had a say. */
  readonly errorPlugin?: string;

  readonly start?: number;
  readonly complete: number;
  /** From `submit` to `complete`. */
  readonly duration: number;
  /** Cpu time as a percentage of `realtime`. */
  readonly pcpu?: number;

  readonly nodes: readonly string[];
  readonly acceleratorIds: readonly string[];
  readonly nativeId?: string;
  readonly hostname?: string;
  readonly workdir?: string;
}
