import { definePlugin } from 'allot';
import { Config } from './nextflow/config.ts';
import { findMistakes } from './nextflow/findings.ts';
import { labelsExplaining } from './nextflow/labels.ts';
import { type Options, optionsSchema } from './nextflow/options.ts';
import { decisionOf, patchOf } from './nextflow/policy.ts';

const configs = new WeakMap<Options, Config>();

/** The files are read once, when the plugin is made, however many hosts it serves. */
function configOf(options: Options): Config {
  if (!configs.has(options)) configs.set(options, new Config(options));
  return configs.get(options)!;
}

/** Sizes and retries tasks as Nextflow would under a `nextflow.config`. */
export default definePlugin({
  name: 'nextflow',
  options: optionsSchema,
  selectors: (options) =>
    configOf(options).selections.sizing.map(({ by, pattern }) => ({ by, pattern })),
  check: (options, tasks) => findMistakes(configOf(options), tasks),
  inferLabels: (options, process) => labelsExplaining(configOf(options), process),
  setup(options, { warn }) {
    const config = configOf(options);
    config.warnings.forEach(warn);
    const errorsByProcess = new Map<string, number>();
    return {
      beforeSubmit: ({ task, number, declared, resources, queue, failures }) =>
        patchOf(config, { task, number, declared, resources, queue, failure: failures.at(-1) }),

      onFailure({ attempt, failure }) {
        const { task, number } = attempt;
        // A task's earlier failures may have been in another host.
        const errors = Math.max((errorsByProcess.get(task.name) ?? 0) + 1, number);
        errorsByProcess.set(task.name, errors);
        return decisionOf(config, { ...attempt, failure, errors });
      },
    };
  },
});
