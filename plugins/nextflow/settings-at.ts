// The settings that a config may compute from a task's size or attempt, for `allot advise` to compare.
import type { Attempt } from 'allot';
import type { Config } from './config.ts';
import { Directives } from './directives.ts';
import { metered } from './groovy/limits.ts';
import { ConfigError } from './groovy/problems.ts';
import { show, type Value } from './groovy/values.ts';

const NAMES = [
  'queue',
  'clusterOptions',
  'beforeScript',
  'afterScript',
  'container',
  'containerOptions',
];

export function settingsAt(
  config: Config,
  { task, resources, number }: Pick<Attempt, 'task' | 'resources' | 'number'>,
): Record<string, string> {
  const failure =
    number > 1 ? { cause: 'out-of-memory' as const, taskId: task.name, resources } : undefined;
  // With `errors`, the amounts are those given, and not the config's own.
  const situation = { task, number, declared: {}, resources, failure, errors: number - 1 };
  const directives = new Directives(config, situation);
  const textOf = (read: () => Value | undefined): string => {
    try {
      return show(metered(read) ?? '');
    } catch (error) {
      if (error instanceof ConfigError) return 'cannot be evaluated';
      throw error;
    }
  };
  return Object.fromEntries([
    ['executor', textOf(() => directives.executor())],
    ...NAMES.map((name) => [name, textOf(() => directives.raw(name)?.value)]),
    ...directives.extKeys().map((key) => [`ext.${key}`, textOf(() => directives.ext(key))]),
  ]) as Record<string, string>;
}
