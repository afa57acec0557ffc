// The `allot/bullmq` entry point. It needs the package `bullmq`, and uses only what `allot` exports.
export type { JobExecutor, JobLease } from './bullmq/execute.ts';
export { createWorker, type WorkerOptions } from './bullmq/worker.ts';
