// Works out a process's labels from what it asked for in a recorded run.
import { formatResources, type Resources, type Task } from 'allot';
import { type Amount, AMOUNTS } from './amounts.ts';
import type { Config } from './config.ts';
import { ConfigError } from './groovy/problems.ts';
import { resourcesOf } from './policy.ts';

const FIELDS = Object.keys(AMOUNTS) as Amount[];
const ATTEMPTS_COMPARED = 4;

/**
 * The sets of labels under which the process's first attempt gets the recorded amounts. Two labels
 * are tried only if one will not do. Of sets that also grow alike, the first stands for all.
 */
export function labelsExplaining(
  config: Config,
  { name, resources = {} }: Pick<Task, 'name' | 'resources'>,
): string[][] {
  const recorded = FIELDS.filter((field) => resources[field] !== undefined);
  if (recorded.length === 0) return [];
  // As text, since a trace may have rounded them.
  const textOf = (amounts: Resources, fields: readonly Amount[]): string =>
    formatResources(Object.fromEntries(fields.map((field) => [field, amounts[field]])));

  const singles = labelsIn(config).map((label) => [label]);
  const pairs = singles.flatMap((one, i) =>
    singles.slice(i + 1).map((other) => [...one, ...other]),
  );
  for (const sets of [[[], ...singles], pairs]) {
    const byGrowth = new Map<string, string[]>();
    for (const labels of sets) {
      const [first] = attemptsOf(config, { name, labels }, 1);
      if (!first || textOf(first, recorded) !== textOf(resources, recorded)) continue;
      const growth = attemptsOf(config, { name, labels }, ATTEMPTS_COMPARED)
        .map((one) => textOf(one, FIELDS))
        .join();
      if (!byGrowth.has(growth)) byGrowth.set(growth, labels);
    }
    if (byGrowth.size > 0) return [...byGrowth.values()];
  }
  return [];
}

/** The labels that the config names outright, and for which it sets an amount. */
function labelsIn({ selections }: Config): string[] {
  const labels = selections.sizing
    .filter(
      ({ by, settings }) =>
        by === 'withLabel' && FIELDS.some((field) => settings.children.has(field)),
    )
    .flatMap(({ pattern }) => pattern.replace(/^!/, '').split('|'));
  return [...new Set(labels.filter((label) => /^\w+$/.test(label)))];
}

/** The amounts of a task that keeps running out of memory, for as long as they can be evaluated. */
function attemptsOf(config: Config, task: Task, count: number): Resources[] {
  const attempts: Resources[] = [];
  try {
    while (attempts.length < count) {
      const last = attempts.at(-1);
      const failure = last && { cause: 'out-of-memory' as const, taskId: '', resources: last };
      attempts.push(
        resourcesOf(config, {
          task,
          number: attempts.length + 1,
          declared: {},
          resources: { cpus: 1 },
          failure,
        }),
      );
    }
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
  }
  return attempts;
}
