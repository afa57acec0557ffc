// Which of the partitions that the user allows an attempt goes to.
import { demanding, narrowed } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { realtimeOf } from '../../model/outcome.ts';
import { listIn } from '../../lib/list-in.ts';
import { MINUTE } from '../../model/units.ts';
import { layoutOf } from './layout.ts';
import type { SlurmSite } from './site.ts';

/**
 * Of the attempt's `queue`, those that would take it. A site may refuse a job for any one partition
 * that would not. If none would, they all stay, for Slurm to say why.
 */
export function partitionsFor(attempt: Attempt, site?: SlurmSite): string[] {
  const allowed = listIn(attempt.queue);
  if (!site || allowed.length < 2) return allowed;
  const { nodes: [least, most] = [1, Infinity] } = layoutOf(attempt.shape);
  const { empty, topology } = site.fleet;
  const demand = demanding(attempt.shape, attempt.resources, topology.types);
  const fitting = allowed.filter((name) => {
    const partition = site.partitions.get(name);
    return (
      partition?.takesJobs &&
      least <= partition.maxNodes &&
      most >= partition.minNodes &&
      empty.fits(empty.compile(narrowed(demand, [{ field: 'queue', match: name }])))
    );
  });
  return fitting.length > 0 ? fitting : allowed;
}

/** For an attempt that has no time of its own and has met one partition's limit: the next limit. */
export function timeAfterTimeout(
  { resources, failures }: Attempt,
  queue: string | undefined,
  site?: SlurmSite,
): number | undefined {
  const failure = failures.findLast(({ cause }) => cause === 'timeout');
  const allowed = listIn(queue).flatMap((name) => site?.partitions.get(name) ?? []);
  if (!failure || resources.time !== undefined || allowed.length < 2) return undefined;
  const shortest = Math.min(...allowed.map(({ defaultTime }) => defaultTime));
  // Slurm's clock starts before the command does.
  const ran = Math.ceil((realtimeOf(failure) ?? 0) / MINUTE) * MINUTE;
  const had = failure.resources.time ?? Math.max(shortest, ran);
  const longer = allowed.map(({ maxTime }) => maxTime).filter((limit) => limit > had);
  if (longer.length === 0) return undefined;
  return Math.min(...longer) < Infinity ? Math.min(...longer) : 2 * had;
}
