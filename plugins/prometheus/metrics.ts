import type * as PromClient from 'prom-client';
import type { Counter, Gauge, Registry } from 'prom-client';

// prettier-ignore
const GAUGES = {
  tasks_waiting: ['Tasks that wait for capacity.', 'process'],
  tasks_running: ['Tasks that run.', 'process'],
  in_use_cpus: ['Cpus that running tasks hold.'],
  in_use_memory_bytes: ['Memory that running tasks hold.'],
  in_use_accelerators: ['Accelerators that running tasks hold.', 'type'],
} as const;

// prettier-ignore
const COUNTERS = {
  attempts_total: ['Attempts that have ended.', 'process', 'status', 'cause'],
  wait_seconds_total: ['Time from submission to start.', 'process'],
  requested_cpu_seconds_total: ['Requested cpus times runtime, where use was measured.', 'process'],
  used_cpu_seconds_total: ['Cpu time, where cpus were requested.', 'process'],
  requested_memory_byte_seconds_total: ['Requested memory times runtime, where the peak was measured.', 'process'],
  used_memory_byte_seconds_total: ['Peak memory times runtime, where memory was requested.', 'process'],
  requested_time_seconds_total: ['Time limits.', 'process'],
  used_time_seconds_total: ['Runtime, where there was a time limit.', 'process'],
  requested_accelerator_seconds_total: ['Requested accelerators times runtime.', 'process', 'type'],
} as const;

export type Metrics = Record<keyof typeof GAUGES, Gauge> &
  Record<keyof typeof COUNTERS, Counter> & {
    /** The values that each label of users' text has had. */
    readonly seen: Record<'process' | 'account' | 'type', Set<string>>;
  };

const made = new WeakMap<object, Metrics>();

/** Hosts that share a registry share its metrics, which then show their sum. */
export function metricsIn(registry: Registry, client: typeof PromClient): Metrics {
  const registered = registry.getSingleMetric('allot_attempts_total');
  const known = registered && made.get(registered);
  if (known) return known;

  const declared = (
    table: Record<string, readonly [help: string, ...labels: string[]]>,
    Kind: typeof Gauge | typeof Counter,
  ): [string, unknown][] =>
    Object.entries(table).map(([name, [help, ...labels]]) => [
      name,
      new Kind({
        name: `allot_${name}`,
        help,
        labelNames: [...labels, 'account'],
        registers: [registry],
      }),
    ]);
  const metrics = Object.fromEntries([
    ...declared(COUNTERS, client.Counter),
    ...declared(GAUGES, client.Gauge),
    ['seen', { process: new Set(), account: new Set(), type: new Set() }],
  ]) as Metrics;
  // A metric with labels has no sample until it is given one.
  for (const gauge of [metrics.in_use_cpus, metrics.in_use_memory_bytes]) gauge.set(0);
  made.set(metrics.attempts_total, metrics);
  return metrics;
}
