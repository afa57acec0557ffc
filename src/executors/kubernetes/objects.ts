// The names and labels of what allot makes, and what their status says.
import type {
  V1ContainerState,
  V1Job,
  V1JobCondition,
  V1Pod,
  V1PodCondition,
} from '@kubernetes/client-node';

export const LABELS = {
  run: 'allot/run',
  attempt: 'allot/attempt',
  barred: 'allot/barred',
} as const;

/** The container that runs the command. */
export const CONTAINER = 'task';

/** Of an attempt's Job, and of its Secret. */
export function nameFor(attemptId: string): string {
  return `allot-${attemptId}`;
}

/** From the name of a Job or of its pod. */
export function attemptIdIn(name = ''): string {
  return /^allot-([a-z\d]+)/.exec(name)?.[1] ?? '';
}

/** Whether it only holds the name, against a dead driver's late request. */
export function isBar(job?: V1Job): boolean {
  return job?.metadata?.labels?.[LABELS.barred] !== undefined;
}

export function endOfJob(job?: V1Job): V1JobCondition | undefined {
  return job?.status?.conditions?.find(
    ({ type, status }) => status === 'True' && (type === 'Complete' || type === 'Failed'),
  );
}

export function stateOf(pod?: V1Pod): V1ContainerState {
  return pod?.status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state ?? {};
}

/** When the command began, if it did. A container that could not be started says 1970. */
export function startOf(pod?: V1Pod): number | undefined {
  const { running, terminated } = stateOf(pod);
  return new Date((running ?? terminated)?.startedAt ?? 0).getTime() || undefined;
}

/** The kubelet tells why it killed a pod only with its last phase. A pod with a sidecar may never reach that. */
export function hasEnded(pod: V1Pod): boolean {
  if (['Succeeded', 'Failed'].includes(pod.status?.phase ?? '')) return true;
  return pod.spec!.containers.length > 1 && stateOf(pod).terminated !== undefined;
}

export function disruptionOf(pod?: V1Pod): V1PodCondition | undefined {
  return pod?.status?.conditions?.find(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  );
}
