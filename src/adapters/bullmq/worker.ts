import { availableParallelism } from 'node:os';
import { type Job, Queue, Worker, type WorkerOptions as BullOptions } from 'bullmq';
import { AllotError, type Host, type TaskInput } from '../../index.ts';
import type { JobExecutor } from './execute.ts';
import { handingBack } from './hand-back.ts';
import { HeldJob } from './held-job.ts';
import type { QueueNamed } from './move.ts';
import { Visit } from './visit.ts';

/** BullMQ's options for a worker, and these. */
export interface WorkerOptions extends BullOptions {
  /** Its `cluster` is this worker, and its `fleet` is all the workers. */
  host: Host;
  /** The task that a job stands for. The default is the job's data. Its name defaults to the job's. */
  task?: (job: Job) => Partial<TaskInput> | PromiseLike<Partial<TaskInput>>;
}

/** A stall is the policy's to judge. This only ends a job that kills workers before it has started. */
const MOST_STALLS = 100;

/**
 * Makes a BullMQ worker whose jobs are sized by the host's plugins, wait for its capacity, and are
 * retried or failed as they decide. Close the worker, and then the host.
 */
export function createWorker(queue: string, execute: JobExecutor, options: WorkerOptions): Worker {
  const { host, task: taskOf = dataOf, ...given } = options;
  if (typeof host?.prepare !== 'function')
    throw new AllotError('invalid-input', 'must be what createHost resolves to.', {
      path: ['options', 'host'],
    });
  /** The latest visit of each job that is here. */
  const visits = new Map<string, { visit: Visit; done: Promise<unknown> }>();

  const process = (job: Job, _token?: string, signal?: AbortSignal): Promise<unknown> => {
    const visit = new Visit(new HeldJob(job, worker), setting);
    signal?.addEventListener('abort', () => visit.cancel());
    if (worker.closing) visit.stopWaiting();
    // A job that lost its lock here may come back while its attempt still runs. That must end first.
    const earlier = job.stalledCounter > 0 ? visits.get(job.id!) : undefined;
    const done = Promise.allSettled([earlier?.visit.checkLock(), earlier?.done])
      .then(() => visit.process())
      .finally(() => visits.get(job.id!)?.visit === visit && visits.delete(job.id!));
    visits.set(job.id!, { visit, done });
    return done;
  };

  const defaults = { concurrency: availableParallelism(), maxStalledCount: MOST_STALLS };
  const worker: Worker = new Worker(queue, process, { ...defaults, ...given });
  const setting = {
    host,
    execute,
    taskOf,
    queueNamed: queuesBeside(worker),
    handBack: handingBack(),
  };
  return worker
    .on('closing', () => visits.forEach(({ visit }) => visit.stopWaiting()))
    .on('lockRenewalFailed', (ids) => ids.forEach((id) => void visits.get(id)?.visit.checkLock()));
}

function dataOf({ data }: Job): Partial<TaskInput> {
  const { allot, ...task } = data as Partial<TaskInput> & { allot?: unknown };
  return task;
}

/** Opens other queues as they are needed, until the worker closes. */
function queuesBeside(worker: Worker): QueueNamed {
  const { connection, prefix, telemetry } = worker.opts;
  const queues = new Map<string, Queue>();
  const onError = (error: unknown): boolean => worker.emit('error', error as Error);
  worker.on('closed', () => queues.forEach((queue) => void queue.close().catch(onError)));
  return (name) => {
    if (!queues.has(name)) {
      const options = { connection, prefix, telemetry, skipMetasUpdate: true };
      queues.set(name, new Queue(name, options).on('error', onError));
    }
    return queues.get(name)!;
  };
}
