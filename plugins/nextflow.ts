import { definePlugin, type Patch } from 'allot';
import { Config } from './nextflow/config.ts';
import { Counts } from './nextflow/counts.ts';
import { Directives } from './nextflow/directives.ts';
import { findDoubts, findMistakes } from './nextflow/findings.ts';
import { labelsExplaining } from './nextflow/labels.ts';
import { type Options, optionsSchema } from './nextflow/options.ts';
import { answer, decisionOf, patchOf } from './nextflow/policy.ts';
import { settingsAt } from './nextflow/settings-at.ts';
import { withSlurmOptions } from './nextflow/slurm.ts';

const configs = new WeakMap<Options, Config>();

/** The files are read once, when the plugin is made, however many hosts it serves. */
function configOf(options: Options): Config {
  if (!configs.has(options)) configs.set(options, new Config(options));
  return configs.get(options)!;
}

/** Sizes and retries tasks as Nextflow would under a `nextflow.config`. */
export default definePlugin({
  name: 'nextflow',
  amounts: 'stated',
  options: optionsSchema,
  selectors: (options) =>
    configOf(options).selections.sizing.map(({ by, pattern }) => ({ by, pattern })),
  check(options, tasks, context) {
    for (const doubt of findDoubts(configOf(options))) context?.warn(doubt);
    return findMistakes(configOf(options), tasks);
  },
  inferLabels: (options, process) => labelsExplaining(configOf(options), process),
  settingsAt: (options, attempt) => settingsAt(configOf(options), attempt),
  setup(options, { warn, executor }) {
    const config = configOf(options);
    config.warnings.forEach(warn);
    const counts = new Counts();
    return {
      beforeSubmit(attempt) {
        const { task, taskId, number, declared, resources, queue, failures } = attempt;
        const situation = { task, number, declared, resources, queue, failure: failures.at(-1) };
        // `host.size` only asks, so its task takes no index.
        const own = counts[attempt.id === 'unissued' ? 'peek' : 'of'](task.name, taskId);
        const counted = { ...situation, ...own };
        const decide = (directives: Directives): Patch =>
          executor === 'slurm'
            ? withSlurmOptions(patchOf(directives), directives, attempt, warn)
            : patchOf(directives);
        return answer(new Directives(config, counted), decide, warn);
      },

      onFailure({ attempt, failure }) {
        const failed = { ...attempt, failure, ...counts.fail(attempt) };
        return answer(new Directives(config, failed), decisionOf, warn);
      },

      onTrace({ taskId, errorAction }) {
        if (errorAction !== 'RETRY') counts.forget(taskId);
      },
    };
  },
});
