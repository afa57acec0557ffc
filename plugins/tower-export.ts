// Shows a run in Seqera Platform, by the protocol that Nextflow speaks to it.
import { createDelivery, definePlugin, type Delivery, duration } from 'allot';
import { z } from 'zod';
import { Client, connectionOptions } from './tower-export/client.ts';
import { Metrics } from './tower-export/metrics.ts';
import { Tasks, type TowerTask } from './tower-export/tasks.ts';
import { Workflow } from './tower-export/workflow.ts';

/** Sends each attempt to Seqera Platform as it waits, runs and ends. */
export default definePlugin({
  name: 'tower-export',
  options: z.object({
    ...connectionOptions,
    heartbeat: duration.refine((time) => time > 0, 'must be above 0.').optional(),
    flushTimeout: duration.optional(),
  }),
  setup({ heartbeat = 60_000, flushTimeout, ...connection }, context) {
    if (context.simulated) return {};
    const client = new Client(connection, context.warn);
    const metrics = new Metrics();
    let tasks: Tasks;
    let workflow: Workflow;
    let delivery: Delivery<TowerTask>;

    const send = (batch: readonly TowerTask[], signal: AbortSignal): Promise<Response> => {
      for (const task of tasks.abortWithdrawn(Date.now() - heartbeat))
        delivery.update(task, task.hash);
      const { progress } = tasks;
      return batch.length > 0
        ? client.put('progress', { tasks: batch, progress, containers: [] }, signal)
        : client.put('heartbeat', { progress }, signal);
    };

    return {
      onStart(run) {
        tasks = new Tasks(run.processes);
        workflow = new Workflow(run);
        const open = async (signal: AbortSignal): Promise<Response> =>
          (await client.create(workflow.identity, signal)) ??
          client.begin(workflow.begun, tasks.processNames, signal);
        const options = { open, send, heartbeat, flushTimeout, secrets: client.secrets };
        delivery = createDelivery(options, context);
      },

      onProgress({ state, record }) {
        if (state === 'waiting' || state === 'running') {
          const task = tasks.advance(record, state, context.clock.now());
          delivery.update(task, task.hash);
        } else if (state !== 'ended') tasks.withdraw(record, Date.now());
      },

      onTrace(record) {
        workflow.note(record);
        metrics.add(record);
        const task = tasks.end(record);
        return delivery.add(task, task.hash);
      },

      onClose(summary) {
        for (const task of tasks.abortAll()) delivery.update(task, task.hash);
        const { progress } = tasks;
        const body = {
          workflow: workflow.ended(summary, progress),
          metrics: metrics.series,
          progress,
        };
        return delivery.close((signal) => client.put('complete', body, signal));
      },
    };
  },
});
