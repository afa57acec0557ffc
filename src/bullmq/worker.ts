import { availableParallelism } from 'node:os';
import { type Job, Queue, Worker, type WorkerOptions as BullOptions } from 'bullmq';
import { AllotError, type ClusterDescription, type Host, type TaskInput } from '../index.ts';
import type { JobExecutor } from './execute.ts';
import { createHandBack } from './hand-back.ts';
import { HeldJob } from './held-job.ts';
import { JobProcessor } from './job-processor.ts';
import { createRefund } from './limiter.ts';
import type { QueueNamed } from './move.ts';
import { readMeters, SharedMeters } from './shared-meters.ts';

/** BullMQ's options for a worker, and these. */
export interface WorkerOptions extends BullOptions {
  /** Its `cluster` is this worker, and its `fleet` is all the workers. */
  host: Host;
  /** The task that a job stands for. The default is the job's data. Its name defaults to the job's. */
  task?: (job: Job) => Partial<TaskInput> | PromiseLike<Partial<TaskInput>>;
  /** The meters of the host's cluster that all workers with this Redis and `prefix` book together. */
  sharedMeters?: ClusterDescription['meters'];
}

/** A stall is the policy's to judge. This only ends a job that kills workers before it has started. */
const MOST_STALLS = 100;
/** Nothing wakes a worker that has met its limiter when a job that is handed back returns its token. */
const LONGEST_LIMITED = 1000;

/**
 * Makes a BullMQ worker whose jobs are sized by the host's plugins, wait for its capacity, and are
 * retried or failed as they decide. Close the worker, and then the host.
 */
export function createWorker(queue: string, execute: JobExecutor, options: WorkerOptions): Worker {
  const { host, task: taskOf = dataOf, sharedMeters, ...given } = options;
  if (typeof host?.prepare !== 'function')
    throw new AllotError('invalid-input', 'must be what createHost resolves to.', {
      path: ['options', 'host'],
    });
  const meters = sharedMeters && readMeters(sharedMeters);
  /** The latest processor of each job that is here. */
  const active = new Map<string, { processor: JobProcessor; done: Promise<unknown> }>();

  const process = (job: Job, _token?: string, signal?: AbortSignal): Promise<unknown> => {
    const processor = new JobProcessor(new HeldJob(job, worker), context);
    signal?.addEventListener('abort', () => processor.cancel());
    if (worker.closing) processor.stopWaiting();
    // A job that lost its lock here may come back while its attempt still runs. That must end first.
    const earlier = job.stalledCounter > 0 ? active.get(job.id!) : undefined;
    const done = Promise.allSettled([earlier?.processor.checkLock(), earlier?.done])
      .then(() => processor.process())
      .finally(() => active.get(job.id!)?.processor === processor && active.delete(job.id!));
    active.set(job.id!, { processor, done });
    return done;
  };

  const defaults = {
    concurrency: availableParallelism(),
    maxStalledCount: MOST_STALLS,
    maximumRateLimitDelay: LONGEST_LIMITED,
  };
  const worker: Worker = new Worker(queue, process, { ...defaults, ...given });
  const context = {
    host,
    execute,
    taskOf,
    queueNamed: queuesBeside(worker),
    handBack: createHandBack(createRefund(worker)),
    sharedMeters: meters && new SharedMeters(worker, meters),
  };
  return worker
    .on('closing', () => active.forEach(({ processor }) => processor.stopWaiting()))
    .on('lockRenewalFailed', (ids) =>
      ids.forEach((id) => void active.get(id)?.processor.checkLock()),
    );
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
