// Asks, of each request in a jobspec alone, where it would go.
import type { Allocation, Unit } from '../cluster/allocation.ts';
import type { Cluster, Explanation } from '../cluster/api.ts';
import { createDriverHost, type DriverHost } from '../host/host.ts';
import type { HostOptions } from '../host/options.ts';
import type { Group } from '../host/api.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import type { Jobspec, Stage } from '../model/jobspec.ts';
import { titleOf } from '../model/task.ts';
import { neverDeferring } from '../plugin/wrap.ts';
import { type Inheritance, inheritanceOf, inheriting } from '../workflow/inherit.ts';

export interface Match extends Explanation {
  readonly name: string;
  /** The groups that it is in, outermost first. */
  readonly groups: readonly string[];
  readonly nodes: readonly string[];
  readonly units: readonly Unit[];
}

/** Where matching goes on: the top level, or inside a group. */
interface Level {
  readonly groups: readonly string[];
  readonly group?: Group;
  readonly inheritance?: Inheritance;
}

/** A task's replicas are alike, so it is matched once. A group's tasks are matched within the group. */
export async function matchJobspec(
  jobspec: Jobspec,
  options: HostOptions & { cluster: Cluster },
): Promise<Match[]> {
  const plugins = options.plugins?.map(neverDeferring);
  const host = await createDriverHost({ ...options, plugins, simulated: true });
  const matches = await matchAll(jobspec.stages, host, { groups: [] });
  await host.close();
  return matches;
}

async function matchAll(
  stages: readonly Stage[],
  host: DriverHost,
  level: Level,
): Promise<Match[]> {
  const matches: Match[] = [];
  for (const stage of stages) matches.push(...(await match(stage, host, level)));
  return matches;
}

async function match(stage: Stage, host: DriverHost, level: Level): Promise<Match[]> {
  const { groups, group, inheritance } = level;
  const name = 'group' in stage || stage.tasks.length > 1 ? stage.name : titleOf(stage.tasks[0]!);
  const unplaced = { name, groups, nodes: [], units: [] };
  const fits = ({ nodes, units }: Allocation): Match => ({
    name,
    groups,
    verdict: 'fits',
    reasons: [],
    nodes,
    units,
  });
  const misses = ({ message }: AllotError): Match => ({
    ...unplaced,
    verdict: 'impossible',
    reasons: [message],
  });
  /** Nothing runs, so a request can wait only for a drained or missing node, and a group has none. */
  const whyWait = (attempt?: Attempt): Match | undefined => {
    const explanation = attempt && !group ? host.explain(attempt) : undefined;
    if (explanation?.verdict !== 'busy') return undefined;
    return { ...unplaced, verdict: 'busy', reasons: explanation.reasons };
  };

  if (!('group' in stage)) {
    const task = stage.local ? stage.tasks[0]! : inheriting(stage.tasks[0]!, inheritance);
    // A refusal shows when it is run.
    const busy = !stage.local && whyWait(await host.size(task).catch(() => undefined));
    if (busy) return [busy];
    let allocation: Allocation | undefined;
    const options = { group, book: !stage.local };
    const { error } = await host.run(
      task,
      (_, lease) => void (allocation = lease.allocation),
      options,
    );
    return [allocation ? fits(allocation) : misses(error!)];
  }

  const declared = inheriting(stage.group, inheritance);
  const { attempt, error } = host.asDeclared(declared);
  const busy = !error && whyWait(attempt);
  if (busy) return [busy];
  const held = await host.acquireGroup(declared, { group }).catch((error: AllotError) => error);
  if (held instanceof AllotError) return [misses(held)];
  const inner = {
    groups: [...groups, name],
    group: held,
    inheritance: inheritanceOf(declared, held),
  };
  const matches = await matchAll(stage.stages, host, inner);
  held.release();
  return [fits(held.allocation), ...matches];
}
