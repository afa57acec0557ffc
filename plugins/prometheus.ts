import { definePlugin, importPeers } from 'allot';
import type { Registry } from 'prom-client';
import { z } from 'zod';
import { metricsIn } from './prometheus/metrics.ts';
import { keepFile, serve } from './prometheus/outlets.ts';
import { HostMetrics } from './prometheus/host-metrics.ts';

const DEFAULT_PORT = 9464;

const registrySchema = z.custom<Registry>(
  (given) => typeof (given as Registry | null)?.registerMetric === 'function',
  "must be one of prom-client's registries.",
);

/** Counts attempts, and what they asked for and used, as Prometheus metrics. */
export default definePlugin({
  name: 'prometheus',
  options: z.object({
    registry: registrySchema.optional(),
    file: z.string().min(1).optional(),
    port: z.int().min(1).max(65_535).optional(),
    host: z.string().min(1).default('127.0.0.1'),
    maxProcesses: z.int().min(0).default(200),
    maxAccounts: z.int().min(0).default(50),
  }),
  async setup(
    { registry: given, file, port, host, maxProcesses, maxAccounts },
    { simulated, warn },
  ) {
    if (simulated) return {};
    const client = await importPeers(() => import('prom-client'), 'prom-client');
    const registry = given ?? new client.Registry();
    const hostMetrics = new HostMetrics(metricsIn(registry, client), maxProcesses, maxAccounts);
    if (!given && !file) port ??= DEFAULT_PORT;
    const stopWriting = file && (await keepFile(registry, file, warn));
    const stopServing = port && (await serve(registry, host, port));
    return {
      onProgress: (progress) => hostMetrics.move(progress),
      onTrace: (record) => hostMetrics.end(record),
      async onClose() {
        hostMetrics.clear();
        if (stopServing) await stopServing();
        if (stopWriting) await stopWriting();
      },
    };
  },
});
