// What an attempt's queue and time limit ask of its nodes.
import type { Topology } from '../cluster/topology.ts';
import type { Attempt } from '../model/attempt.ts';
import { listIn } from '../lib/list-in.ts';
import { magnitude, type Term } from '../model/terms.ts';
import { formatDuration } from '../model/units.ts';

export function queuesIn({ values }: Topology): string[] {
  return Array.from(values.get('queue') ?? [], String);
}

export function timeLimitsIn({ values }: Topology): number[] {
  return Array.from(values.get('maxTime') ?? [], (limit) => magnitude('maxTime', limit) ?? 0);
}

/** As in Slurm, "a,b" is either of two. A queue means nothing where no node has one. */
export function queuesNamed(queue: Attempt['queue'], { values }: Topology): string[] {
  const queues = values.get('queue');
  if (queue === undefined || !queues) return [];
  return queues.has(queue) ? [queue] : listIn(queue);
}

export function termsFor(
  queue: Attempt['queue'],
  time: number | undefined,
  topology: Topology,
): Term[] {
  const queues = queuesNamed(queue, topology);
  const match = queues.length > 1 ? queues : queues[0];
  return [...(match ? [{ field: 'queue', match }] : []), ...timeTerms(time, topology)];
}

/** Asks for the next limit that a node really has, so that endless times share a few masks. */
function timeTerms(time: number | undefined, topology: Topology): Term[] {
  const limits = timeLimitsIn(topology);
  if (time === undefined || limits.every((limit) => limit >= time)) return [];
  const enough = limits.filter((limit) => limit >= time);
  const min = enough.length > 0 ? Math.min(...enough) : time;
  const or = [
    { field: 'maxTime', exists: false },
    { field: 'maxTime', min },
  ];
  return [{ name: `maxTime ≥ ${formatDuration(min)}`, or }];
}
