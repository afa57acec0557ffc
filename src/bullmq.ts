// The `allot/bullmq` entry point. It needs the package `bullmq`, and uses only what `allot` exports.
export type { JobExecutor, JobLease } from './adapters/bullmq/execute.ts';
export { createWorker, type WorkerOptions } from './adapters/bullmq/worker.ts';
