// The plugins and executors that a name alone selects. Each is loaded when it is used. The imports are
// written out, so that a bundler can follow them.
// oxlint-disable no-restricted-imports

/** `allot tools` makes its table with what this plugin exports. */
export function importLearn(): Promise<typeof import('allot/plugins/learn')> {
  return import('allot/plugins/learn');
}

export const PLUGINS: Readonly<Record<string, () => Promise<{ default: unknown }>>> = {
  'fair-share': () => import('allot/plugins/fair-share'),
  flavors: () => import('allot/plugins/flavors'),
  learn: importLearn,
  limits: () => import('allot/plugins/limits'),
  nextflow: () => import('allot/plugins/nextflow'),
  otel: () => import('allot/plugins/otel'),
  prometheus: () => import('allot/plugins/prometheus'),
  quarantine: () => import('allot/plugins/quarantine'),
  quota: () => import('allot/plugins/quota'),
  requests: () => import('allot/plugins/requests'),
  retry: () => import('allot/plugins/retry'),
  sage: () => import('allot/plugins/sage'),
  scale: () => import('allot/plugins/scale'),
  sched: () => import('allot/plugins/sched'),
  stragglers: () => import('allot/plugins/stragglers'),
  tower: () => import('allot/plugins/tower'),
  'tower-export': () => import('allot/plugins/tower-export'),
  'trace-file': () => import('allot/plugins/trace-file'),
};

export const EXECUTORS: Readonly<Record<string, () => Promise<unknown>>> = {
  kubernetes: async () => (await import('../executors/kubernetes/executor.ts')).kubernetes,
  local: async () => (await import('../executors/local/executor.ts')).local,
  slurm: async () => (await import('../executors/slurm/executor.ts')).slurm,
};

export const BUNDLED_PLUGINS: readonly string[] = Object.keys(PLUGINS);
export const BUNDLED_EXECUTORS: readonly string[] = Object.keys(EXECUTORS);
