/** The options of `conformanceCases`. */
export interface ConformanceOptions {
  /** The path of the executor's module, or a bundled name. */
  executor: string;
  /** The executor's options, as JSON. */
  options?: unknown;
  /** More variables for the drivers. */
  env?: Readonly<Record<string, string>>;
  /** A folder that commands see under the same path, and count their starts in. The default is the temporary one. */
  dir?: string;
  /**
   * For each cause that only the executor's own system can bring about, how to end a running job so.
   * Each adds a case. `timeout` stands in for a real limit, where the least of those is long.
   */
  provoke?: Partial<
    Record<'cancelled' | 'preempted' | 'node-failure' | 'timeout', (nativeId: string) => unknown>
  >;
  /** Calls `submit` while the system refuses jobs for the time being. It adds the case for `submit-error`. */
  refuseSubmissions?: (submit: () => Promise<void>) => Promise<unknown>;
  /** If it supports `image`: one that its system soon finds not to exist. The default is `allot.invalid/missing:0`. */
  missingImage?: string;
  /** Needed if it supports `priority`: asks its system for a job's priority, of which the higher goes first. */
  priorityOf?: (nativeId: string) => number | PromiseLike<number>;
  /** Needed if it supports `queue`: one that is not the default, and how to ask its system for a job's. */
  queue?: { name: string; of: (nativeId: string) => string | PromiseLike<string> };
  /** The milliseconds that a case may take. The default is 50,000. */
  timeout?: number;
}
