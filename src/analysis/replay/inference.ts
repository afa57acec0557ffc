// Where a policy is the one that a recorded run had, its requests tell each process's labels.
import type { RecordedTask } from '../../history/trace.ts';
import type { Plugin } from '../../plugin/define.ts';
import { patternFor } from '../../plugin/selectors.ts';
import { groupBy } from '../../lib/group-by.ts';
import { formatResources, type Resources } from '../../model/resources.ts';
import type { Policy, Workload } from './drive.ts';
import { requestOf } from './job.ts';
import type { Labels } from './labels.ts';

/** What a process asked for at first, and each set of labels that would give that. */
interface Clue {
  readonly request: Resources;
  readonly candidates: readonly (readonly string[])[];
}

export type Clues = ReadonlyMap<string, Clue>;

/** Has each unlabelled process whose tasks all asked for the same. The first plugin that explains one decides. */
export function cluesIn(tasks: readonly RecordedTask[], plugins: readonly Plugin[]): Clues {
  const clues = new Map<string, Clue>();
  if (!plugins.some(infers)) return clues;
  const firsts = tasks
    .map(([first]) => first!)
    .filter(({ attempt, labels }) => attempt === 1 && labels.length === 0);
  for (const [name, records] of groupBy(firsts, ({ process }) => process)) {
    const [request, ...others] = records.map(requestOf) as [Resources, ...Resources[]];
    if (others.some((other) => JSON.stringify(other) !== JSON.stringify(request))) continue;
    const answers = plugins.map(
      (plugin) => plugin.inferLabels?.({ name, resources: request }) ?? [],
    );
    clues.set(name, { request, candidates: answers.find((sets) => sets.length > 0) ?? [] });
  }
  return clues;
}

export function infers({ inferLabels }: Plugin): boolean {
  return inferLabels !== undefined;
}

/** The labels that are given, and for other processes those that are clear. */
export function withInferred(given: Labels = new Map(), clues: Clues): Labels {
  const clear = [...clues].filter(([, { candidates }]) => candidates.length === 1);
  return new Map([
    ...clear.map(([process, { candidates }]) => [process, candidates[0]!] as const),
    ...given,
  ]);
}

/**
 * A request that a config explains came from that config, and not from the process. Under a policy
 * that has a config, it is therefore not declared, and stands only where nothing else sets an amount.
 */
export function undeclared(
  workload: Workload,
  policy: Policy,
  clues: Clues,
  labels: Labels,
): [Workload, Policy] {
  const { plugins = [] } = policy;
  if (!plugins.some(infers)) return [workload, policy];
  const explained = new Map(
    [...clues].filter(([process, { candidates }]) => candidates.length > 0 && labels.has(process)),
  );
  const recorded: Plugin = {
    name: 'replay',
    setup: () => ({
      beforeSubmit: ({ task }) => ({
        resources: explained.get(task.name)?.request,
        reason: 'as recorded',
      }),
    }),
  };
  const declare: Workload['declare'] = (task) => {
    const declaration = workload.declare(task);
    return explained.has(declaration.name) ? { ...declaration, resources: {} } : declaration;
  };
  return [
    { ...workload, declare },
    { ...policy, plugins: [recorded, ...plugins] },
  ];
}

/** A `--labels` file with a blank for each process. */
export function labelsFile(processes: readonly string[], clues: Clues): string[] {
  return processes.map((process) => {
    const { request = {}, candidates = [] } = clues.get(process) ?? {};
    const choices = candidates.map((labels) => `[${labels.join(', ')}]`).join(' or ');
    const hint = [formatResources(request), choices].filter(Boolean).join(': ');
    return `${JSON.stringify(patternFor(process))}:${hint && ` # ${hint}`}`;
  });
}
