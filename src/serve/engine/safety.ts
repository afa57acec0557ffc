// The rules that keep a policy from breaking a pipeline that works. They know nothing of any one engine.
import type { ClusterUsage } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { DIMENSIONS, FLAT_FIELDS, RESOURCE_FIELDS } from '../../model/dimensions.ts';
import { shortfalls } from '../../model/reductions.ts';
import type { Resources } from '../../model/resources.ts';
import { formatSize, GB, MB } from '../../model/units.ts';
import type { Patch } from '../../plugin/patch.ts';
import type { Field, PipelineFailure, PipelineRequest } from './messages.ts';

export const SAFETY = 'safety';

export const FIELDS: readonly Field[] = [...RESOURCE_FIELDS, 'queue'];

/** What a policy may not do to an attempt, each field with the reason. */
export type Bounds = Required<Pick<PipelineRequest, 'notLowered' | 'notChanged'>>;

/** Each amount at the larger of the two. */
export function atLeast(given: Resources, request: Resources): Resources {
  const raised = shortfalls(given, request).map((field) => [field, request[field]]);
  return defined({ ...given, ...Object.fromEntries(raised) } as Resources);
}

/** A request that the executor cannot hold is left for the engine to refuse, as it would without allot. */
export function maxResourcesOf({ resources, limits, capacity = {} }: PipelineRequest): Resources {
  const max = { ...limits };
  for (const field of ['cpus', 'memory'] as const) {
    const [all, own = 0] = [capacity[field], resources[field]];
    if (!all || all < own) continue;
    const most = field === 'memory' ? Math.max(own, inWholeUnits(all, Math.floor)) : all;
    max[field] = Math.min(most, max[field] ?? most);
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

/** Scripts build flags from a size's text, and "2.6 GB" becomes `26G` or `-Xmx2.6G`. */
function inWholeUnits(bytes: number, round: (units: number) => number): number {
  const unit = bytes < GB ? MB : GB;
  return round(bytes / unit) * unit;
}

/** Runs after the policy's plugins, and before its `post` ones, so that caps have the last word. */
export function withinBounds(attempt: Attempt, bounds: Bounds, minMemory: number): Patch {
  const { resources, declared, task } = attempt;
  const restored = fieldsToRestore(resources, declared, bounds);
  const patched = Object.fromEntries(restored.map((field) => [field, declared[field]]));
  const reason: Record<string, string> = { ...bounds.notLowered, ...bounds.notChanged };
  const { memory } = resources;
  if (memory && memory !== declared.memory && !restored.includes('memory')) {
    const own = declared.memory ?? Infinity;
    const floor = Math.min(minMemory, own);
    const whole = inWholeUnits(Math.max(memory, floor), Math.ceil);
    patched.memory = memory < own ? Math.min(whole, own) : whole;
    reason.memory =
      memory < floor
        ? `memory is not lowered under ${formatSize(floor)}`
        : 'rounded up to a whole unit, which scripts expect';
  }
  const queue = bounds.notChanged.queue ? task.queue : undefined;
  return { resources: defined(patched), queue, reason };
}

/** No patch can unset a field, so a bounded one that the request lacks is taken out afterwards. */
export function withoutAdded(attempt: Attempt, request: Resources, bounds: Bounds): Attempt {
  const isUnset = (field: keyof Resources): boolean => request[field] === undefined;
  const fields: string[] = fieldsToRestore(attempt.resources, request, bounds).filter(isUnset);
  const resources = { ...attempt.resources };
  for (const field of fields) delete resources[field as keyof Resources];
  const dropsQueue = bounds.notChanged.queue && attempt.task.queue === undefined;
  if (dropsQueue) fields.push('queue');
  const reasons = attempt.reasons.filter(({ field }) => !fields.includes(field));
  return defined({ ...attempt, resources, reasons, queue: dropsQueue ? undefined : attempt.queue });
}

function fieldsToRestore(given: Resources, own: Resources, bounds: Bounds): (keyof Resources)[] {
  const lowered = shortfalls(given, own);
  return RESOURCE_FIELDS.filter(
    (field) => bounds.notChanged[field] ?? (bounds.notLowered[field] && lowered.includes(field)),
  );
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
