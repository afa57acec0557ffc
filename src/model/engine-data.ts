/**
 * A task's `data` inside Nextflow or Snakemake. It is for plugins, and is never recorded. A value
 * that is not JSON, such as a path, is given as its text.
 */
export interface EngineData {
  /** By name, the inputs that are not files, such as `meta`. In Snakemake, the rule's `params`. */
  readonly values: Readonly<Record<string, unknown>>;
  /** By name, the bytes in each file input, with all its files together. One that cannot be measured is left out. */
  readonly files: Readonly<Record<string, number>>;
  /** The pipeline's parameters. In Snakemake, its `config`. */
  readonly params: Readonly<Record<string, unknown>>;
  /** The image that the pipeline names for the task. */
  readonly container?: string;
  /** In Nextflow, `task.ext` at the pipeline's request. */
  readonly ext?: Readonly<Record<string, unknown>>;
  /** In Snakemake, the job's wildcards. */
  readonly wildcards?: Readonly<Record<string, string>>;
}
