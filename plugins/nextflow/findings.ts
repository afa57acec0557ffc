// What `allot check` cannot find by running a config's tasks.
import type { PluginFinding, Task } from 'allot';
import type { Config } from './config.ts';
import { findMisspelt } from './findings/misspelt.ts';
import { findOverridden } from './findings/overridden.ts';
import { findRefusals } from './findings/refusals.ts';
import { findSameBranches } from './findings/same-branches.ts';
import { lineOf } from './groovy/syntax.ts';

const MOST_LISTED = 5;

/** What may be meant, or may run on the user's Nextflow, and so is no finding. */
export function findDoubts(config: Config): string[] {
  const byRule = new Map<string, Set<string>>();
  for (const { node, what, fix } of config.options.parser === 'legacy' ? [] : config.refusals) {
    const rule = `the strict parser, the default from Nextflow 26.04, refuses ${what}. ${fix}`;
    byRule.set(rule, (byRule.get(rule) ?? new Set<string>()).add(lineOf(node)));
  }
  const refusals = [...byRule].map(([rule, [first, ...others]]) => {
    const more = others.length > MOST_LISTED ? `, and ${others.length - MOST_LISTED} more` : '';
    const also =
      others.length > 0 ? ` Also at ${others.slice(0, MOST_LISTED).join(', ')}${more}.` : '';
    return `${first}: ${rule}${also}`;
  });
  return [...findMisspelt(config), ...refusals];
}

export function findMistakes(config: Config, tasks: readonly Task[]): PluginFinding[] {
  return [...findRefusals(config, tasks), ...findOverridden(config), ...findSameBranches(config)];
}
