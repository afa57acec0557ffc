// The executor `kubernetes`: one Job for each attempt.
import type { V1Node } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { resize, SHARED_NODE } from '../../model/amounts.ts';
import { invalid, messageOf } from '../../model/errors.ts';
import type { Task } from '../../model/task.ts';
import { asList } from '../../model/terms.ts';
import { type Backend, defineExecutor } from '../define.ts';
import { preferredFor, requiredFor } from './affinity.ts';
import { Api, Refusal } from './api.ts';
import { blamingSize } from './ending.ts';
import { fleetOf } from './fleet.ts';
import { Jobs } from './jobs.ts';
import { loadKubeconfig } from './kubeconfig.ts';
import { manifestsFor, oneQueue } from './manifests.ts';
import { type JobOptions, jobSchema, kubernetesSchema, type Settings } from './options.ts';
import { sizingPlugin } from './plugin.ts';
import { nodeTermsOf } from './shape.ts';

/** Linux refuses an argument of 128 kB. */
const LONGEST_ARGUMENT = 100_000;

export const kubernetes = defineExecutor({
  name: 'kubernetes',
  options: kubernetesSchema,
  taskOptions: jobSchema,
  async setup(settings, context): Promise<Backend<JobOptions>> {
    const run = { id: context.runId, settings };
    const api = context.simulated
      ? undefined
      : new Api(await loadKubeconfig(settings.context), context.warn);
    const nodes = api ? await listNodes(api, settings) : [];
    const jobs = api && new Jobs(api, run, context);
    return {
      files: settings.sharedFiles ? 'shared' : 'none',
      supports: [
        'image',
        'requires',
        'prefers',
        'queue',
        ...(settings.priorityClasses ? (['priority'] as const) : []),
      ],
      neutralOptions: ['tolerations', 'limitCpus'],
      maxJobs: settings.maxJobs,
      fleet: nodes.length > 0 ? fleetOf(nodes, settings) : undefined,
      plugins: [sizingPlugin(settings, nodes)],
      validate: (task) => validate(task, settings),
      describe(attempt, given) {
        const { job } = manifestsFor(attempt, { ...given, env: attempt.env }, run);
        return stringify(job, {
          aliasDuplicateObjects: false,
          lineWidth: 0,
          version: '1.1',
        }).trimEnd();
      },
      start: async (attempt, ...rest) => blamingSize(attempt, await jobs!.start(attempt, ...rest)),
      async adopt(attempt, ...rest) {
        const outcome = await jobs!.adopt(attempt, ...rest);
        return outcome && blamingSize(attempt, outcome);
      },
      close: () => jobs?.close(),
    };
  },
});

function validate(
  { shape = SHARED_NODE, resources = {}, requires, prefers = [], queue, command }: Task,
  settings: Settings,
): void {
  for (const one of asList(shape))
    requiredFor(nodeTermsOf(resize(one, resources, requires), settings));
  preferredFor(prefers);
  if (queue !== undefined) oneQueue(queue);
  if (asList(command).some((word) => Buffer.byteLength(word) > LONGEST_ARGUMENT))
    throw invalid(
      'its script or an argument is over 100 kB. Put that in a file of the image, or of a volume.',
    );
}

/** None if they are not wanted, or may not be listed. Either way it shows that the cluster answers. */
async function listNodes(api: Api, { fit }: Settings): Promise<V1Node[]> {
  try {
    const { items = [] } = await api.call<{ items?: V1Node[] }>(fit ? '/api/v1/nodes' : '/version');
    return items;
  } catch (error) {
    if (error instanceof Refusal && error.code === 403) return [];
    api.close();
    throw invalid(
      `Kubernetes at ${api.server} cannot be asked: ${messageOf(error)}. See whether kubectl works.`,
    );
  }
}
