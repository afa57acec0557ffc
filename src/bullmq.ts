// The `allot/bullmq` entry point. It needs the package `bullmq`, and uses only what `allot` exports.
export type { JobExecutor, JobLease } from './executors/bullmq/execute.ts';
export { createWorker, type WorkerOptions } from './executors/bullmq/worker.ts';
