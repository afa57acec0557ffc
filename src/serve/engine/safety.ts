// The rules that keep a policy from breaking a pipeline that works. They know nothing of any one engine.
import type { ClusterUsage } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { DIMENSIONS, FLAT_FIELDS, RESOURCE_FIELDS } from '../../model/dimensions.ts';
import type { Resources } from '../../model/resources.ts';
import { formatSize } from '../../model/units.ts';
import type { Patch } from '../../plugin/patch.ts';
import type { PipelineFailure, PipelineRequest } from './messages.ts';

export const SAFETY = 'safety';

const UNLIMITED = FLAT_FIELDS.filter((field) => DIMENSIONS[field].isUnlimitedIfUnset);

function amountOf(resources: Resources, field: keyof Resources): number {
  const { amountIn, isUnlimitedIfUnset } = DIMENSIONS[field];
  return amountIn(resources) ?? (isUnlimitedIfUnset ? Infinity : 0);
}

/** The amounts of which `given` has less than `request`. */
export function shortfalls(given: Resources, request: Resources): (keyof Resources)[] {
  return RESOURCE_FIELDS.filter((field) => amountOf(given, field) < amountOf(request, field));
}

/** Each amount at the larger of the two. */
export function atLeast(given: Resources, request: Resources): Resources {
  const raised = shortfalls(given, request).map((field) => [field, request[field]]);
  return defined({ ...given, ...Object.fromEntries(raised) } as Resources);
}

/** A request that the executor cannot hold is left for the engine to refuse, as it would without allot. */
export function maxResourcesOf({ resources, limits, capacity = {} }: PipelineRequest): Resources {
  const max = { ...limits };
  for (const field of ['cpus', 'memory'] as const) {
    const most = capacity[field];
    if (most && most >= (resources[field] ?? 0)) max[field] = Math.min(most, max[field] ?? most);
  }
  return max;
}

/** An engine runs a task on this machine whatever it asks for, so a larger request gets the whole machine. */
export function withinMachine(request: PipelineRequest, machine: ClusterUsage): PipelineRequest {
  const resources = { ...request.resources };
  for (const field of FLAT_FIELDS) {
    const { leaf, step } = DIMENSIONS[field];
    const { capacity } = machine.resources.find(({ type }) => type === leaf) ?? {};
    const most = capacity && Math.floor(capacity / step) * step;
    if (most && resources[field]! > most) resources[field] = most;
  }
  const gpus = machine.resources.find(({ type }) => type === DIMENSIONS.accelerator.leaf)?.capacity;
  const { accelerator } = resources;
  if (!gpus) delete resources.accelerator;
  else if (accelerator && accelerator.count > gpus)
    resources.accelerator = { ...accelerator, count: gpus };
  return { ...request, resources };
}

/** Runs after the policy's plugins, and before its `post` ones, so that caps have the last word. */
export function floorFor(
  { resources, declared }: Attempt,
  minMemory: number,
  inFullSince?: string,
): Patch | undefined {
  if (inFullSince) return { resources: atLeast(resources, declared), reason: inFullSince };
  const memory = Math.min(minMemory, declared.memory ?? Infinity);
  if (amountOf(resources, 'memory') >= memory) return undefined;
  return { resources: { memory }, reason: `memory is not lowered under ${formatSize(memory)}` };
}

/** No patch can unset an amount, so a limit that the pipeline does not have is lifted afterwards. */
export function withoutAddedLimits(attempt: Attempt, request: Resources): Attempt {
  const added = UNLIMITED.filter((field) => attempt.resources[field] && !request[field]);
  const resources = { ...attempt.resources };
  for (const field of added) delete resources[field];
  const reasons = attempt.reasons.filter(({ field }) => !added.some((one) => one === field));
  return { ...attempt, resources, reasons };
}

/** What follows a failure, given what the policy and the pipeline would each do. */
export function overrule(policy: Decision, pipeline: PipelineFailure, reduced: boolean): Decision {
  if (pipeline.forced) return { action: pipeline.action, reason: 'the engine allows nothing else' };
  if (policy.action === 'retry') return policy;
  const why = policy.reason ? `${policy.reason}; ` : '';
  return reduced
    ? { action: 'retry', reason: `${why}it had less than the pipeline's request` }
    : { action: pipeline.action, reason: `${why}the pipeline's own strategy decides` };
}
