// Follows one job to its end.
import type { Lease } from '../../host/lease.ts';
import { onAbort } from '../../lib/abort.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { AttemptContext } from '../define.ts';
import { preventStart } from '../workdir.ts';
import type { Avoidance } from './avoidance.ts';
import { namesIn, outcomeOf, sampledIn, startIn, unstarted } from './ending.ts';
import type { Job, Jobs } from './jobs.ts';
import { hasEnded, isHopeless } from './states.ts';

/** How long a job may be unlisted, with no exit status, before it is given up. NFS caches for a minute. */
const MISSING = 75_000;

export interface Followed extends Pick<AttemptContext, 'workdir' | 'onQueued' | 'onStarted'> {
  readonly name: string;
  /** Its name, with its index if it is an element of an array. */
  readonly key: string;
  readonly id?: string;
  readonly avoidance?: Avoidance;
  /** Whether it asks for more nodes than this partition allows. */
  readonly hasTooManyNodes: (partition?: string) => boolean;
}

/** Undefined if the job vanished. Give its `id` only if that cannot have been reused. */
export async function follow(
  jobs: Jobs,
  followed: Followed,
  lease: Lease,
): Promise<Outcome | undefined> {
  const { name, key, workdir, id, hasTooManyNodes } = followed;
  const { signal } = lease;
  const cancel = async (): Promise<unknown> => id && jobs.cancel(id);
  const stopListening = onAbort(signal, () => void cancel().then(() => jobs.hurry()));
  const since = Date.now();
  let missed: number | undefined;
  let refusal: string | undefined;
  let outcome: Outcome | undefined;

  while (!outcome) {
    const job = await jobs.poll(key, id);
    missed = job ? undefined : (missed ?? Date.now());
    if (job) report(job, followed, lease);
    if (job && !signal.aborted) await followed.avoidance?.reconsider(job);
    if (!job || hasEnded(job)) outcome = await collect(jobs, followed, job);
    // A sibling cluster of a federation has taken it, and this one may not hear of its end.
    else if (job.state === 'REVOKED') outcome = outcomeOf(undefined, workdir);
    else if (isHopeless(job, Date.now() - since, hasTooManyNodes(job.partition)))
      refusal = `Slurm would never start job ${job.id}: ${job.reason}.`;

    // An element that is cancelled while it is pending leaves its array with no record of its own.
    const isDropped = !job && key !== name && (signal.aborted || refusal || jobs.listsArray(name));
    if (!outcome && isDropped && preventStart(workdir))
      outcome = unstarted({
        cause: 'cancelled',
        message: `job ${id} was cancelled before it started.`,
      });
    if (missed && Date.now() - missed > MISSING) break;
    if (!outcome && (signal.aborted || refusal)) await cancel();
  }
  stopListening();
  // Should it live after all, it must not run beside its retry.
  if (!outcome && !preventStart(workdir)) await cancel();
  if (refusal) outcome = unstarted({ cause: 'error', message: refusal });
  return outcome && { ...outcome, nativeId: id ?? outcome.nativeId };
}

function report({ state, reason, nodes }: Job, followed: Followed, lease: Lease): void {
  const { workdir, onQueued, onStarted } = followed;
  if (state === 'PENDING') return reason && reason !== 'None' ? onQueued(reason) : undefined;
  if (state === 'CONFIGURING') return onQueued('its nodes are starting');
  const placed = state === 'REVOKED' ? startIn(workdir)?.nodes : nodes;
  if (!placed) return;
  onStarted(namesIn(placed));
  const peakRss = sampledIn(workdir);
  if (peakRss) lease.observe({ peakRss });
}

/** Of a job that has ended or is not listed. The accounts have its steps, and outlast the controller's memory. */
export async function collect(
  jobs: Jobs,
  { key, workdir, id: known }: Followed,
  job?: Job,
): Promise<Outcome | undefined> {
  const id = job?.id ?? known ?? startIn(workdir)?.id;
  const account = id === undefined ? undefined : await jobs.account(id, key);
  const ended = job ?? (hasEnded(account) ? account : undefined);
  return outcomeOf(ended && { ...ended, accounted: account?.accounted }, workdir);
}
