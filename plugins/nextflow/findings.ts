// What `allot check` cannot find by running a config's tasks.
import type { PluginFinding, Task } from 'allot';
import type { Config } from './config.ts';
import { findOverridden } from './findings/overridden.ts';
import { findRefusals } from './findings/refusals.ts';
import { findSameBranches } from './findings/same-branches.ts';

export function findMistakes(config: Config, tasks: readonly Task[]): PluginFinding[] {
  return [
    ...tasks.flatMap((task) => findRefusals(config, task)),
    ...findOverridden(config),
    ...findSameBranches(config),
  ];
}
