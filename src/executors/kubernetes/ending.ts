// How an attempt ended, from the last that was seen of its pod, or else of its Job.
import { defined } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Cause, Outcome } from '../../model/outcome.ts';
import { isOfResource } from '../../model/reductions.ts';
import type { JobView } from './job-view.ts';
import { disruptionOf, endOfJob, hasEnded, isBar, startOf, stateOf } from './objects.ts';
import { usageIn } from './wrapper.ts';

type Verdict = Pick<Outcome, 'cause' | 'message' | 'exitCode'>;

/** Reasons of the condition `DisruptionTarget`. Any other is a preemption, an eviction or a node's orderly shutdown. */
const LOST_NODE = ['DeletionByTaintManager', 'DeletionByPodGC'];

/** What the kubelet says as it evicts a pod for passing a limit of its own, and not for a shortage of the node's. */
const OVER_DISK =
  /local storage usage exceeds|exceeded its local ephemeral storage|Usage of EmptyDir volume/;

/** How a quota, a LimitRange and the scheduler say that a pod's amounts are why it cannot start. */
const OF_AMOUNTS = /exceeded quota|(maximum|minimum) \S+ usage|Insufficient /;

/** `submit` is the attempt's. Kubernetes' times are whole seconds, and by another clock. */
export function outcomeOf(view: JobView, submit: number): Outcome {
  const { pod } = view;
  const { terminated } = stateOf(pod);
  const [began, now] = [startOf(pod), Date.now()];
  const usage = began ? usageIn(terminated?.message) : undefined;
  const start = Math.min(Math.max(began ?? now, submit), now);
  const finish =
    usage?.realtime === undefined
      ? new Date(terminated?.finishedAt ?? now).getTime()
      : start + usage.realtime;
  const node = pod?.spec!.nodeName;
  return defined({
    ...verdictOf(view),
    start,
    complete: Math.min(Math.max(finish, start), now),
    hostname: node,
    nodes: node ? [node] : undefined,
    usage,
  });
}

function verdictOf(view: JobView): Verdict {
  const { pod, job, isPodGone, isJobGone } = view;
  if (isBar(job))
    return { cause: 'cancelled', message: 'another driver has given this attempt up.' };
  const { terminated } = stateOf(pod);
  const exitCode = startOf(pod) ? terminated?.exitCode : undefined;
  const because = (cause: Cause, message?: string): Verdict => ({ cause, message, exitCode });
  // Under cgroups v1, one process may be killed and the command go on.
  if (terminated?.reason === 'OOMKilled')
    return because('out-of-memory', 'Kubernetes killed it: OOMKilled.');
  if (exitCode === 0) return { exitCode };

  const { reason, message = '' } = pod?.status ?? {};
  const disruption = disruptionOf(pod);
  const said = `Kubernetes ended it: ${disruption ? `${disruption.reason}: ${disruption.message}` : `${reason}: ${message}`}`;
  if (reason === 'DeadlineExceeded') return because('timeout', said);
  if (reason === 'Evicted' && OVER_DISK.test(message)) return because('out-of-disk', said);
  if (disruption)
    return because(LOST_NODE.includes(disruption.reason!) ? 'node-failure' : 'preempted', said);
  // The kubelet turned it away, as with OutOfcpu, or stopped it for a reason of its own.
  if (reason) return because(startOf(pod) ? 'preempted' : 'submit-error', said);
  if (job?.spec?.suspend && pod)
    return because('preempted', 'its Job was suspended, as when Kueue preempts it.');

  const ended = endOfJob(job);
  if (ended && (!pod || (isPodGone && !hasEnded(pod)))) return toldByJob(ended.type, ended.message);
  if (pod?.metadata!.deletionTimestamp && !terminated && !isPodGone && !hasEnded(pod))
    return because(
      'node-failure',
      `its pod was deleted, and ${pod.spec!.nodeName} did not answer.`,
    );
  if (pod?.metadata!.deletionTimestamp || (isJobGone && !terminated))
    return because('cancelled', 'its Job or its pod was deleted.');
  // As after a reboot.
  if (terminated?.reason?.endsWith('Unknown'))
    return because('node-failure', `its node lost the container: ${terminated.reason}.`);
  if (exitCode !== undefined) return { exitCode };
  if (terminated)
    return because(
      'invalid',
      `its container could not start. The image needs /bin/sh. ${terminated.message}`,
    );
  return because(
    'error',
    'its pod failed before the command started, as when an init container fails.',
  );
}

/** The messages are those of the Job's rules for a failure. */
function toldByJob(type: string, message = ''): Verdict {
  if (type === 'Complete') return { exitCode: 0 };
  const said = `its pod has gone, and its Job says: ${message}`;
  if (message.includes('DisruptionTarget')) return { cause: 'preempted', message: said };
  const exitCode = Number(/failed with exit code (\d+)/.exec(message)?.[1]);
  return exitCode ? { exitCode, message: said } : { cause: 'node-failure', message: said };
}

/** The outcome of a command that never ran, and so took no time. */
export function unstarted(cause: Cause, message: string): Outcome {
  const now = Date.now();
  return { cause, message, start: now, complete: now };
}

/** A refusal of amounts that plugins chose is not `invalid`, since a retry with what the task declares may cure it. */
export function blamingSize({ reasons }: Attempt, outcome: Outcome): Outcome {
  const isOfAmounts = outcome.cause === 'invalid' && OF_AMOUNTS.test(outcome.message ?? '');
  return isOfAmounts && reasons.some(isOfResource)
    ? { ...outcome, cause: 'submit-error' }
    : outcome;
}
