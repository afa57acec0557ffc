// Why a command has not started, and whether waiting can help.
import type { V1Pod } from '@kubernetes/client-node';
import type { JobView } from './job-view.ts';
import { readQuantity } from './quantity.ts';

export interface Wait {
  /** `busy`: it is in line for room. `stuck`: something must be mended, or a node added. `hopeless`: waiting cannot help. */
  readonly kind: 'busy' | 'stuck' | 'hopeless';
  readonly reason: string;
  /** If it is given up. */
  readonly cause: 'invalid' | 'submit-error';
  /** Every pod passes through it. */
  readonly isRoutine?: boolean;
}

/** How registries say that there is no such image, or none for this user or this kind of machine. */
const NO_IMAGE =
  /not found|manifest unknown|name unknown|does not exist|access denied|unauthorized|no match(ing manifest)? for/i;
/** The scheduler says this of a node that would not do if it were empty. */
const NO_NODE_WOULD_DO =
  /preemption: 0\/(\d+) nodes are available: \1 Preemption is not helpful|no nodes available/;
/** It says this before it looks at any node. */
const NO_CLAIM = /persistentvolumeclaim \S+ not found|unbound immediate PersistentVolumeClaims/;
const BREAKS_A_RULE =
  /violates PodSecurity|must specify|(maximum|minimum) \S+ usage|no PriorityClass|is invalid/;
const UNDER_WAY = ['ContainerCreating', 'PodInitializing'];

const busy = (reason: string): Wait => ({ kind: 'busy', reason, cause: 'submit-error' });
const routine = (reason: string): Wait => ({ ...busy(reason), isRoutine: true });
const stuck = (reason: string, cause: Wait['cause']): Wait => ({ kind: 'stuck', reason, cause });
const hopeless = (reason: string): Wait => ({ kind: 'hopeless', reason, cause: 'invalid' });

/** Undefined unless the message is a quota's refusal. */
export function quotaWait(message: string): Wait | undefined {
  const [reason, requested, limited] =
    /exceeded quota: .*requested: (\S+), used: .* limited: (\S+)/.exec(message) ?? [];
  if (!reason) return undefined;
  const amountsIn = (list: string): number[] =>
    list.split(',').map((one) => readQuantity(one.split('=')[1]));
  const limits = amountsIn(limited!);
  return amountsIn(requested!).some((amount, at) => amount > limits[at]!)
    ? hopeless(reason)
    : busy(reason);
}

export function waitOf({ job, pod, warning }: JobView): Wait {
  if (pod)
    return podWait(pod, warning?.involvedObject.kind === 'Pod' ? warning.message : undefined);
  if (job?.spec?.suspend) return busy('its Job is suspended, as until Kueue admits it');
  if (warning?.reason !== 'FailedCreate') return routine('its pod is being created');
  const { message = '' } = warning;
  if (BREAKS_A_RULE.test(message)) return hopeless(message);
  return (
    quotaWait(message) ??
    stuck(message, /forbidden|denied/.test(message) ? 'invalid' : 'submit-error')
  );
}

function podWait({ spec, status = {} }: V1Pod, warning?: string): Wait {
  if (!spec!.nodeName) {
    const message = status.conditions?.find(({ type }) => type === 'PodScheduled')?.message;
    if (!message) return routine('its pod is being scheduled');
    const reason = message.replace(/ (no new claims to deallocate, )?preemption: .*/s, '');
    if (NO_CLAIM.test(message)) return stuck(reason.replace(/\. not found$/, '.'), 'invalid');
    if (!NO_NODE_WOULD_DO.test(message)) return busy(reason);
    return stuck(
      reason,
      /Insufficient|didn't (match|satisfy)/.test(reason) ? 'invalid' : 'submit-error',
    );
  }

  const { reason, message = '' } =
    [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]
      .map(({ state }) => state?.waiting)
      .find((waiting) => waiting?.reason && !UNDER_WAY.includes(waiting.reason)) ?? {};
  const said = `${reason}: ${message}`;
  if (reason === 'InvalidImageName' || reason === 'ErrImageNeverPull') return hopeless(said);
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff')
    return NO_IMAGE.test(message) ? hopeless(said) : stuck(said, 'submit-error');
  if (reason)
    return stuck(said, reason === 'CreateContainerConfigError' ? 'invalid' : 'submit-error');
  // Only an event tells of a volume that cannot be mounted.
  if (warning && /volume|sandbox/i.test(warning) && !warning.includes('nodes are available'))
    return stuck(warning, 'submit-error');
  return routine(`its container is being created on ${spec!.nodeName}`);
}
