// Finds what Nextflow will refuse a task: an amount that is invalid, or a retry that is promised.
import type { Action, PluginFinding, Task } from 'allot';
import type { Config } from '../config.ts';
import { Directives, InvalidValue } from '../directives.ts';
import { metered } from '../groovy/limits.ts';
import { ConfigError } from '../groovy/problems.ts';
import { lineOf, textOf } from '../groovy/syntax.ts';
import { resourcesOf } from '../policy.ts';
import { NO_EXIT, type Situation } from '../task.ts';

const EXITS = [...Array.from({ length: 255 }, (_, i) => i + 1), NO_EXIT];
/** A strategy that still retries this late leaves the count to `maxRetries`, which is usual. */
const LATE = 1000;
const MOST_LISTED = 4;

/** Code with no call, that reads only these of `task`, gives the same for every task. */
const READS_THE_TASK = /\btask(?!\.(attempt|exitStatus)\b)|\w\(/;

export function findRefusals(config: Config, tasks: readonly Task[]): PluginFinding[] {
  const tried = new Set<string>();
  return tasks.flatMap((task) => refusalsOf(config, task, tried));
}

/** `tried` has the strategies that need not be tried with every exit again. */
function refusalsOf(config: Config, task: Task, tried: Set<string>): PluginFinding[] {
  const declared = task.resources ?? {};
  const first = { task, number: 1, declared, resources: declared, queue: task.queue };
  try {
    metered(() => new Directives(config, first).accelerator());
    return findRefusedRetry(config, { ...first, resources: resourcesOf(config, first) }, tried);
  } catch (error) {
    if (error instanceof InvalidValue && !error.isMissing)
      return [
        { kind: 'invalid-value', subject: `${error.file}:${error.line}`, message: error.problem },
      ];
    // Check's own probes report what cannot be evaluated.
    if (error instanceof ConfigError) return [];
    throw error;
  }
}

function findRefusedRetry(config: Config, first: Situation, tried: Set<string>): PluginFinding[] {
  const after = (number: number, exitCode: number): Directives => {
    const failure = { cause: 'error' as const, taskId: '', resources: first.resources, exitCode };
    return new Directives(config, { ...first, number, failure, errors: number });
  };
  const action = (number: number, exit: number): Action =>
    metered(() => after(number, exit).errorStrategy().value);

  const once = after(1, 1);
  const nodes = metered(() => [once.errorStrategy().node, once.maxRetries().node]);
  const key = nodes.map((node) => node && `${lineOf(node)} ${textOf(node)}`).join();
  if (tried.has(key)) return [];
  if (!nodes.some((node) => node && READS_THE_TASK.test(textOf(node)))) tried.add(key);

  const refused = EXITS.flatMap((exit) => {
    if (action(LATE, exit) === 'retry') return [];
    const isAllowed = (number: number): boolean =>
      number <= metered(() => after(number, exit).maxRetries().value);
    let retries = 0;
    while (action(retries + 1, exit) === 'retry') retries++;
    return retries > 0 && !isAllowed(retries) ? [{ exit, retries }] : [];
  });
  if (refused.length === 0) return [];

  const most = Math.max(...refused.map(({ retries }) => retries));
  const exits = refused.filter(({ retries }) => retries === most).map(({ exit }) => exit);
  const last = after(most, exits[0]!);
  const [strategy, limit] = metered(() => [last.errorStrategy(), last.maxRetries()] as const);
  const listed = exits.slice(0, MOST_LISTED).join(', ') + (exits.length > MOST_LISTED ? ', …' : '');
  const where = limit.node ? `at ${lineOf(limit.node)}` : 'by default';
  const message = `errorStrategy asks for ${most} retries after exit ${listed}, but maxRetries is ${limit.value} ${where}. The run would terminate, and never reach "${action(most + 1, exits[0]!)}". Set maxRetries = ${most}.`;
  return [{ kind: 'refused-retry', subject: lineOf(strategy.node!), message }];
}
