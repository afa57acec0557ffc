// What Kubernetes changes of an attempt after the user's plugins, and before fit.
import type { V1Node, V1Taint, V1Toleration } from '@kubernetes/client-node';
import type { Attempt } from '../../model/attempt.ts';
import { isFraction } from '../../model/count.ts';
import type { Resources } from '../../model/resources.ts';
import { GB, MB } from '../../model/units.ts';
import type { Plugin } from '../../plugin/define.ts';
import { allocatableOf } from './fleet.ts';
import { jobSchema, type Settings } from './options.ts';
import { templateFor } from './template.ts';

const ROOM = "lowered to what the largest node has beside the system's pods";
const REASONS = {
  cpus: ROOM,
  memory: ROOM,
  accelerator: 'rounded up to a whole one',
  image: 'the default',
};
const NO_IMAGE = "it has no image. Give the task one, or set the executor's option image.";

/** What a pod can get of a node. DaemonSets take some, and a role within a namespace cannot see how much. */
const MOST = {
  cpus(node: V1Node): number {
    const cpus = allocatableOf(node, 'cpu');
    return Math.max(Math.floor(cpus - 0.5), Math.min(cpus, 1));
  },
  memory(node: V1Node): number {
    const memory = allocatableOf(node, 'memory');
    return Math.floor((memory - Math.min(memory / 10, GB)) / MB) * MB;
  },
};

export function sizingPlugin(settings: Settings, nodes: readonly V1Node[]): Plugin {
  return {
    name: 'kubernetes',
    enforce: 'post',
    setup: ({ warn }) => ({
      beforeSubmit(attempt) {
        const {
          image = settings.image,
          resources: { accelerator: gpu },
        } = attempt;
        if (image === undefined) return { reject: NO_IMAGE };
        const isShare = gpu !== undefined && isFraction(gpu.count);
        if (isShare) warn('Kubernetes gives out whole GPUs, so shares of them are rounded up.');
        const accelerator = isShare ? { ...gpu, count: Math.ceil(gpu.count) } : undefined;
        return {
          image,
          resources: { ...lowered(attempt, settings, nodes), accelerator },
          reason: REASONS,
        };
      },
    }),
  };
}

/** Fit would let a task grow to all of a node, or to one that it does not tolerate, and its pod would never start. */
function lowered(attempt: Attempt, settings: Settings, nodes: readonly V1Node[]): Resources {
  const { resources, declared, executorOptions } = attempt;
  const grown = (['cpus', 'memory'] as const).filter(
    (field) => (resources[field] ?? 0) > (declared[field] ?? 0),
  );
  const options = grown.length > 0 && jobSchema.safeParse(executorOptions?.kubernetes ?? {}).data;
  if (!options) return {};
  const { tolerations = [], nodeSelector = {} } = templateFor(settings, options).spec ?? {};
  const gpus = resources.accelerator?.count ?? 0;
  // Clusters let a pod that asks for a GPU tolerate the taint of that name. The node controller's taints pass.
  const isLasting = ({ key, effect }: V1Taint): boolean =>
    effect !== 'PreferNoSchedule' &&
    !key.startsWith('node.kubernetes.io/') &&
    !(gpus > 0 && key === settings.gpuResource);
  const open = nodes.filter(
    (node) =>
      allocatableOf(node, settings.gpuResource) >= gpus &&
      Object.entries(nodeSelector).every(
        ([key, value]) => node.metadata!.labels?.[key] === value,
      ) &&
      (node.spec?.taints ?? [])
        .filter(isLasting)
        .every((taint) => tolerations.some((one) => tolerates(one, taint))),
  );
  if (open.length === 0) return {};
  const amountOf = (field: 'cpus' | 'memory'): number =>
    Math.min(resources[field]!, Math.max(declared[field] ?? 0, ...open.map(MOST[field])));
  return Object.fromEntries(grown.map((field) => [field, amountOf(field)]));
}

function tolerates({ key, operator, value = '', effect }: V1Toleration, taint: V1Taint): boolean {
  if ((key && key !== taint.key) || (effect && effect !== taint.effect)) return false;
  return operator === 'Exists' || value === (taint.value ?? '');
}
