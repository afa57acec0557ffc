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
  /** The milliseconds that a case may take. The default is 50,000. */
  timeout?: number;
}
