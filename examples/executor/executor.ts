// Runs attempts on a job service over HTTP, as an executor for a cloud's batch API would.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Attempt, Cause, Lease, Outcome } from 'allot';
import { type AttemptContext, defineExecutor } from 'allot/node';
import { z } from 'zod';

interface Job {
  state: 'queued' | 'running' | 'ended' | 'barred';
  /** Why it is queued, or why the service ended it. */
  reason?: string;
  exitCode?: number;
  log?: string;
  peakBytes?: number;
  started?: number;
  ended?: number;
}

type Context = AttemptContext<{ spot?: boolean }>;

const CAUSES: Record<string, Cause> = {
  OutOfMemory: 'out-of-memory',
  Deadline: 'timeout',
  Reclaimed: 'preempted',
  HostLost: 'node-failure',
  Deleted: 'cancelled',
};

export default defineExecutor({
  name: 'batch',
  options: z.object({ url: z.url() }),
  taskOptions: z.object({ spot: z.boolean().optional() }),

  async setup({ url }, { warn }) {
    /** Every request is safe to repeat, so an outage is waited out, and fails no job. */
    async function ask(method: string, path: string, body?: object): Promise<[number, Job]> {
      for (; ; await sleep(1000)) {
        try {
          const response = await fetch(url + path, { method, body: JSON.stringify(body) });
          return [response.status, (await response.json()) as Job];
        } catch {
          warn(`waiting for ${url}, which does not answer.`);
        }
      }
    }

    async function follow(id: string, lease: Lease, context: Context): Promise<Outcome> {
      for (; ; await sleep(100)) {
        const [status, job] = await ask(lease.signal.aborted ? 'DELETE' : 'GET', `/jobs/${id}`);
        if (status === 404 || job.state === 'barred')
          return { cause: 'node-failure', message: 'the service has lost the job.' };
        if (job.state === 'queued') context.onQueued(job.reason ?? 'no reason given');
        if (job.state === 'running') context.onStarted();
        if (job.state !== 'ended') continue;
        return {
          exitCode: job.exitCode,
          cause: CAUSES[job.reason ?? ''],
          message: job.log,
          nativeId: id,
          start: job.started,
          complete: job.ended,
          usage: { peakRss: job.peakBytes },
        };
      }
    }

    function requestOf({ resources }: Attempt, { command, options }: Partial<Context>): object {
      return { command, memory: resources.memory, time: resources.time, spot: options?.spot };
    }

    const sizes = [
      { type: 'core', count: 8 },
      { type: 'memory', size: '16 GB' },
    ];
    return {
      fleet: { resources: { type: 'node', with: sizes } },
      maxJobs: 50,

      validate({ shape }) {
        if (shape) throw new Error('a job has one machine. Give it cpus and memory, not a shape.');
      },

      describe: (attempt, context) =>
        `PUT ${url}/jobs/${attempt.id} ${JSON.stringify(requestOf(attempt, context))}`,

      // The job is named for the attempt, so it can be found even if the driver never heard of it.
      async start(attempt, lease, context) {
        const request = { ...requestOf(attempt, context), env: context.env };
        const [status, { reason }] = await ask('PUT', `/jobs/${attempt.id}`, request);
        if (status >= 400)
          return { cause: status === 429 ? 'submit-error' : 'error', message: reason };
        context.onSubmitted(attempt.id);
        return follow(attempt.id, lease, context);
      },

      // The dead driver's request may still be on its way. To take the name first shuts that out.
      async adopt(attempt, lease, context) {
        const [, job] = await ask('PUT', `/jobs/${attempt.id}`, { barred: true });
        return job.state === 'barred' ? undefined : follow(attempt.id, lease, context);
      },
    };
  },
});
