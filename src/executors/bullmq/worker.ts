import { availableParallelism } from 'node:os';
import {
  type Job,
  Queue,
  UnrecoverableError,
  Worker,
  type WorkerOptions as BullOptions,
} from 'bullmq';
import { AllotError, type Host, type TaskInput } from '../../index.ts';
import { type JobExecutor, saysJobLeft } from './execute.ts';
import { HeldJob, Retry } from './held-job.ts';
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
  const visits = new Set<Visit>();

  const process = async (job: Job, _token?: string, signal?: AbortSignal): Promise<unknown> => {
    const visit = new Visit(new HeldJob(job, worker), { host, execute, taskOf, queueNamed });
    visits.add(visit);
    signal?.addEventListener('abort', () => visit.cancel());
    if (worker.closing) visit.stopWaiting();
    try {
      if (typeof job.data !== 'object' || !job.data || Array.isArray(job.data))
        throw new Error("a job's data must be an object, for its failures to travel in.");
      return await visit.process();
    } catch (error) {
      if (error instanceof AllotError && error.code === 'closed')
        return await visit.held.handBack();
      if (error instanceof Retry || error instanceof UnrecoverableError || saysJobLeft(error))
        throw error;
      // Anything else would be retried by the job's `attempts`, and end the same way.
      throw new UnrecoverableError(error instanceof Error ? error.message : String(error));
    } finally {
      visits.delete(visit);
    }
  };

  const defaults = { concurrency: availableParallelism(), maxStalledCount: MOST_STALLS };
  const worker: Worker = new Worker(queue, process, { ...defaults, ...given });
  const queueNamed = queuesBeside(worker);
  worker.on('closing', () => visits.forEach((visit) => visit.stopWaiting()));
  worker.on('lockRenewalFailed', (ids) => {
    for (const visit of visits) if (ids.includes(visit.held.job.id!)) void visit.checkLock();
  });
  return worker;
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
