// What a recorded job asks of a cluster: its partition, and all of its nodes at once.
import type { ClusterState } from '../../cluster/cluster.ts';
import type { JobLog, RecordedAttempt } from '../../history/trace.ts';
import { queuesIn, termsFor } from '../../host/node-terms.ts';
import { defined } from '../../lib/plain.ts';
import { resize } from '../../model/amounts.ts';
import type { Resources } from '../../model/resources.ts';
import type { Shape } from '../../model/shape.ts';
import type { TaskInput } from '../../model/task.ts';
import { MB } from '../../model/units.ts';
import { requestOf } from './job.ts';

export interface JobRequest {
  readonly task: Pick<TaskInput, 'resources' | 'shape' | 'queue'>;
  /** Set if its shape is not of equal nodes, so that its amounts are not those of the record. */
  readonly isSpread?: boolean;
}

export function requestsOn(
  cluster: ClusterState,
  { unit }: JobLog,
): (job: RecordedAttempt) => JobRequest {
  const { topology, empty } = cluster.settle();
  const queues = queuesIn(topology);
  return (job) => {
    const { nodeCount = 1 } = job;
    const { time, cpus = 1, memory, accelerator } = requestOf(job);
    const each = defined({
      cpus,
      memory: topology.types.has('memory') ? memory : undefined,
      accelerator,
    });
    // A log of processors numbers its partitions, so they bind only on a cluster that does too.
    const queue = unit === 'node' || queues.includes(job.queue!) ? job.queue : undefined;
    const whole: JobRequest = {
      task: defined({
        queue,
        resources: defined({ ...each, time }),
        shape: nodeCount > 1 ? nodes(unit === 'node' ? 'count' : 'replicas', nodeCount) : undefined,
      }),
    };
    if (nodeCount === 1 || unit === 'processor') return whole;

    const terms = termsFor(queue, time, topology);
    const fits = (shape: Shape, amounts: Resources = {}): boolean =>
      empty.fits(empty.compile(resize(shape, amounts, terms)));
    if (fits(nodes('count', nodeCount), each)) return whole;
    const shape = fits(nodes('count', nodeCount), { cpus: 1 })
      ? spreadShapes(each, nodeCount).find((one) => fits(one))
      : undefined;
    if (!shape) return whole;
    return { task: defined({ queue, resources: defined({ time }), shape }), isSpread: true };
  };
}

/** So many different nodes, or so many places that may share one. */
function nodes(how: 'count' | 'replicas', times: number): Shape {
  return { type: 'node', [how]: times, exclusive: false };
}

/**
 * The record has only a job's totals, and its nodes may have been unequal. These shapes take the totals
 * a cpu at a time: first with each cpu's part of the memory beside it, and then with the memory anywhere.
 */
function spreadShapes({ cpus = 1, memory = 0, accelerator }: Resources, count: number): Shape[] {
  const total = Math.round(cpus * count);
  const part = Math.floor((memory * count) / total / MB) * MB;
  const places = (times: number, leaves: Shape[]): Shape[] =>
    times > 0 && leaves.length > 0 ? [{ ...nodes('replicas', times), with: leaves }] : [];
  const [core, bytes] = [[{ type: 'core' }], part > 0 ? [{ type: 'memory', size: part }] : []];
  const gpus = places(Math.round((accelerator?.count ?? 0) * count), [{ type: 'gpu' }]);
  return [
    { with: [...places(total, [...core, ...bytes]), ...gpus] },
    { with: [...places(total, core), ...places(total, bytes), ...gpus] },
  ];
}
