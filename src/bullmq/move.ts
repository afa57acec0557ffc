// BullMQ cannot move a job between queues. So the work goes to a child job there, and the job that
// was added waits and ends as its child did: its id, its listeners and its flow all still hold.
import { type Queue, UnrecoverableError, WaitingChildrenError } from 'bullmq';
import type { Attempt } from '../index.ts';
import type { Address, HeldJob } from './held-job.ts';

export type QueueNamed = (name: string) => Queue;

/** Where the job was first added. */
export function originOf({ job, state }: HeldJob): Address {
  return state.movedFrom ?? { queue: job.queueName, id: job.id! };
}

/** An attempt moves only once, or workers whose policies disagree would pass it round for ever. */
export function belongsElsewhere({ job, state }: HeldJob, { queue, number }: Attempt): boolean {
  return queue !== job.queueName && number !== state.movedFrom?.attempt;
}

/** The child's id is saved first, so that no crash can make a second child. */
export async function move(
  held: HeldJob,
  attempt: Attempt,
  queueNamed: QueueNamed,
): Promise<unknown> {
  const { name } = queueNamed(attempt.queue!);
  await held.save({ movedTo: { queue: name, id: `allot-${attempt.id}` } });
  return follow(held, queueNamed);
}

export async function follow(held: HeldJob, queueNamed: QueueNamed): Promise<unknown> {
  const { job } = held;
  const { failures = [], movedTo } = held.state;
  const queue = queueNamed(movedTo!.queue);
  const key = queue.toKey(movedTo!.id);

  for (let added = false; ; added = true) {
    if (await held.orLeave(job.moveToWaitingChildren(job.token!))) throw new WaitingChildrenError();
    const { processed = {}, ignored = {} } = await held.orLeave(job.getDependencies());
    if (key in processed || key in ignored || added) {
      await held.save({ movedTo: undefined });
      if (key in processed) return processed[key];
      throw new UnrecoverableError(
        ignored[key] ?? `its job in the queue "${queue.name}" was removed.`,
      );
    }

    const allot = { failures, movedFrom: { ...originOf(held), attempt: failures.length + 1 } };
    const { priority, removeOnComplete, removeOnFail, keepLogs, stackTraceLimit } = job.opts;
    await held.orLeave(
      queue.add(
        job.name,
        { ...job.data, allot },
        {
          priority,
          removeOnComplete,
          removeOnFail,
          keepLogs,
          stackTraceLimit,
          jobId: movedTo!.id,
          parent: { id: job.id!, queue: job.queueQualifiedName },
          ignoreDependencyOnFailure: true,
        },
      ),
    );
  }
}
