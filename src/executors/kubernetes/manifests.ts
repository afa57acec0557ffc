// The Job of one attempt, and its Secret.
import { resolve } from 'node:path';
import type {
  V1Job,
  V1NodeAffinity,
  V1ObjectMeta,
  V1PodTemplateSpec,
  V1ResourceRequirements,
  V1Secret,
} from '@kubernetes/client-node';
import { listIn } from '../../lib/list-in.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import { maskSecrets } from '../../model/secrets.ts';
import { titleOf } from '../../model/task.ts';
import { MB } from '../../model/units.ts';
import type { AttemptContext } from '../define.ts';
import { preferredFor, requiredFor } from './affinity.ts';
import { LONGEST_REQUEST } from './api.ts';
import { containerFor } from './command.ts';
import { CONTAINER, LABELS, nameFor } from './objects.ts';
import type { JobOptions, Settings } from './options.ts';
import { nodeTermsOf } from './shape.ts';
import { merged, templateFor } from './template.ts';

export interface Manifests {
  readonly job: V1Job;
  readonly secret?: V1Secret;
}

/** The same for all of a run's attempts. */
export interface Run {
  readonly id: string;
  readonly settings: Settings;
}

const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
const QUEUE_LABEL = 'kueue.x-k8s.io/queue-name';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

/** With these the Job's own condition tells of a disruption or an exit status, when its pod has gone. */
const FAILURE_RULES = [
  { action: 'FailJob', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] },
  { action: 'FailJob', onExitCodes: { containerName: CONTAINER, operator: 'NotIn', values: [0] } },
];

export function manifestsFor(
  attempt: Attempt,
  { command, env, options }: Pick<AttemptContext<JobOptions>, 'command' | 'env' | 'options'>,
  run: Run,
): Manifests {
  const { settings } = run;
  const { image, resources, task, queue } = attempt;
  const metadata = metadataFor(attempt, options, run);
  const { container, secrets } = containerFor(attempt, command, env);
  const given = templateFor(settings, options);
  const own = {
    ...container,
    name: CONTAINER,
    image,
    workingDir: settings.sharedFiles ? resolve(task.cwd ?? '') : undefined,
    resources: resourcesFor(attempt, options.limitCpus ?? settings.limitCpus, settings),
  };
  // An affinity is set whole, since merging would add alternatives to what is required.
  const nodeAffinity = affinityFor(attempt, given.spec?.affinity?.nodeAffinity, settings);
  const template = merged(
    merged(given, nodeAffinity && { spec: { affinity: { nodeAffinity: null } } }),
    {
      metadata: {
        labels: metadata.labels,
        annotations: { 'kubectl.kubernetes.io/default-container': CONTAINER },
      },
      spec: {
        restartPolicy: 'Never',
        // The Job's own deadline would count the wait for a node.
        activeDeadlineSeconds: resources.time && Math.ceil(resources.time / 1000),
        priorityClassName: priorityClassOf(attempt, settings),
        affinity: nodeAffinity && { nodeAffinity },
        containers: [defined(own)],
      },
    },
  );
  return {
    job: {
      ...JOB,
      metadata: merged(metadata, queue && { labels: { [QUEUE_LABEL]: oneQueue(queue) } }),
      spec: { backoffLimit: 0, podFailurePolicy: { rules: FAILURE_RULES }, template },
    },
    secret:
      Object.keys(secrets).length > 0
        ? { metadata, immutable: true, stringData: secrets }
        : undefined,
  };
}

/** A Job that takes an attempt's name and makes no pod. It goes when no request for that name can still be on its way. */
export function barFor(attempt: Attempt, options: JobOptions, run: Run): V1Job {
  const template: V1PodTemplateSpec = merged(templateFor(run.settings, options), {
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: CONTAINER, image: attempt.image ?? 'none' }],
    },
  });
  return {
    ...JOB,
    metadata: merged(metadataFor(attempt, options, run), { labels: { [LABELS.barred]: 'true' } }),
    spec: {
      completions: 0,
      parallelism: 0,
      ttlSecondsAfterFinished: LONGEST_REQUEST / 1000,
      template,
    },
  };
}

export function oneQueue(queue: string): string {
  const [first, ...others] = listIn(queue);
  if (others.length > 0) throw invalid(`Kueue takes one queue for a Job, and not "${queue}".`);
  return first!;
}

/** A task's name is seldom fit for a label. */
function metadataFor({ id, task, env }: Attempt, options: JobOptions, run: Run): V1ObjectMeta {
  return defined({
    name: nameFor(id),
    namespace: options.namespace ?? run.settings.namespace,
    labels: { 'app.kubernetes.io/managed-by': 'allot', [LABELS.run]: run.id, [LABELS.attempt]: id },
    annotations: { 'allot/task': maskSecrets(titleOf(task), env) },
  });
}

function resourcesFor(
  { resources }: Attempt,
  limitCpus = false,
  { gpuResource }: Settings,
): V1ResourceRequirements {
  const { cpus = 1, memory, disk, accelerator: gpu } = resources;
  const size = (bytes?: number): string | undefined =>
    bytes ? `${Math.ceil(bytes / MB)}Mi` : undefined;
  const limits = defined({
    memory: size(memory),
    'ephemeral-storage': size(disk),
    [gpuResource]: gpu?.count ? `${Math.ceil(gpu.count)}` : undefined,
  }) as Record<string, string>;
  const requests = { cpu: `${cpus}`, ...limits };
  return { requests, limits: limitCpus ? { ...requests } : limits };
}

function affinityFor(
  { shape, prefers = [], avoids }: Attempt,
  given: V1NodeAffinity | undefined,
  settings: Settings,
): V1NodeAffinity | undefined {
  const terms = nodeTermsOf(shape, settings);
  const wishes = avoids?.length ? [[{ field: 'hostname', not: avoids }], ...prefers] : prefers;
  if (terms.length + wishes.length === 0) return undefined;
  const affinity = structuredClone(given ?? {});
  if (terms.length > 0)
    affinity[REQUIRED] = {
      nodeSelectorTerms: requiredFor(terms, given?.[REQUIRED]?.nodeSelectorTerms),
    };
  if (wishes.length > 0)
    affinity[PREFERRED] = [...(given?.[PREFERRED] ?? []), ...preferredFor(wishes)];
  return affinity;
}

/** The class with the highest of the priorities that the attempt reaches. */
function priorityClassOf(
  { priority }: Attempt,
  { priorityClasses = {} }: Settings,
): string | undefined {
  const reached = Object.entries(priorityClasses).filter(([, least]) => priority >= least);
  return reached.sort(([, a], [, b]) => b - a)[0]?.[0];
}
