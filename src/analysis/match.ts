// Asks, of each request in a jobspec alone, where it would go.
import type { Allocation, Unit } from '../cluster/allocation.ts';
import type { Cluster, Explanation } from '../cluster/api.ts';
import { createHost } from '../host/host.ts';
import type { Host } from '../host/api.ts';
import type { HostOptions } from '../host/options.ts';
import type { Group } from '../host/api.ts';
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
  const host = await createHost({ ...options, plugins, simulated: true });
  const matches = await new Matcher(host, options.cluster).matchAll(jobspec.stages, { groups: [] });
  await host.close();
  return matches;
}

class Matcher {
  readonly #host: Host;
  #wait = new AbortController();
  /** Why the request in hand would wait. With nothing running, that can only be a drain. */
  #busy?: Explanation;

  constructor(host: Host, cluster: Cluster) {
    this.#host = host;
    host.hooks.onProgress.tap('match', ({ state, attempt }) => {
      if (state !== 'waiting') return;
      this.#busy = cluster.explain(
        [attempt, ...(attempt.alternatives ?? [])].map(({ shape }) => shape),
      );
      this.#wait.abort();
    });
  }

  async matchAll(stages: readonly Stage[], level: Level): Promise<Match[]> {
    const matches: Match[] = [];
    for (const stage of stages) matches.push(...(await this.#match(stage, level)));
    return matches;
  }

  async #match(stage: Stage, { groups, group, inheritance }: Level): Promise<Match[]> {
    this.#wait = new AbortController();
    const options = { signal: this.#wait.signal, group };
    const name = 'group' in stage || stage.tasks.length > 1 ? stage.name : titleOf(stage.tasks[0]!);
    const fits = ({ nodes, units }: Allocation): Match => ({
      name,
      groups,
      verdict: 'fits',
      reasons: [],
      nodes,
      units,
    });
    const misses = (error?: AllotError): Match => {
      const { verdict, reasons } = options.signal.aborted
        ? this.#busy!
        : { verdict: 'impossible' as const, reasons: [error!.message] };
      return { name, groups, verdict, reasons, nodes: [], units: [] };
    };

    if (!('group' in stage)) {
      let allocation: Allocation | undefined;
      const task = stage.local ? stage.tasks[0]! : inheriting(stage.tasks[0]!, inheritance);
      const { error } = await this.#host.run(
        task,
        (_, lease) => void (allocation = lease.allocation),
        { ...options, book: !stage.local },
      );
      return [allocation ? fits(allocation) : misses(error)];
    }

    const declared = inheriting(stage.group, inheritance);
    const held = await this.#host
      .acquireGroup(declared, options)
      .catch((error: AllotError) => error);
    if (held instanceof AllotError) return [misses(held)];
    const inner = {
      groups: [...groups, name],
      group: held,
      inheritance: inheritanceOf(declared, held),
    };
    const matches = await this.matchAll(stage.stages, inner);
    held.release();
    return [fits(held.allocation), ...matches];
  }
}
